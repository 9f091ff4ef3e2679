#include "packet/instance.h"

#include "base/memory.h"
#include "base/reclaim.h"
#include "packet/punt_queues.h"

enum { HELD_PER_PEER = 128, HELD_PER_NEIGHBOUR = 512 };

struct instance *instances[MAX_INSTANCES];
unsigned instance_count;

struct instance *instance_create(unsigned index, unsigned total)
{
	const unsigned one_to_one = RING_F_SP_ENQ | RING_F_SC_DEQ;
	struct instance *instance = allocate_aligned(sizeof *instance);

	instance->index = index;
	instance->has_siblings = total > 1;
	instance->from_control = ring_create(INJECT_QUEUE_SIZE, sizeof(void *), one_to_one);
	instance->second_pass = ring_create(SECOND_PASS_QUEUE_SIZE, sizeof(void *), one_to_one);
	instance->handed_over = ring_create(HAND_OVER_QUEUE_SIZE, sizeof(void *),
					    RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);
	instance->classify.awaiting_key.limit_per_target = HELD_PER_PEER;
	instance->classify.awaiting_key.when_full = DROP_PEER_QUEUE_FULL;
	instance->tx.awaiting_neighbour.limit_per_target = HELD_PER_NEIGHBOUR;
	instance->tx.awaiting_neighbour.when_full = DROP_NEIGHBOUR_QUEUE_FULL;
	reclaim_watch_batches(&instance->rx.batches, &instance->tx.batches);
	return instance;
}

void instance_request_chores(struct instance *instance)
{
	publish(&instance->chores_wanted, true);
	doorbell_ring(instance->rx_bell);
}

void release_held_packets(void)
{
	for (unsigned i = 0; i < instance_count; i++)
		instance_request_chores(instances[i]);
}
