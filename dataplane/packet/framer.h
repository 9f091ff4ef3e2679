/* Writes a packet's outer headers and its Ethernet header, for the crypto stage. */
#pragma once

#include "net/endpoint.h"
#include "packet/egress.h"
#include "policy/sources.h"
#include "routing/path_mtu.h"

/* What is the same in all outer IPv4 headers to one far end. */
struct ipv4_template {
	uint64_t addresses;
	uint32_t ttl_and_protocol;
	uint32_t sum; /* of those */
};

/* The stage's state for one batch: what the last packet needed, as the next often needs it too. */
struct framer {
	struct worker *worker;

	const void *key; /* whose far end these describe */
	struct endpoint endpoint;
	uint16_t local_port;
	route_t outer_route;
	struct ipv4_template ipv4;
	unsigned
		longest_direct; /* message that needs only `ipv4` and `egress`; 0 if none will do */

	struct admitted_sources admitted;
	struct route_cache routes; /* outside when encrypting, inside when decrypting */

	route_t route; /* by which `egress` was resolved, or 0 */
	bool is_by_gateway;
	uint16_t port, mtu;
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

/* For a route to a port. The port and its MTU are known even if the neighbour is not. */
static __rte_noinline __rte_unused bool find_egress(struct framer *framer, route_t route,
						    enum family family, const uint8_t *destination)
{
	const struct next_hop *hop = &next_hops[route];

	framer->is_by_gateway = hop->has_gateway;
	framer->port = hop->interface;
	framer->mtu = peek(&ports[hop->interface].interface.mtu);
	framer->neighbour = hop->has_gateway ? hop->gateway : address_from(family, destination);

	bool found =
		egress_resolve(framer->worker, hop->interface, &framer->neighbour, &framer->egress);

