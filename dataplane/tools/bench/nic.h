/*
 * A simulated NIC, with a traffic source and a sink, for the rig. Like a real one it has
 * a receive ring of 2,048 frames that overflows at its tail, and it costs the CPU little: a frame
 * to encrypt is given new headers over whatever its buffer held, and one to decrypt is copied from
 * a stock that was encrypted beforehand. The sink checks every frame's order, and some in full.
 * Each pipeline instance has a queue with a flow of its own, so several pipeline instances can only
 * encrypt.
 */
#pragma once

#include "tools/rig/rig.h"

struct load {
	unsigned port;	     /* that it comes in by: LAN to encrypt, WAN to decrypt */
	unsigned len;	     /* of the inner packet */
	unsigned peer_count; /* each packet is for the next, in a shuffled order */
	bool speaks_esp;     /* each peer is then an IPsec tunnel */
	bool uses_gcm;
	unsigned burst; /* the most frames that it hands over at once; 0 for no limit */
	bool checks_order_only;
	bool is_cold; /* whole frames are written to memory, past the caches, as by DMA */
};

struct nic_counts {
	/* Written by the thread of a pipeline instance's rx stage: TSC cycles. */
	alignas(RTE_CACHE_LINE_SIZE) counter_t copying;

	/* By that of its tx stage. */
	alignas(RTE_CACHE_LINE_SIZE) counter_t delivered;
	counter_t faults;
	/* Frames by the time from their arrival in the ring, in the buckets of meters.h. */
	counter_t latency[LATENCY_BUCKETS];
};

extern const struct device_ops nic_ops;
extern struct nic_counts nic_counts[MAX_INSTANCES];

void nic_prepare(struct load wanted); /* between rig_set_up() and rig_start() */

/* For any thread. Packets a second; at 0, the ring always has a burst and is never backed up. */
void nic_offer(double rate);
