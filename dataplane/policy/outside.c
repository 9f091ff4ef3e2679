#include "policy/outside.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "routing/routes.h"

enum { MLDV2_REPORT = 143 };

enum service {
	REFUSED,
	AT_OWN_ADDRESS,
	ON_LINK, /* it must also work by multicast, and before there is an address */
};

static enum service icmp_service(enum family family, uint8_t type)
{
	if (family == IPV4)
		return type == ICMP_ECHO || type == ICMP_ECHOREPLY || type == ICMP_DEST_UNREACH ||
				       type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB ?
			       AT_OWN_ADDRESS :
			       REFUSED;
	if ((type >= MLD_LISTENER_QUERY && type <= ND_NEIGHBOR_ADVERT) || type == MLDV2_REPORT)
		return ON_LINK;
	return type <= ICMP6_ECHO_REPLY ? AT_OWN_ADDRESS : REFUSED;
}

static enum service udp_service(enum family family, uint16_t own_port, uint16_t far_port)
{
	if (family == IPV4 ? own_port == DHCP_CLIENT && far_port == DHCP_SERVER :
			     own_port == DHCPV6_CLIENT && far_port == DHCPV6_SERVER)
		return ON_LINK;
	return own_port == IKE || own_port == IKE_BEHIND_NAT ? AT_OWN_ADDRESS : REFUSED;
}

static enum service service_of(const uint8_t *ip, unsigned len, const struct transport *transport,
			       bool inbound)
{
	enum family family = ip_family(ip);
	bool is_icmp = transport->protocol == (family == IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	const struct udp_header *udp = (const void *)(ip + transport->offset);

	/* IKE with certificates is fragmented by Linux if the far end cannot do it itself. */
	if (!transport->has_header)
		return is_icmp || (!inbound && transport->protocol == IPPROTO_UDP) ?
			       AT_OWN_ADDRESS :
			       REFUSED;
	if (len - transport->offset < sizeof *udp) /* as long as an ICMP header */
		return REFUSED;
	if (is_icmp)
		return icmp_service(family, ip[transport->offset]);
	if (transport->protocol != IPPROTO_UDP)
		return REFUSED;

	uint16_t source = be16toh(udp->source_port), destination = be16toh(udp->destination_port);

	return inbound ? udp_service(family, destination, source) :
			 udp_service(family, source, destination);
}

enum drop outside_admits_arp(const struct rte_arp_hdr *arp)
{
	const uint8_t *sender = (const uint8_t *)&arp->arp_data.arp_sip;
	const uint8_t *target = (const uint8_t *)&arp->arp_data.arp_tip;
	bool announces_itself = !memcmp(sender, target, address_size(IPV4));

	/* Whatever Linux might answer to an announcement, outside_releases() keeps in. */
	return announces_itself || is_own_address(OUTSIDE, IPV4, target) ? DROP_NONE :
									   DROP_OUTSIDE_NOT_LOCAL;
}

enum drop outside_admits_ip(const uint8_t *ip, unsigned len, const struct transport *transport)
{
	enum family family = ip_family(ip);
	const uint8_t *destination = ip_destination(ip, family);
	enum service service = service_of(ip, len, transport, true);

	if (is_own_address(OUTSIDE, family, destination))
		return service == REFUSED ? DROP_OUTSIDE_REFUSED : DROP_NONE;
	return service == ON_LINK && is_multicast(family, destination) ? DROP_NONE :
									 DROP_OUTSIDE_NOT_LOCAL;
}

bool outside_admits_from_tunnel(const uint8_t *ip, unsigned len)
{
	struct transport transport;

	return ip_find_transport(ip, ip_family(ip), len, &transport) &&
	       service_of(ip, len, &transport, true) != ON_LINK;
}

static bool may_send_from(enum family family, const uint8_t *source, enum service service)
{
	if (service == REFUSED)
		return false;
	if (service == ON_LINK && (is_unspecified(family, source) || is_link_local(family, source)))
		return true;
	return is_own_address(OUTSIDE, family, source);
}

struct outgoing outside_outgoing(const uint8_t *frame, unsigned len)
{
	const struct rte_ether_hdr *ethernet = (const void *)frame;
	uint16_t type = len < sizeof *ethernet ? 0 : be16toh(ethernet->ether_type);
	enum family family = type == RTE_ETHER_TYPE_IPV6 ? IPV6 : IPV4;
	struct outgoing packet = { .ip = frame + sizeof *ethernet };

	if ((type != RTE_ETHER_TYPE_IPV4 && type != RTE_ETHER_TYPE_IPV6) ||
	    ip_validate(packet.ip, family, len - sizeof *ethernet, &packet.len) ||
	    !ip_find_transport(packet.ip, family, packet.len, &packet.transport))
		packet.ip = NULL;
	return packet;
}

static bool starts_signalling(const struct outgoing *packet)
{
	enum service service = service_of(packet->ip, packet->len, &packet->transport, false);

	return service == ON_LINK || (service == AT_OWN_ADDRESS && packet->transport.has_header &&
				      packet->transport.protocol == IPPROTO_UDP);
}

static uint32_t fragment_id(const struct outgoing *packet)
{
	const struct ipv6_fragment_header *header =
		(const void *)(packet->ip + packet->transport.fragment_header);

	return ip_family(packet->ip) == IPV4 ? as_ipv4(packet->ip)->id : header->id;
}

/* A later fragment shows no ports, so it goes the way of the first. */
bool outside_is_signalling(const struct outgoing *packet)
{
	static int64_t latest_id = -1;

	if (!packet->transport.has_header)
		return fragment_id(packet) == latest_id;

	bool verdict = starts_signalling(packet);

	if (packet->transport.is_fragment)
		latest_id = verdict ? (int64_t)fragment_id(packet) : -1;
	return verdict;
}

bool outside_releases(const uint8_t *frame, unsigned len)
{
	const struct rte_ether_hdr *ethernet = (const void *)frame;
	const struct rte_arp_hdr *arp = (const void *)(ethernet + 1);
	struct outgoing packet = outside_outgoing(frame, len);

	if (!packet.ip)
		return len >= sizeof *ethernet + sizeof *arp &&
		       ethernet->ether_type == htobe16(RTE_ETHER_TYPE_ARP) &&
		       may_send_from(IPV4, (const uint8_t *)&arp->arp_data.arp_sip, ON_LINK);

	enum family family = ip_family(packet.ip);

	return may_send_from(family, ip_source(packet.ip, family),
			     service_of(packet.ip, packet.len, &packet.transport, false));
}
