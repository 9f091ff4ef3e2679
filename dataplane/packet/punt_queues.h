/*
 * From the packet threads to the control thread. Each kind of punted packet has a queue of its own,
 * so that a flood of one kind cannot crowd out another. A buffer in a queue belongs to the reader.
 */
#pragma once

#include <rte_ring.h>

#include "base/atomics.h"
#include "base/doorbell.h"
#include "net/address.h"

enum punt {
	PUNT_HANDSHAKE, /* an IP packet, for the tunnel in its metadata */
	PUNT_RESPONSE,	/* likewise: the first response to one of our initiations */
	PUNT_DISCOVERY, /* an ARP or ND frame, for the TAP or TUN interface in its metadata */
	PUNT_FOR_LINUX, /* any other frame, or a tunnel's IP packet, likewise */
	PUNT_REJECTED,	/* a dropped IP packet whose sender is owed an ICMP error */
	PUNT_TOO_BIG,	/* likewise; apart, because path MTU discovery depends on it */
	PUNT_KINDS,
};

enum { PUNT_QUEUE_SIZE = 1024, REPORTED_IDS = 1 << 17 };
/* A packet thread that was held up in a flood passes on a port's whole receive queue at once. */
enum { HANDSHAKE_QUEUE_SIZE = 2 * PUNT_QUEUE_SIZE };

struct solicitation {
	struct address neighbour;
	uint8_t zero; /* a ring's elements are whole words */
	uint16_t port;
};

struct punt_queues {
	struct rte_ring *buffers[PUNT_KINDS];
	struct rte_ring *solicitations;
	struct rte_ring *peer_ids; /* of peers with events; has room for all */
	peak_t peaks[PUNT_KINDS];
	struct doorbell bell;
};

extern struct punt_queues punt_queues;

void punt_queues_init(void);
bool punt_queues_are_empty(void);

/* A ring for exactly `count` elements, outside DPDK's heap. It lives as long as the process. */
struct rte_ring *ring_create(unsigned count, unsigned element_size, unsigned flags);