	framer->route = found ? route : 0;
	return found;
}

static __rte_always_inline bool has_egress(struct framer *framer, route_t route, enum family family,
					   const uint8_t *destination)
{
	return likely(framer->route == route &&
		      (framer->is_by_gateway ||
		       (framer->neighbour.family == family &&
			!memcmp(framer->neighbour.bytes, destination, address_size(family))))) ||
	       find_egress(framer, route, family, destination);
}

/* The buffer's own header is left to the tx stage, so that it stays in that core's cache. */
static __rte_always_inline void finish_frame(const struct framer *framer, struct packet *packet,
					     uint8_t *ip, enum family family, unsigned len)
{
	write_ethernet(&framer->egress, ip, family);
	packet->bytes = ip;
	packet->len = RTE_ETHER_HDR_LEN + len;
	packet->port = framer->port;
	packet->action = ACTION_TRANSMIT;
}

/* After has_egress(), for a packet that must wait for its neighbour, or go in fragments. */
static __rte_noinline __rte_unused void leave_to_tx(const struct framer *framer,
						    struct packet *packet, uint8_t *ip,
						    unsigned len, unsigned mtu)
{
	struct metadata *metadata = set_aside(packet, ip, len, ACTION_SEND_SLOWLY, DROP_NONE);

	metadata->port = framer->port;
	metadata->port_generation = peek(&ports[metadata->port].generation);
	metadata->neighbour = framer->neighbour;
	metadata->mtu = mtu;
}

static __rte_always_inline void write_outer_ipv4(uint8_t *ip, const struct ipv4_template *template,
						 unsigned len, enum ecn ecn, uint16_t id)
{
	uint32_t first = IPV4_WITHOUT_OPTIONS | ecn << 8 | (uint32_t)htobe16(len) << 16;
	uint64_t start = first | (uint64_t)htobe16(id) << 32, addresses = template->addresses;
	uint32_t middle = template->ttl_and_protocol |
			  ~(uint32_t)checksum_fold(start + ((uint64_t)template->sum << 32)) << 16;

	memcpy(ip, &start, sizeof start);
	memcpy(&as_ipv4(ip)->ttl, &middle, sizeof middle);
	memcpy(as_ipv4(ip)->source, &addresses, sizeof addresses);
}

static __rte_always_inline unsigned transport_len(uint8_t protocol)
{
	return protocol == IPPROTO_UDP ? sizeof(struct udp_header) : 0;
}

/* Once the framer has its endpoint, to which messages go in UDP or another IP protocol. */
static __rte_always_inline void route_endpoint(struct framer *framer, uint8_t protocol)
{
	const struct endpoint *endpoint = &framer->endpoint;
	enum family family = endpoint->family;
	route_t route = route_lookup_cached(&framer->routes, OUTSIDE, family, endpoint->remote);

	if (unlikely(route != framer->route)) {
		route = route_between(OUTSIDE, family, endpoint->local, endpoint->remote);
		if (route_kind(route) != HOP_PORT)
			route = 0;
	}
	framer->outer_route = is_unspecified(family, endpoint->local) ? 0 : route;
	framer->longest_direct = 0;
	if (unlikely(!framer->outer_route || family != IPV4))
		return;

	uint32_t local, remote, middle = DEFAULT_TTL | protocol << 8;

	memcpy(&local, endpoint->local, sizeof local);
	memcpy(&remote, endpoint->remote, sizeof remote);
	framer->ipv4 = (struct ipv4_template){ local | (uint64_t)remote << 32, middle,
					       checksum_fold((uint64_t)local + remote + middle) };
	if (has_egress(framer, route, IPV4, endpoint->remote))
		framer->longest_direct =
			framer->mtu - sizeof(struct ipv4_header) - transport_len(protocol);
}

/* Returns the start of the IP packet's payload. */
static __rte_always_inline uint8_t *write_transport(const struct framer *framer, uint8_t *message,
						    unsigned len, uint8_t protocol)
{
	struct udp_header *udp = (struct udp_header *)message - 1;

	if (protocol != IPPROTO_UDP)
		return message;
	*udp = (struct udp_header){ framer->local_port, framer->endpoint.port, htobe16(len), 0 };
	return (uint8_t *)udp;
}

static __rte_noinline __rte_unused void send_ipv6(struct framer *framer, struct packet *packet,
						  uint8_t *payload, unsigned len, uint8_t protocol)
{
	const struct endpoint *endpoint = &framer->endpoint;
	struct address local = address_from(IPV6, endpoint->local);
	struct address remote = address_from(IPV6, endpoint->remote);
	uint8_t *ip = payload - sizeof(struct ipv6_header);
	bool is_resolved = has_egress(framer, framer->outer_route, IPV6, endpoint->remote);
	unsigned mtu = path_mtu_v6(endpoint->remote, framer->mtu);

	ip_write_header(ip, &local, &remote, protocol, packet->ecn, len);
	if (protocol == IPPROTO_UDP)
		udp_set_checksum(ip, (struct udp_header *)payload);
	len += sizeof(struct ipv6_header);
	if (likely(is_resolved && len <= mtu))
		finish_frame(framer, packet, ip, IPV6, len);
	else
		leave_to_tx(framer, packet, ip, len, mtu);
}

/*
 * Sends an encrypted message to the framer's endpoint, in the protocol that it was routed for.
 * Routers on the way may fragment it, so its `id` must not repeat soon.
 */
static __rte_always_inline void send_encrypted(struct framer *framer, struct packet *packet,
					       uint8_t *message, uint8_t protocol, uint16_t id)
{
	bool is_direct = packet->message_len <= framer->longest_direct;
	unsigned len = packet->message_len + transport_len(protocol);
	uint8_t *payload = write_transport(framer, message, len, protocol);
	uint8_t *ip = payload - sizeof(struct ipv4_header);

	if (unlikely(!is_direct && !framer->outer_route)) {
		decide(packet, ACTION_DROP, DROP_NO_ROUTE);
	} else if (unlikely(!is_direct && framer->endpoint.family == IPV6)) {
		send_ipv6(framer, packet, payload, len, protocol);
	} else {
		len += sizeof(struct ipv4_header);
		write_outer_ipv4(ip, &framer->ipv4, len, packet->ecn, id);
		if (likely(is_direct))
			finish_frame(framer, packet, ip, IPV4, len);
		else
			leave_to_tx(framer, packet, ip, len, framer->mtu);
	}
}
