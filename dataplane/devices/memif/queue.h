/* One ring of a memif client. Frames are copied, and no descriptor is believed unchecked. */
#pragma once

#include <rte_mbuf.h>
#include <stdalign.h>
#include <stdbool.h>

#include "base/atomics.h"
#include "devices/memif/protocol.h"

enum { MEMIF_MAX_REGIONS = 256 };

/* One that the client has not announced has size 0. */
struct memif_region {
	uint8_t *start;
	size_t size;
};

/* One packet thread at a time uses it. */
struct memif_queue {
	alignas(RTE_CACHE_LINE_SIZE) struct memif_ring *ring;
	const struct memif_region *regions; /* MEMIF_MAX_REGIONS of them */
	int interrupt;			    /* an eventfd, which the sender writes */
	uint16_t slots;			    /* a power of two */
	bool is_unmasked;
};

/* The slots that are the server's: to read, or to fill. */
static inline unsigned memif_queue_ready(const struct memif_queue *queue)
{
	unsigned ready = (uint16_t)(acquire(&queue->ring->head) - peek(&queue->ring->tail));

	return RTE_MIN(ready, (unsigned)queue->slots);
}

/* Frames wait in the ring while the pool is empty. Any frame masks the interrupts again. */
unsigned memif_queue_receive(struct memif_queue *queue, struct rte_mempool *pool,
			     struct rte_mbuf **frames, unsigned room, counter_t *unusable);

/* Frees the frames that it sends. It stops at one that its slot cannot hold. */
unsigned memif_queue_transmit(struct memif_queue *queue, struct rte_mbuf **frames, unsigned count);

/* For a receive queue. After unmasking, a frame either is ready or will bring an interrupt. */
void memif_queue_mask(struct memif_queue *queue);
void memif_queue_unmask(struct memif_queue *queue);
