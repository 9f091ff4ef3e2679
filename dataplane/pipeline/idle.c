#include "pipeline/idle.h"

#include <poll.h>

#include "base/rcu.h"
#include "interfaces/trunk.h"
#include "pipeline/conveyor.h"

/*
 * Nothing announces a frame on a device without interrupts, or room in a full queue. Those are
 * polled between naps, which grow the longer nothing happens.
 */
enum { SPIN_US = 50, LONGEST_NAP_US = 1000, NAP_SHARE = 8 };

struct sleep {
	struct pollfd fds[1 + MAX_DEVICES];
	unsigned fd_count;
	bool is_nap;
};

static bool receives(const struct worker *worker)
{
	return runs_stage(worker, STAGE_RX) && !is_stalled(&worker->meters, STAGE_RX);
}

static bool has_work(const struct worker *worker)
{
	const struct instance *instance = worker->instance;

	if (instance->conveyor && conveyor_has_batch_for(worker))
		return true;
	return receives(worker) &&
	       (!rte_ring_empty(instance->from_control) || !rte_ring_empty(instance->second_pass) ||
		!rte_ring_empty(instance->handed_over) || peek(&instance->chores_wanted));
}

static void listen_to_devices(struct sleep *sleep, unsigned instance)
{
	for (unsigned i = 0; i < trunk_count; i++) {
		if (!trunk_feeds_instance(&trunks[i], instance))
			continue;

		int fd = trunks[i].device->ops->wakeup_fd(trunks[i].device, instance);

		if (fd >= 0)
			sleep->fds[sleep->fd_count++] = (struct pollfd){ fd, POLLIN, 0 };
		else
			sleep->is_nap = true;
	}
}

static void sleep_until_work(struct worker *worker, uint64_t quiet_us)
{
	struct sleep sleep = { { { worker->bell.fd, POLLIN, 0 } },
			       1,
			       any_is_stalled(&worker->meters) };
	struct conveyor *conveyor =
		runs_stage(worker, STAGE_CRYPTO) ? worker->instance->conveyor : NULL;

	if (receives(worker))
		listen_to_devices(&sleep, worker->instance->index);

	uint64_t sleep_us = sleep.is_nap ? RTE_MIN(quiet_us / NAP_SHARE, (uint64_t)LONGEST_NAP_US) :
					   CHORE_INTERVAL_MS * 1000UL;

	if (conveyor)
		atomic_fetch_add(&conveyor->sleepers, 1);
	doorbell_arm(&worker->bell);
	if (!has_work(worker)) {
		rcu_offline(worker->index);
		ppoll(sleep.fds, sleep.fd_count,
		      &(struct timespec){ .tv_nsec = (long)sleep_us * 1000 }, NULL);
		rcu_online(worker->index);
	}
	doorbell_disarm(&worker->bell);
	if (conveyor)
		atomic_fetch_sub(&conveyor->sleepers, 1);
	if (sleep.fds[0].revents)
		doorbell_silence(&worker->bell);
}

void idle(struct worker *worker, uint64_t quiet_cycles, bool may_sleep)
{
	uint64_t quiet_us = microseconds_of(quiet_cycles);

	if (may_sleep && quiet_us >= SPIN_US)
		sleep_until_work(worker, quiet_us);
	else if (worker->shares_core)
		sched_yield();
	else
		rte_pause();
}
