/* The last step of an IP packet: the neighbour that it goes to, and its Ethernet header. */
#pragma once

#include "interfaces/port.h"
#include "packet/buffers.h"
#include "packet/punt.h"
#include "routing/neighbours.h"

struct egress {
	uint8_t macs[2 * MAC_LEN]; /* the neighbour's, then the port's */
};

static inline void egress_set(struct egress *egress, unsigned port, uint64_t neighbour_entry)
{
	memcpy(egress->macs, &neighbour_entry, MAC_LEN);
	memcpy(egress->macs + MAC_LEN, &ports[port].trunk->mac, MAC_LEN);
}

/* Returns false if Linux has not resolved the neighbour. A stale one is used, and refreshed. */
static inline bool egress_resolve(struct worker *worker, unsigned port,
				  const struct address *neighbour, struct egress *egress)
{
	_Atomic uint64_t *slot = neighbour_lookup(port, neighbour->family, neighbour->bytes);

	if (!slot)
		return false;

	uint64_t entry = peek(slot);

	if (unlikely(entry & NEIGHBOUR_STALE) && solicit(worker, port, neighbour))
		atomic_fetch_and(slot, ~NEIGHBOUR_STALE);
	egress_set(egress, port, entry);
	return true;
}

static inline void write_ethernet(const struct egress *egress, uint8_t *ip, enum family family)
{
	struct rte_ether_hdr *ethernet = (struct rte_ether_hdr *)ip - 1;

	memcpy(ethernet, egress->macs, sizeof egress->macs);
	ethernet->ether_type =
		family == IPV4 ? RTE_BE16(RTE_ETHER_TYPE_IPV4) : RTE_BE16(RTE_ETHER_TYPE_IPV6);
}

/* Makes the buffer a frame around the IP packet, and returns the frame's length. */
static inline unsigned egress_frame(const struct egress *egress, struct rte_mbuf *buffer,
				    uint8_t *ip, enum family family, unsigned len)
{
	write_ethernet(egress, ip, family);
	buffer_select(buffer, ip - RTE_ETHER_HDR_LEN, RTE_ETHER_HDR_LEN + len);
	return RTE_ETHER_HDR_LEN + len;
}
