#include "base/reclaim.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/rcu.h"

struct retired {
	struct retired *next;
	void *object;
	void (*destroy)(void *object);
};

static struct {
	const counter_t *received, *sent;
	uint64_t awaited;
} instances[RCU_MAX_READERS];
static unsigned instance_count;

/* `waiting` goes through the phases together, while `fresh` collects the next lot. */
static struct retired *fresh, *waiting;
static enum { IDLE, AWAITING_READERS, AWAITING_BATCHES } phase;
static uint64_t grace_period;

void retire(void *object, void (*destroy)(void *object))
{
	struct retired *entry = allocate(sizeof *entry);

	*entry = (struct retired){ fresh, object, destroy };
	fresh = entry;
}

void reclaim_watch_batches(const counter_t *received, const counter_t *sent)
{
	instances[instance_count].received = received;
	instances[instance_count++].sent = sent;
}

void reclaim_forget_batches(void)
{
	instance_count = 0;
}

static bool batches_have_left(void)
{
	for (unsigned i = 0; i < instance_count; i++)
		if (acquire(instances[i].sent) < instances[i].awaited)
			return false;
	return true;
}

bool reclaim(void)
{
	if (phase == IDLE && fresh) {
		waiting = fresh;
		fresh = NULL;
		grace_period = rcu_start_grace_period();
		phase = AWAITING_READERS;
	}
	if (phase == AWAITING_READERS && rcu_grace_period_over(grace_period)) {
		for (unsigned i = 0; i < instance_count; i++)
			instances[i].awaited = acquire(instances[i].received);
		phase = AWAITING_BATCHES;
	}
	if (phase == AWAITING_BATCHES && batches_have_left()) {
		while (waiting) {
			struct retired *entry = waiting;

			waiting = entry->next;
			entry->destroy(entry->object);
			free(entry);
		}
		phase = IDLE;
	}
	return fresh || waiting;
}
