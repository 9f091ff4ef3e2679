/* The checks that every received frame must pass, for the classify stage. */
#pragma once

#include "interfaces/trunk.h"
#include "tunnels/protocol.h"

/* Whether it is for the device's MAC, of a length that a buffer holds, and of that family. */
static __rte_always_inline bool is_usual_frame(const struct trunk *trunk,
					       const struct rte_mbuf *frame, enum family family)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);

	return frame->pkt_len - RTE_ETHER_HDR_LEN <= max_frame_len - RTE_ETHER_HDR_LEN &&
	       !memcmp(&ethernet->dst_addr, &trunk->mac, sizeof trunk->mac) &&
	       ethernet->ether_type ==
		       htobe16(family == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
}

/* Any device without inline IPsec may leave a buffer's flags as they were. */
static inline bool was_decrypted_by_nic(const struct trunk *trunk, const struct rte_mbuf *frame)
{
	return trunk->device->ipsec && frame->ol_flags & RTE_MBUF_F_RX_SEC_OFFLOAD;
}

/* With no options or extension headers, and no fragment. */
static __rte_always_inline bool is_plain(const uint8_t *ip, enum family family, uint8_t protocol)
{
	if (family == IPV6)
		return as_ipv6(ip)->next_header == protocol;
	return ip[0] == IPV4_WITHOUT_OPTIONS && as_ipv4(ip)->protocol == protocol &&
	       !(as_ipv4(ip)->fragment & htobe16(IPV4_MORE | IPV4_OFFSET));
}

/* Checks what any UDP datagram for the gateway must have. */
static __rte_always_inline enum drop check_udp(struct ip_packet packet, enum family family,
					       unsigned offset)
{
	const struct udp_header *udp = (const void *)(packet.ip + offset);
	unsigned udp_len = be16toh(udp->length);

	if (unlikely(udp_len < sizeof *udp || udp_len > packet.len - offset || !udp->source_port))
		return DROP_BAD_UDP_HEADER;
	return unlikely(family == IPV6 && !udp->checksum) ? DROP_BAD_UDP_CHECKSUM : DROP_NONE;
}

/* What is_usual_frame() asks, in a form that stays in registers. */
struct run_model {
	uint64_t mac; /* in its upper six bytes */
	unsigned most_room;
};

static __rte_always_inline struct run_model run_model_of(const struct trunk *trunk)
{
	uint64_t mac = 0;

	memcpy(&mac, &trunk->mac, sizeof trunk->mac);
	return (struct run_model){ mac << 16, max_frame_len - RTE_ETHER_HDR_LEN };
}

/* Whether it is a usual frame with a valid packet and no IPv4 options, as those of a run are. */
static __rte_always_inline bool joins_run(struct run_model model, const struct rte_mbuf *frame,
					  enum family family, unsigned *len)
{
	const uint8_t *ethernet = buffer_bytes(frame), *ip = ethernet + RTE_ETHER_HDR_LEN;
	const unsigned room = frame->pkt_len - RTE_ETHER_HDR_LEN;
	const uint16_t type = htobe16(family == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
	uint64_t start;

	memcpy(&start, ethernet, sizeof start);
	return start << 16 == model.mac && room <= model.most_room &&
	       ((const struct rte_ether_hdr *)ethernet)->ether_type == type &&
	       (family == IPV6 || ip[0] == IPV4_WITHOUT_OPTIONS) &&
	       !ip_validate(ip, family, room, len);
}
