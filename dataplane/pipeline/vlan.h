/*
 * 802.1Q tags. The rx stage takes a frame's tag off and the tx stage puts one on, so all between
 * them, captures and TAP interfaces included, see untagged frames.
 */
#pragma once

#include "base/drop.h"
#include "interfaces/trunk.h"
#include "packet/buffers.h"

struct __attribute__((packed)) tagged_header {
	uint8_t macs[2 * RTE_ETHER_ADDR_LEN];
	uint16_t tag_type, control, ether_type;
};

/* Service tags (802.1ad) too, which no port has. */
static inline bool is_tag_type(uint16_t ether_type)
{
	return ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN) ||
	       ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ) ||
	       ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ1);
}

static inline bool is_tagged(const uint8_t *frame)
{
	return is_tag_type(((const struct rte_ether_hdr *)frame)->ether_type);
}

/* For a tagged frame. A priority tag gives UNTAGGED. */
static inline enum drop vlan_read(const struct rte_mbuf *frame, unsigned *vlan)
{
	const struct tagged_header *header = (const void *)buffer_bytes(frame);

	*vlan = be16toh(header->control) % VLAN_IDS;
	if (unlikely(frame->pkt_len < sizeof *header))
		return DROP_FRAME_TRUNCATED;
	if (unlikely(frame->pkt_len > max_frame_len))
		return DROP_FRAME_TOO_LONG;
	if (unlikely(is_tag_type(header->ether_type)))
		return DROP_SECOND_VLAN_TAG;
	return header->tag_type == RTE_BE16(RTE_ETHER_TYPE_VLAN) ? DROP_NONE : DROP_UNKNOWN_VLAN;
}

/* Moves the start of the frame, with its MACs, by `distance` bytes. Returns the new start. */
static inline uint8_t *move_macs(struct rte_mbuf *frame, int distance)
{
	uint8_t *start = buffer_bytes(frame), macs[2 * RTE_ETHER_ADDR_LEN];

	frame->data_off += distance;
	frame->data_len -= distance;
	frame->pkt_len -= distance;
	memcpy(macs, start, sizeof macs);
	return memcpy(start + distance, macs, sizeof macs);
}

static inline void vlan_strip(struct rte_mbuf *frame)
{
	move_macs(frame, RTE_VLAN_HLEN);
}

static inline void vlan_insert(struct rte_mbuf *frame, unsigned vlan)
{
	struct tagged_header *header = (void *)move_macs(frame, -RTE_VLAN_HLEN);

	header->tag_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
	header->control = htobe16(vlan);
}
