#include "tunnels/esp/offload.h"

/*
 * Cleartext must go straight to the NIC: not to another port, into fragments, or to wait for a
 * neighbour. Once this has said yes, nothing that another thread changes is looked up again.
 */
static bool goes_straight_to(const struct inline_sa *place, struct framer *framer,
			     const struct packet *packet)
{
	const struct endpoint *endpoint = &framer->endpoint;
	enum family family = endpoint->family;
	route_t route = framer->outer_route;
	const struct port *port = &ports[next_hops[route].interface];

	if (!route || port->trunk->index != place->port || port->vlan != UNTAGGED ||
	    endpoint->port || (family == IPV6) != place->config.is_ipv6)
		return false;
	if (!has_egress(framer, route, family, endpoint->remote))
		return false;

	unsigned mtu = family == IPV6 ? path_mtu_v6(endpoint->remote, framer->mtu) : framer->mtu;

	return ip_fixed_header_len(family) + packet->message_len <= mtu;
}

/* With the IV that software would give it, so that the two may take turns under one key. */
static void frame_cleartext(const struct framer *framer, struct packet *packet,
			    const struct esp_cipher *cipher)
{
	const struct endpoint *endpoint = &framer->endpoint;
	struct esp_header *header = (void *)(packet->bytes - esp_head_len(cipher));
	unsigned header_len = ip_fixed_header_len(endpoint->family);
	unsigned len = header_len + packet->message_len;
	uint8_t *ip = (uint8_t *)header - header_len;
	uint64_t iv = htobe64(packet->counter);

	*header = (struct esp_header){ cipher->spi, htobe32(packet->counter) };
	memcpy(header + 1, &iv, sizeof iv);
	memset(packet->bytes + packet->len, 0, AEAD_TAG_LEN);
	if (endpoint->family == IPV4) {
		write_outer_ipv4(ip, &framer->ipv4, len, packet->ecn,
				 packet->counter + cipher->spi);
	} else {
		struct address local = address_from(IPV6, endpoint->local);
		struct address remote = address_from(IPV6, endpoint->remote);

		ip_write_header(ip, &local, &remote, IPPROTO_ESP, packet->ecn, packet->message_len);
	}
	packet->bytes = ip;
	packet->len = egress_frame(&framer->egress, packet->buffer, ip, endpoint->family, len);
}

bool esp_leave_to_nic(struct framer *framer, struct packet *packet)
{
	const struct sa *sa = packet->key;
	const struct inline_sa *place = acquire(&sa->on_nic);
	void *session = place ? inline_session_to_encrypt(place) : NULL;

	if (!session || !goes_straight_to(place, framer, packet))
		return false;
	frame_cleartext(framer, packet, &sa->cipher);
	packet->outcome = OUTCOME_ENCRYPTED;
	packet->port = framer->port;
	if (likely(inline_mark_frame(place, session, packet->buffer)))
		packet->action = ACTION_TRANSMIT_BY_NIC;
	else
		decide(packet, ACTION_DROP, DROP_BAD_ESP);
	return true;
}

/*
 * The NIC does not say which key it used. It chooses by SPI and destination, and only for raw ESP
 * behind a fixed header; a reassembled packet is in a fresh buffer, which has no flags.
 */
static bool was_decrypted_under_its_sa(const struct packet *packet, unsigned device)
{
	const struct sa *sa = packet->key;
	const struct inline_sa *place = acquire(&sa->on_nic);
	const uint8_t *ip = outer_ip(packet);
	enum family family = ip_family(ip);

	return !(packet->buffer->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD_FAILED) && place &&
	       place->port == device && !packet->outer_udp_offset &&
	       packet->outer_ip_offset == ip_fixed_header_len(family) + esp_head_len(&sa->cipher) &&
	       (family == IPV6) == place->config.is_ipv6 &&
	       !memcmp(ip_destination(ip, family), place->config.destination, address_size(family));
}

enum nic_verdict esp_nic_verdict(const struct batch *batch, const struct packet *packet)
{
	/* Any other device may leave a buffer's flags as they were. */
	if (batch->source == SOURCE_INJECTED || !trunks[batch->source].device->ipsec ||
	    !(packet->buffer->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD))
		return NIC_UNTOUCHED;
	return was_decrypted_under_its_sa(packet, batch->source) ? NIC_AUTHENTIC : NIC_FORGED;
}
