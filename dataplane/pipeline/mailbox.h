/*
 * From the packet threads to the control thread. Each kind of mail has a queue of its own, so
 * that a flood of one kind cannot crowd out another. A buffer in a queue belongs to the reader.
 */
#pragma once

#include <rte_ring.h>

#include "base/doorbell.h"
#include "routing/address.h"

enum mail {
	MAIL_HANDSHAKE, /* an IP packet, for the tunnel in its note */
	MAIL_RESPONSE,	/* likewise: the first response to one of our initiations */
	MAIL_DISCOVERY, /* an ARP or ND frame, for the twin in its note */
	MAIL_FOR_LINUX, /* any other frame, or a tunnel's IP packet, likewise */
	MAIL_REJECTED,	/* a dropped IP packet whose sender is owed an ICMP error */
	MAIL_TOO_BIG,	/* likewise; apart, because path MTU discovery depends on it */
	MAIL_KINDS,
};

enum { MAIL_QUEUE_SIZE = 1024 };

struct solicitation {
	struct address neighbour;
	uint8_t port;
	uint8_t zero[2]; /* a ring's elements are whole words */
};

struct mailbox {
	struct rte_ring *buffers[MAIL_KINDS];
	struct rte_ring *solicitations;
	struct rte_ring *peer_ids; /* of peers with events; has room for all */
	peak_t peaks[MAIL_KINDS];
	struct doorbell bell;
};

extern struct mailbox mailbox;

void mailbox_init(void);
bool mailbox_is_empty(void);

/* A ring for exactly `count` elements, outside DPDK's heap. It lives as long as the process. */
struct rte_ring *ring_create(unsigned count, unsigned element_size, unsigned flags);
