#include "net/icmp.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <sys/param.h>

enum { INTERNETWORK_CONTROL = 0xc0 };

static bool is_icmpv4_query(uint8_t type)
{
	return type == ICMP_ECHO || type == ICMP_ECHOREPLY ||
	       (type >= ICMP_TIMESTAMP && type <= ICMP_ADDRESSREPLY);
}

bool icmp_error_is_due(const uint8_t *offender, unsigned len)
{
	enum family family = ip_family(offender);
	struct transport transport;

	if (!ip_is_forwardable(offender, family) ||
	    !ip_find_transport(offender, family, len, &transport))
		return false;
	if (!transport.has_header)
		return family == IPV6;
	if (transport.protocol != (family == IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6))
		return true;
	if (transport.offset == len)
		return false;

	uint8_t type = offender[transport.offset];

	return family == IPV4 ? is_icmpv4_query(type) : type & ICMP6_INFOMSG_MASK;
}

static struct icmp_header header_for(enum family family, enum drop reason, unsigned mtu)
{
	enum { EXPIRED, TOO_BIG, NO_NETWORK, NO_HOST, KINDS };
	static const struct icmp_header headers[FAMILIES][KINDS] = {
		[IPV4] = { { .type = ICMP_TIME_EXCEEDED, .code = ICMP_EXC_TTL },
			   { .type = ICMP_DEST_UNREACH, .code = ICMP_FRAG_NEEDED },
			   { .type = ICMP_DEST_UNREACH, .code = ICMP_NET_UNREACH },
			   { .type = ICMP_DEST_UNREACH, .code = ICMP_HOST_UNREACH } },
		[IPV6] = { { .type = ICMP6_TIME_EXCEEDED, .code = ICMP6_TIME_EXCEED_TRANSIT },
			   { .type = ICMP6_PACKET_TOO_BIG },
			   { .type = ICMP6_DST_UNREACH, .code = ICMP6_DST_UNREACH_NOROUTE },
			   { .type = ICMP6_DST_UNREACH, .code = ICMP6_DST_UNREACH_ADDR } },
	};
	struct icmp_header too_big = headers[family][TOO_BIG];

	switch (reason) {
	case DROP_TTL_EXPIRED:
		return headers[family][EXPIRED];
	case DROP_TOO_BIG:
		too_big.detail = htobe32(mtu);
		return too_big;
	case DROP_NO_ROUTE:
		return headers[family][NO_NETWORK];
	default:
		return headers[family][NO_HOST];
	}
}

unsigned icmp_write_error(uint8_t *out, const struct address *source, const uint8_t *offender,
			  unsigned len, enum drop reason, unsigned mtu)
{
	enum family family = ip_family(offender);
	struct address sender = address_from(family, ip_source(offender, family));
	unsigned overhead = ip_fixed_header_len(family) + sizeof(struct icmp_header);
	unsigned quoted = MIN(len, (family == IPV4 ? IPV4_MIN_MTU : IPV6_MIN_MTU) - overhead);
	unsigned icmp_len = sizeof(struct icmp_header) + quoted;
	uint8_t protocol = family == IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	struct icmp_header *icmp = (void *)ip_write_header(out, source, &sender, protocol,
							   INTERNETWORK_CONTROL, icmp_len);

	*icmp = header_for(family, reason, mtu);
	memcpy(icmp + 1, offender, quoted);
	if (family == IPV4)
		icmp->checksum = ~checksum_fold(checksum_bytes(icmp, icmp_len));
	else
		icmp->checksum = transport_checksum(out, protocol, icmp, icmp_len);
	return overhead + quoted;
}

bool icmp_is_echo(const uint8_t *ip, unsigned len, const struct transport *transport)
{
	if (!transport->has_header || transport->offset == len)
		return false;

	uint8_t type = ip[transport->offset];

	if (ip_family(ip) == IPV4)
		return transport->protocol == IPPROTO_ICMP &&
		       (type == ICMP_ECHO || type == ICMP_ECHOREPLY);
	return transport->protocol == IPPROTO_ICMPV6 &&
	       (type == ICMP6_ECHO_REQUEST || type == ICMP6_ECHO_REPLY);
}

static bool is_error(enum family family, uint8_t protocol, uint8_t type)
{
	if (family == IPV6)
		return protocol == IPPROTO_ICMPV6 && type >= ICMP6_DST_UNREACH &&
		       type <= ICMP6_PARAM_PROB;
	return protocol == IPPROTO_ICMP &&
	       (type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED ||
		type == ICMP_PARAMETERPROB);
}

struct quotation icmp_quotation(const uint8_t *ip, unsigned len)
{
	enum family family = ip_family(ip);
	struct transport transport;

	if (!ip_find_transport(ip, family, len, &transport) || transport.is_fragment ||
	    len - transport.offset < sizeof(struct icmp_header) + ip_fixed_header_len(family) ||
	    !is_error(family, transport.protocol, ip[transport.offset]))
		return (struct quotation){ 0 };

	unsigned start = transport.offset + sizeof(struct icmp_header);
	struct quotation quoted = { ip + start, len - start, transport.offset };

	if (quoted.ip[0] >> 4 != ip[0] >> 4 ||
	    (family == IPV4 &&
	     (quoted.ip[0] < IPV4_WITHOUT_OPTIONS || ipv4_header_len(quoted.ip) > quoted.len)) ||
	    !ip_is_forwardable(quoted.ip, family) ||
	    memcmp(ip_source(quoted.ip, family), ip_destination(ip, family),
		   address_size(family)) != 0)
		return (struct quotation){ 0 };
	return quoted;
}

void icmp_send_as_quoted_destination(uint8_t *ip, struct quotation quoted)
{
	if (ip_family(ip) == IPV4) {
		memcpy(as_ipv4(ip)->source, as_ipv4(quoted.ip)->destination, address_size(IPV4));
		ipv4_set_checksum(ip);
		return;
	}

	struct icmp_header *icmp = (void *)(ip + quoted.icmp_offset);
	uint8_t *source = as_ipv6(ip)->source;
	uint16_t before = checksum_fold(checksum_bytes(source, address_size(IPV6)));

	memcpy(source, as_ipv6(quoted.ip)->destination, address_size(IPV6));
	icmp->checksum = checksum_adjust(icmp->checksum, before,
					 checksum_fold(checksum_bytes(source, address_size(IPV6))));
}
