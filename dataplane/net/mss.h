/* Lowers the MSS in a TCP SYN to what fits a tunnel, so that TCP does not depend on ICMP. */
#pragma once

#include "net/ip.h"

enum { TCP_FLAGS_OFFSET = 13, TCP_SYN = 2 };

void clamp_mss_if_syn(uint8_t *ip, unsigned len, unsigned mtu);

/* For a validated packet in a packet buffer. Rules out nearly every packet without a call. */
static inline void clamp_mss(uint8_t *ip, enum family family, unsigned len, unsigned mtu)
{
	uint8_t protocol = ip_next_protocol(ip, family);
	unsigned offset = family == IPV4 ? ipv4_header_len(ip) : sizeof(struct ipv6_header);

	if (protocol == IPPROTO_TCP ? ip[offset + TCP_FLAGS_OFFSET] & TCP_SYN :
				      family == IPV6 && protocol != IPPROTO_UDP)
		clamp_mss_if_syn(ip, len, mtu);
}
