/* Writes a packet's outer headers and its Ethernet header, for the crypto stage. */
#pragma once

#include "net/endpoint.h"
#include "packet/egress.h"
#include "policy/sources.h"
#include "routing/path_mtu.h"

/* The stage's state for one batch: what the last packet needed, as the next often needs it too. */
struct framer {
	struct worker *worker;

	const void *key; /* whose far end the next three describe */
	struct endpoint endpoint;
	uint16_t local_port;
	route_t outer_route;

	struct admitted_sources admitted;
	uint32_t decrypted_for; /* the last IPv4 destination inside */
	route_t route_inside;	/* its route, or 0 */

	route_t route; /* by which `egress` was resolved, or 0 */
	struct address neighbour;
	struct egress egress;
};

static inline void decide(struct packet *packet, enum action action, enum drop reason)
{
	packet->action = action;
	packet->reason = reason;
}

/* For the actions that take an IP packet and its metadata. */
static inline struct metadata *set_aside(struct packet *packet, uint8_t *ip, unsigned len,
					 enum action action, enum drop reason)
{
	struct metadata *metadata = metadata_of(packet->buffer);

	decide(packet, action, reason);
	buffer_select(packet->buffer, ip, len);
	*metadata = (struct metadata){ .injection = INJECT_ROUTE, .interface = packet->interface };
	return metadata;
}

static __rte_noinline __rte_unused bool find_egress(struct framer *framer, route_t route,
						    enum family family, const uint8_t *destination)
{
	const struct next_hop *hop = &next_hops[route];

	framer->neighbour = hop->has_gateway ? hop->gateway : address_from(family, destination);

	bool found =
		egress_resolve(framer->worker, hop->interface, &framer->neighbour, &framer->egress);

	framer->route = found ? route : 0;
	return found;
}

static __rte_always_inline bool has_egress(const struct framer *framer, route_t route,
					   enum family family, const uint8_t *destination)
{
	return framer->route == route &&
	       (next_hops[route].has_gateway ||
		(framer->neighbour.family == family &&
		 !memcmp(framer->neighbour.bytes, destination, address_size(family))));
}

/* For a route to a port. A packet over the MTU is fragmented. */
static __rte_always_inline void send_by(struct framer *framer, struct packet *packet, route_t route,
					uint8_t *ip, enum family family, unsigned len, unsigned mtu)
{
	const uint8_t *destination = ip_destination(ip, family);
	bool resolved = has_egress(framer, route, family, destination) ||
			find_egress(framer, route, family, destination);

	if (likely(resolved && len <= mtu)) {
		packet->port = next_hops[route].interface;
		packet->len = egress_frame(&framer->egress, packet->buffer, ip, family, len);
		packet->action = ACTION_TRANSMIT;
		return;
	}

	struct metadata *metadata = set_aside(packet, ip, len, ACTION_SEND_SLOWLY, DROP_NONE);

	metadata->port = next_hops[route].interface;
	metadata->port_generation = peek(&ports[metadata->port].generation);
	metadata->neighbour = framer->neighbour;
	metadata->mtu = mtu;
}

static __rte_always_inline unsigned mtu_by(route_t route)
{
	return peek(&ports[next_hops[route].interface].interface.mtu);
}

static __rte_always_inline void write_outer_ipv4(uint8_t *ip, const struct endpoint *endpoint,
						 uint8_t protocol, unsigned len, enum ecn ecn,
						 uint16_t id)
{
	uint32_t words[5] = { IPV4_WITHOUT_OPTIONS | ecn << 8 | (uint32_t)htobe16(len) << 16, id,
			      DEFAULT_TTL | protocol << 8 };

	memcpy(&words[3], endpoint->local, 4);
	memcpy(&words[4], endpoint->remote, 4);

	uint16_t sum =
		checksum_fold((uint64_t)words[0] + words[1] + words[2] + words[3] + words[4]);

	words[2] |= ~(uint32_t)sum << 16;
	for (size_t i = 0; i < RTE_DIM(words); i++)
		memcpy(ip + 4 * i, &words[i], 4);
}

/* Once the framer has its endpoint. */
static __rte_always_inline void route_endpoint(struct framer *framer)
{
	const struct endpoint *endpoint = &framer->endpoint;

	framer->outer_route =
		route_between(OUTSIDE, endpoint->family, endpoint->local, endpoint->remote);
	if (route_kind(framer->outer_route) != HOP_PORT ||
	    is_unspecified(endpoint->family, endpoint->local))
		framer->outer_route = 0;
}

/*
 * Sends an encrypted message to the framer's endpoint, in UDP or another IP protocol. Routers on
 * the way may fragment it, so its `id` must not repeat soon.
 */
static __rte_always_inline void send_encrypted(struct framer *framer, struct packet *packet,
					       uint8_t *payload, uint8_t protocol, uint16_t id)
{
	const struct endpoint *endpoint = &framer->endpoint;
	struct udp_header *udp = (struct udp_header *)payload - 1;
	route_t route = framer->outer_route;
	unsigned len = packet->message_len;

	if (unlikely(!route)) {
		decide(packet, ACTION_DROP, DROP_NO_ROUTE);
		return;
	}
	if (protocol == IPPROTO_UDP) {
		len += sizeof *udp;
		payload = (uint8_t *)udp;
		*udp = (struct udp_header){ framer->local_port, endpoint->port, htobe16(len), 0 };
	}
	if (endpoint->family == IPV4) {
		uint8_t *ip = payload - sizeof(struct ipv4_header);

		len += sizeof(struct ipv4_header);
		write_outer_ipv4(ip, endpoint, protocol, len, packet->ecn, htobe16(id));
		send_by(framer, packet, route, ip, IPV4, len, mtu_by(route));
	} else {
		struct address local = address_from(IPV6, endpoint->local);
		struct address remote = address_from(IPV6, endpoint->remote);
		uint8_t *ip = payload - sizeof(struct ipv6_header);

		ip_write_header(ip, &local, &remote, protocol, packet->ecn, len);
		if (protocol == IPPROTO_UDP)
			udp_set_checksum(ip, udp);
		send_by(framer, packet, route, ip, IPV6, sizeof(struct ipv6_header) + len,
			path_mtu_v6(endpoint->remote, mtu_by(route)));
	}
}
