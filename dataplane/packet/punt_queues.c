#include "packet/punt_queues.h"

#include "base/memory.h"

struct punt_queues punt_queues;

struct rte_ring *ring_create(unsigned count, unsigned element_size, unsigned flags)
{
	unsigned slots = rte_align32pow2(count + 1);
	struct rte_ring *ring = allocate_aligned(rte_ring_get_memsize_elem(element_size, slots));

	rte_ring_init(ring, "", count, flags | RING_F_EXACT_SZ);
	if (flags & RING_F_MP_RTS_ENQ)
		rte_ring_set_prod_htd_max(ring, count);
	return ring;
}

void punt_queues_init(void)
{
	/* Relaxed tails: a sender that loses its core midway does not make the others spin. */
	const unsigned flags = RING_F_MP_RTS_ENQ | RING_F_SC_DEQ;

	for (enum punt kind = 0; kind < PUNT_KINDS; kind++)
		punt_queues.buffers[kind] =
			ring_create(kind == PUNT_HANDSHAKE ? HANDSHAKE_QUEUE_SIZE : PUNT_QUEUE_SIZE,
				    sizeof(void *), flags);
	punt_queues.solicitations =
		ring_create(PUNT_QUEUE_SIZE, sizeof(struct solicitation), flags);
	punt_queues.peer_ids = ring_create(REPORTED_IDS - 1, sizeof(uint32_t), flags);
	doorbell_init(&punt_queues.bell);
}

bool punt_queues_are_empty(void)
{
	for (enum punt kind = 0; kind < PUNT_KINDS; kind++)
		if (!rte_ring_empty(punt_queues.buffers[kind]))
			return false;
	return rte_ring_empty(punt_queues.solicitations) && rte_ring_empty(punt_queues.peer_ids);
}
