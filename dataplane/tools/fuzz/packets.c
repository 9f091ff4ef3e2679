#include "tools/fuzz/steps.h"

enum { LARGEST_PIECE = 1448 };

static void mend_address(uint8_t *address, enum family family)
{
	memcpy(address, site.places[address[0] % PLACES][family].bytes, address_size(family));
}

static void mend_addresses(uint8_t *ip, enum family family)
{
	mend_address((uint8_t *)ip_source(ip, family), family);
	mend_address((uint8_t *)ip_destination(ip, family), family);
}

/* Also those of a packet that it may quote. */
static void mend_all_addresses(const struct step *step, enum family family)
{
	unsigned quoted = ip_fixed_header_len(family) + sizeof(struct icmp_header);
	bool is_icmp = family == IPV4 ? as_ipv4(step->bytes)->protocol == IPPROTO_ICMP :
					as_ipv6(step->bytes)->next_header == IPPROTO_ICMPV6;

	mend_addresses(step->bytes, family);
	if (is_icmp && step->len >= quoted + ip_fixed_header_len(family))
		mend_addresses(step->bytes + quoted, family);
}

static void mend_udp(const struct step *step, enum family family)
{
	struct transport transport;
	unsigned len;

	if (ip_validate(step->bytes, family, step->len, &len) ||
	    !ip_find_transport(step->bytes, family, len, &transport) || transport.is_fragment ||
	    transport.protocol != IPPROTO_UDP || transport.offset + sizeof(struct udp_header) > len)
		return;

	struct udp_header *udp = (void *)(step->bytes + transport.offset);

	udp->length = htobe16(len - transport.offset);
	udp_set_checksum(step->bytes, udp);
}

/* Each repeat is a datagram of its own. */
void mend_packet(const struct step *step)
{
	enum family family = step->flags & IS_IPV6 ? IPV6 : IPV4;
	uint8_t *ip = step->bytes;

	if (!(step->flags & KEEPS_ADDRESSES))
		mend_all_addresses(step, family);
	if (family == IPV4)
		as_ipv4(ip)->id = htobe16(be16toh(as_ipv4(ip)->id) + step->round);
	else if (as_ipv6(ip)->next_header == IPPROTO_FRAGMENT)
		((struct ipv6_fragment_header *)(as_ipv6(ip) + 1))->id += step->round;
	if (!(step->flags & KEEPS_LENGTHS) && family == IPV4) {
		ip[0] = 0x40 | RTE_MAX(ip[0] & 0xf, 5);
		as_ipv4(ip)->total_length = htobe16(step->len);
	} else if (!(step->flags & KEEPS_LENGTHS)) {
		ip[0] = 0x60 | (ip[0] & 0xf);
		as_ipv6(ip)->payload_length = htobe16(step->len - sizeof(struct ipv6_header));
	}
	if (step->flags & KEEPS_CHECKSUMS)
		return;
	if (family == IPV4)
		ipv4_set_checksum(ip);
	mend_udp(step, family);
}

void send_packet(unsigned port, uint8_t *ip, unsigned len)
{
	struct rte_ether_hdr *ethernet = (struct rte_ether_hdr *)ip - 1;
	uint16_t type = ip_family(ip) == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6;

	*ethernet = (struct rte_ether_hdr){ ports[port].trunk->mac, .ether_type = htobe16(type) };
	wire_send_on(&ports[port], (uint8_t *)ethernet, sizeof *ethernet + len);
}

static void send_piece(const uint8_t *whole, unsigned start, unsigned len, bool has_more)
{
	enum family family = ip_family(whole);
	unsigned header_len = ip_fixed_header_len(family);
	uint8_t frame[2 * LARGEST_PIECE], *ip = frame + RTE_ETHER_HDR_LEN;
	uint8_t *payload = mempcpy(ip, whole, header_len);

	if (family == IPV4) {
		as_ipv4(ip)->total_length = htobe16(header_len + len);
		as_ipv4(ip)->fragment = htobe16(start / 8 | (has_more ? IPV4_MORE : 0));
		ipv4_set_checksum(ip);
	} else {
		struct ipv6_fragment_header piece = { as_ipv6(ip)->next_header,
						      .offset_and_more =
							      htobe16(start | has_more) };

		payload = mempcpy(payload, &piece, sizeof piece);
		as_ipv6(ip)->next_header = IPPROTO_FRAGMENT;
		as_ipv6(ip)->payload_length = htobe16(sizeof piece + len);
	}
	memcpy(payload, whole + header_len + start, len);
	send_packet(WAN, ip, payload + len - ip);
}

void send_outer(const struct step *step, uint16_t port, uint8_t *payload, unsigned len)
{
	enum family family = step->choice & OVER_IPV6 ? IPV6 : IPV4;
	enum place from = step->choice & HAS_ROAMED ? ELSEWHERE : FAR_END;
	struct udp_header *udp = (struct udp_header *)payload - 1;

	if (port) {
		len += sizeof *udp;
		*udp = (struct udp_header){ htobe16(port), htobe16(port), htobe16(len), 0 };
		payload = (uint8_t *)udp;
	}

	uint8_t *ip = payload - ip_fixed_header_len(family);

	ip_write_header(ip, &site.places[from][family], &site.places[GATEWAY_WAN][family],
			port ? IPPROTO_UDP : IPPROTO_ESP, step->choice >> ECN_SHIFT, len);
	if (port)
		udp_set_checksum(ip, udp);
	if (port && step->flags & KEEPS_CHECKSUMS && step->choice & OTHERWISE)
		udp->checksum = step->round;
	if (payload + len - ip <= RTE_ETHER_MTU) {
		send_packet(WAN, ip, payload + len - ip);
		return;
	}
	for (unsigned start = 0; start < len; start += LARGEST_PIECE)
		send_piece(ip, start, RTE_MIN(len - start, (unsigned)LARGEST_PIECE),
			   start + LARGEST_PIECE < len);
}
