#include "vlan.h"

#include <err.h>
#include <rte_ethdev.h>

enum { MACS_LEN = 2 * RTE_ETHER_ADDR_LEN, TAG_LEN = 4 };

static uint32_t tag_of(const void *vlan)
{
	return rte_cpu_to_be_32(RTE_ETHER_TYPE_VLAN << 16 | *(const unsigned *)vlan);
}

static bool has_tag(const struct rte_mbuf *m, uint32_t tag)
{
	return !memcmp(rte_pktmbuf_mtod_offset(m, const void *, MACS_LEN), &tag, TAG_LEN);
}

/* A frame that the ring had no room for comes again, with its tag. */
static uint16_t add_tags(uint16_t port, uint16_t queue, struct rte_mbuf **frames, uint16_t count,
			 void *vlan)
{
	uint32_t tag = tag_of(vlan);

	for (unsigned i = 0; i < count; i++) {
		if (has_tag(frames[i], tag))
			continue;

		char *start = rte_pktmbuf_prepend(frames[i], TAG_LEN);

		if (!start)
			errx(1, "a frame has no headroom for its tag");
		memmove(start, start + TAG_LEN, MACS_LEN);
		memcpy(start + MACS_LEN, &tag, TAG_LEN);
	}
	return count;
}

static uint16_t strip_tags(uint16_t port, uint16_t queue, struct rte_mbuf **frames, uint16_t count,
			   uint16_t room, void *vlan)
{
	uint32_t tag = tag_of(vlan);

	for (unsigned i = 0; i < count; i++) {
		char *start = rte_pktmbuf_mtod(frames[i], char *);

		if (!has_tag(frames[i], tag))
			errx(1, "the gateway sent a frame that is not in the VLAN");
		memmove(start + TAG_LEN, start, MACS_LEN);
		rte_pktmbuf_adj(frames[i], TAG_LEN);
	}
	return count;
}

void vlan_attach(uint16_t port, const unsigned *vlan)
{
	if (!rte_eth_add_tx_callback(port, 0, add_tags, (void *)vlan) ||
	    !rte_eth_add_rx_callback(port, 0, strip_tags, (void *)vlan))
		errx(2, "this DPDK has no callbacks on its queues, which --vlan needs");
}
