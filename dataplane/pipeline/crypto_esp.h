/* What the crypto stage does to ESP before and after the cipher, whoever runs that. */
#pragma once

#include "net/mss.h"
#include "pipeline/framer.h"
#include "tunnels/esp/icmp_errors.h"
#include "tunnels/esp/outside_address.h"

static_assert(ESP_LARGEST_BLOCK + sizeof(struct esp_trailer) + ESP_LONGEST_TAG <= TAIL_ROOM &&
		      sizeof(uint32_t) + sizeof(struct esp_trailer) + AEAD_TAG_LEN + AEAD_SLACK <=
			      TAIL_ROOM,
	      "a trailer and a tag fit behind any packet");

static __rte_always_inline bool prepare_to_encrypt(struct packet *packet)
{
	const struct sa *sa = packet->sa;
	const struct esp_tunnel *tunnel = sa->tunnel;
	enum family family = ip_family(packet->bytes);

	/* Its run began before the last number and ends after it. */
	if (unlikely(packet->counter > sa->last_sequence)) {
		decide(packet, ACTION_DROP, DROP_KEY_EXPIRED);
		return false;
	}
	packet->ecn = ip_ecn(packet->bytes, family);
	if (peek(&tunnel->clamps_mss))
		clamp_mss(packet->bytes, family, packet->len, peek(&tunnel->interface.mtu));
	packet->len = esp_write_trailer(packet->bytes, family, packet->len, sa->cipher.block);
	packet->message_len = packet->len + esp_overhead(&sa->cipher);
	return true;
}

static __rte_always_inline void follow_sa(struct framer *framer, const struct sa *sa)
{
	if (sa == framer->sa)
		return;

	const struct esp_path *path = acquire(&sa->path);

	framer->sa = sa;
	framer->endpoint = path->endpoint;
	framer->local_port = path->local_port;
	route_endpoint(framer);
}

/* As for WireGuard, the UDP checksum is looked at only when the far end seems to have moved. */
static __rte_always_inline bool prepare_to_decrypt(struct packet *packet)
{
	const uint8_t *ip = esp_outer_ip(packet);

	packet->ecn = ip_ecn(ip, ip_family(ip));
	if (!packet->is_in_udp)
		return true;

	const struct endpoint *known = &acquire(&packet->sa->path)->endpoint;

	packet->has_roamed = known->port && !endpoint_is_sender(known, ip, esp_outer_udp(packet));
	if (likely(!packet->has_roamed) || udp_checksum_is_valid(ip, esp_outer_udp(packet)))
		return true;
	decide(packet, ACTION_DROP, DROP_BAD_UDP_CHECKSUM);
	return false;
}

static __rte_always_inline enum drop check_addresses(struct framer *framer, const struct sa *sa,
						     const uint8_t *ip, enum family family,
						     unsigned len)
{
	if (unlikely(!policy_holds(&sa->policy, ip, family, len)))
		return DROP_SELECTOR_MISMATCH;
	if (unlikely(!source_is_admitted(&framer->admitted, esp_claimant(sa->tunnel), family,
					 ip_source(ip, family))))
		return DROP_SOURCE_NOT_ALLOWED;
	return DROP_NONE;
}

static __rte_always_inline bool is_for_outside_address(const struct esp_tunnel *tunnel,
						       route_t route, const uint8_t *ip,
						       enum family family)
{
	const uint8_t *destination = ip_destination(ip, family);

	return !route_is_on_link(route) && is_own_address(OUTSIDE, family, destination) &&
	       esp_tunnel_protecting(family, destination, ip_source(ip, family)) == tunnel;
}

/* Whatever follows the inner packet in `room` is padding against traffic analysis. */
static __rte_always_inline enum drop route_decrypted(struct framer *framer, struct packet *packet,
						     enum family family, unsigned room)
{
	const struct esp_tunnel *tunnel = packet->sa->tunnel;
	uint8_t *ip = packet->bytes;
	unsigned len;

	if (unlikely(ip_validate(ip, family, room, &len)))
		return DROP_BAD_INNER_PACKET;

	enum drop reason = check_addresses(framer, packet->sa, ip, family, len);

	if (unlikely(reason) && !esp_adopt_inbound_error(packet->sa, ip, len))
		return reason;
	if (unlikely(packet->ecn % 2) && !ip_merge_ecn(ip, packet->ecn)) /* CE or ECT(1) */
		return DROP_ECN_CONFLICT;
	if (peek(&tunnel->clamps_mss))
		clamp_mss(ip, family, len, peek(&tunnel->interface.mtu));

	route_t route = route_inside(framer, family, ip_destination(ip, family));

	if (likely(!is_for_outside_address(tunnel, route, ip, family)))
		deliver_decrypted(framer, packet, route, family, len);
	else if (outside_admits_from_tunnel(ip, len))
		set_aside(packet, ip, len, ACTION_PUNT, DROP_NONE);
	else
		return DROP_OUTSIDE_REFUSED;
	return DROP_NONE;
}

static __rte_always_inline enum drop finish_decrypted(struct framer *framer, struct packet *packet)
{
	uint8_t next_header;
	unsigned room;

	packet->outcome = OUTCOME_DECRYPTED_ESP;
	if (unlikely(!esp_read_trailer(packet->bytes, packet->len, &room, &next_header)))
		return DROP_BAD_PADDING;
	if (next_header == IPPROTO_IPIP)
		return route_decrypted(framer, packet, IPV4, room);
	if (next_header == IPPROTO_IPV6)
		return route_decrypted(framer, packet, IPV6, room);
	if (next_header != IPPROTO_NONE)
		return DROP_BAD_INNER_PACKET;
	decide(packet, ACTION_CONSUME, DROP_NONE); /* a dummy packet */
	return DROP_NONE;
}

/* Finishes the packets that a NIC encrypts or has opened, and leaves the others as they are. */
void crypto_stage_inline(struct worker *worker, struct batch *batch);
