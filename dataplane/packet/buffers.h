/*
 * Packet buffers. A packet is always one segment, with room before it for every outer header and
 * room after it for padding, a tag and the vector code's slack.
 */
#pragma once

#include <rte_mbuf.h>

#include "base/clock.h"
#include "base/error.h"
#include "crypto/aead.h"
#include "net/address.h"

enum {
	MOST_PADDING = 16,
	TAIL_ROOM = MOST_PADDING + AEAD_TAG_LEN + AEAD_SLACK,
	MAX_PACKET_LEN = 16384, /* after reassembly */
};

/* What the packet path is to do with a buffer that does not come from a port. */
enum injection {
	INJECT_ROUTE,	    /* cleartext for the inside routes; its TTL is already lowered */
	INJECT_INTO_TUNNEL, /* cleartext that Linux sent by the TUN of `interface` */
	INJECT_KEEPALIVE,   /* empty, for the far end of `claim` */
	INJECT_SEND_OUTER,  /* a handshake message with its IP header, for the outside routes */
	INJECT_SEND_FRAME,  /* a whole frame for the port `interface` */
};

/* Goes with a buffer that leaves its batch. The common packet never touches it. */
struct metadata {
	instant_t deadline; /* while it is held */
	uint32_t claim;
	uint16_t interface; /* where it came in, unless `injection` says otherwise */
	uint16_t mtu;	    /* that it exceeds, or must be fragmented to */
	uint8_t injection;
	uint8_t reason;		  /* that an ICMP error is to give */
	uint16_t port;		  /* by which it is to leave */
	uint32_t port_generation; /* of the port by which it is to leave */
	struct address neighbour; /* on that port */
};

extern struct rte_mempool *frame_pool;
extern unsigned max_frame_len; /* that leaves TAIL_ROOM in a buffer of that pool */

size_t buffers_megabytes(unsigned count); /* that DPDK needs for them, without hugepages */

/* Makes `frame_pool`, on the NUMA node of DPDK's main core. */
bool buffers_init(unsigned count, unsigned largest_mtu, struct error *error);

/* Then: the pool for a NIC on this node to receive into, made if the node has none. Or NULL. */
struct rte_mempool *buffers_on_node(unsigned node, unsigned count, struct error *error);

unsigned buffers_total(void);
unsigned buffers_in_use(void);

/* A buffer of that length, up to MAX_PACKET_LEN; NULL if there is none. */
struct rte_mbuf *buffer_allocate(unsigned len);

static inline struct metadata *metadata_of(struct rte_mbuf *buffer)
{
	return rte_mbuf_to_priv(buffer);
}

static inline uint8_t *buffer_bytes(const struct rte_mbuf *buffer)
{
	return rte_pktmbuf_mtod(buffer, uint8_t *);
}

/* Makes the buffer's packet these bytes, which lie inside it. */
static inline void buffer_select(struct rte_mbuf *buffer, const uint8_t *start, unsigned len)
{
	buffer->data_off = start - (const uint8_t *)buffer->buf_addr;
	buffer->data_len = len;
	buffer->pkt_len = len;
}
