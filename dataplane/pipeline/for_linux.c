#include "pipeline/for_linux.h"

#include <netinet/icmp6.h>

#include "net/icmp.h"
#include "packet/punt.h"
#include "pipeline/protocols.h"
#include "policy/outside.h"

/* Only the hop limit shows that it comes from the link, and so deserves ARP's share. */
static bool is_discovery(const struct ip_packet *packet, const struct transport *transport)
{
	if (packet->family != IPV6 || transport->protocol != IPPROTO_ICMPV6 ||
	    as_ipv6(packet->ip)->hop_limit != UINT8_MAX || transport->is_fragment ||
	    transport->offset == packet->len)
		return false;

	uint8_t type = packet->ip[transport->offset];

	return type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT;
}

/* Echoes alone: an error may be about IKE, and Linux answers none. */
static bool belongs_in_tunnel(const struct ip_packet *packet, const struct transport *transport)
{
	const uint8_t *ip = packet->ip;

	return icmp_is_echo(ip, packet->len, transport) &&
	       protocols_protect(packet->family, ip_destination(ip, packet->family),
				 ip_source(ip, packet->family));
}

enum drop offer_to_linux(struct worker *worker, struct ip_packet packet, instant_t now)
{
	const struct port *port = port_of_frame(packet.buffer);
	struct transport transport;
	enum drop reason = DROP_NONE;

	if (!ip_find_transport(packet.ip, packet.family, packet.len, &transport))
		reason = DROP_BAD_IP_HEADER;
	else if (port->interface.zones == ONLY_OUTSIDE)
		reason = outside_admits_ip(packet.ip, packet.len, &transport);
	if (!reason && port->interface.zones == ONLY_OUTSIDE &&
	    belongs_in_tunnel(&packet, &transport))
		reason = DROP_OUTSIDE_REFUSED;
	if (!reason)
		punt_to_linux(worker, packet.buffer,
			      is_discovery(&packet, &transport) ? PUNT_DISCOVERY : PUNT_FOR_LINUX,
			      port->interface.id, now);
	return reason;
}

static enum drop offer_arp(struct worker *worker, struct rte_mbuf *frame, instant_t now)
{
	const struct port *port = port_of_frame(frame);
	const struct rte_arp_hdr *arp = (const void *)(buffer_bytes(frame) + RTE_ETHER_HDR_LEN);

	if (frame->pkt_len < RTE_ETHER_HDR_LEN + sizeof *arp)
		return DROP_FRAME_TRUNCATED;

	enum drop reason =
		port->interface.zones == ONLY_OUTSIDE ? outside_admits_arp(arp) : DROP_NONE;

	if (!reason)
		punt_to_linux(worker, frame, PUNT_DISCOVERY, port->interface.id, now);
	return reason;
}

/* A router never forwards what reached it by broadcast or multicast (RFC 1812, 5.3.4). */
static enum drop offer_group_frame(struct worker *worker, struct rte_mbuf *frame,
				   enum family family, instant_t now)
{
	struct ip_packet packet = { frame, buffer_bytes(frame) + RTE_ETHER_HDR_LEN, 0, family };
	enum drop reason =
		ip_validate(packet.ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &packet.len);

	if (reason)
		return reason;

	const uint8_t *destination = ip_destination(packet.ip, family);
	enum zone zone = in_zone(&port_of_frame(frame)->interface, INSIDE) ? INSIDE : OUTSIDE;
	enum hop_kind kind = route_kind(route_lookup(zone, family, destination));

	if (!is_multicast(family, destination) && kind != HOP_LOCAL && kind != HOP_BROADCAST)
		return DROP_OTHER_MAC;
	return offer_to_linux(worker, packet, now);
}

enum drop offer_other_frame(struct worker *worker, const struct trunk *trunk,
			    struct rte_mbuf *frame, instant_t now)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);

	if (rte_is_unicast_ether_addr(&ethernet->dst_addr) &&
	    memcmp(&ethernet->dst_addr, &trunk->mac, sizeof trunk->mac) != 0)
		return DROP_OTHER_MAC;
	switch (be16toh(ethernet->ether_type)) {
	case RTE_ETHER_TYPE_ARP:
		return offer_arp(worker, frame, now);
	case RTE_ETHER_TYPE_IPV4:
		return offer_group_frame(worker, frame, IPV4, now);
	case RTE_ETHER_TYPE_IPV6:
		return offer_group_frame(worker, frame, IPV6, now);
	default:
		return DROP_UNKNOWN_ETHERTYPE;
	}
}
