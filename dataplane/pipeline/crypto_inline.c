/*
 * The crypto stage's ESP when a NIC does the cipher. It runs before crypto_esp.c, and leaves to
 * that whatever the NIC is not sure to get, or has not decrypted.
 */
#include "devices/pci/inline_ipsec.h"
#include "pipeline/crypto_esp.h"

/*
 * Cleartext must go straight to the NIC: not to another port, into fragments, or to wait for a
 * neighbour. Once this has said yes, nothing that another thread changes is looked up again.
 */
static bool goes_straight_to(const struct inline_sa *place, struct framer *framer,
			     const struct packet *packet)
{
	const struct endpoint *endpoint = &framer->endpoint;
	const struct esp_cipher *cipher = &packet->sa->cipher;
	enum family family = endpoint->family;
	route_t route = framer->route_to_peer;
	const struct port *port = &ports[next_hops[route].interface];

	if (!route || port->trunk->index != place->port || port->vlan != UNTAGGED ||
	    endpoint->port || (family == IPV6) != place->config.is_ipv6)
		return false;

	unsigned mtu =
		family == IPV6 ? path_mtu_v6(endpoint->remote, mtu_by(route)) : mtu_by(route);
	unsigned text_len = RTE_ALIGN_CEIL(packet->len + sizeof(struct esp_trailer), cipher->block);

	return ip_fixed_header_len(family) + esp_overhead(cipher) + text_len <= mtu &&
	       (has_egress(framer, route, family, endpoint->remote) ||
		find_egress(framer, route, family, endpoint->remote));
}

/* With the IV that software would give it, so that the two may take turns under one key. */
static void frame_cleartext(const struct framer *framer, struct packet *packet)
{
	const struct endpoint *endpoint = &framer->endpoint;
	const struct esp_cipher *cipher = &packet->sa->cipher;
	struct esp_header *header = (void *)(packet->bytes - esp_head_len(cipher));
	unsigned header_len = ip_fixed_header_len(endpoint->family);
	unsigned len = header_len + packet->message_len;
	uint8_t *ip = (uint8_t *)header - header_len;
	uint64_t iv = htobe64(packet->counter);

	*header = (struct esp_header){ cipher->spi, htobe32(packet->counter) };
	memcpy(header + 1, &iv, sizeof iv);
	memset(packet->bytes + packet->len, 0, AEAD_TAG_LEN);
	if (endpoint->family == IPV4) {
		write_outer_ipv4(ip, endpoint, IPPROTO_ESP, len, packet->ecn,
				 htobe16(packet->counter + cipher->spi));
	} else {
		struct address local = address_from(IPV6, endpoint->local);
		struct address remote = address_from(IPV6, endpoint->remote);

		ip_write_header(ip, &local, &remote, IPPROTO_ESP, packet->ecn, packet->message_len);
	}
	packet->len = egress_frame(&framer->egress, packet->buffer, ip, endpoint->family, len);
}

static void offer_to_nic(struct framer *framer, struct packet *packet)
{
	const struct inline_sa *place = acquire(&packet->sa->on_nic);
	void *session = place ? inline_session_to_encrypt(place) : NULL;

	if (!session)
		return;
	follow_sa(framer, packet->sa);
	if (!goes_straight_to(place, framer, packet) || !prepare_to_encrypt(packet))
		return;
	frame_cleartext(framer, packet);
	packet->outcome = OUTCOME_ENCRYPTED_ESP;
	packet->port = next_hops[framer->route_to_peer].interface;
	if (likely(inline_mark_frame(place, session, packet->buffer)))
		packet->action = ACTION_TRANSMIT_BY_NIC;
	else
		decide(packet, ACTION_DROP, DROP_BAD_ESP);
}

/*
 * The NIC does not say which key it used. It chooses by SPI and destination, and only for raw ESP
 * behind a fixed header; a reassembled packet is in a fresh buffer, which has no flags.
 */
static bool was_decrypted_under_its_sa(const struct packet *packet, unsigned device)
{
	const struct inline_sa *place = acquire(&packet->sa->on_nic);
	const uint8_t *ip = esp_outer_ip(packet);
	enum family family = ip_family(ip);

	return !(packet->buffer->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD_FAILED) && place &&
	       place->port == device && !packet->is_in_udp &&
	       packet->outer_header_len == ip_fixed_header_len(family) &&
	       (family == IPV6) == place->config.is_ipv6 &&
	       !memcmp(ip_destination(ip, family), place->config.destination, address_size(family));
}

static void take_from_nic(struct framer *framer, struct packet *packet, unsigned device)
{
	enum drop reason = DROP_BAD_TAG;

	if (likely(was_decrypted_under_its_sa(packet, device) && prepare_to_decrypt(packet)))
		reason = finish_decrypted(framer, packet);
	if (unlikely(reason))
		decide(packet, ACTION_DROP, reason);
}

void crypto_stage_inline(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;
	struct framer framer = { .worker = worker };
	/* Any other device may leave a buffer's flags as they were. */
	bool is_from_nic = batch->source != SOURCE_INJECTED && trunks[batch->source].device->ipsec;

	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_ENCRYPT_ESP)
			offer_to_nic(&framer, packet);
		else if (packet->action == ACTION_DECRYPT_ESP && is_from_nic &&
			 packet->buffer->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD)
			take_from_nic(&framer, packet, batch->source);
	}
}
