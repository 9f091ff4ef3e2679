#include "pipeline/threads.h"

#include <rte_lcore.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rcu.h"
#include "base/reclaim.h"
#include "pipeline/conveyor.h"
#include "pipeline/idle.h"
#include "pipeline/protocols.h"
#include "pipeline/stages.h"

enum { BUFFERS_CACHED_PER_THREAD = 512 };

struct worker *workers[MAX_WORKERS];
unsigned worker_count;

static _Atomic bool stopping;
static bool sleeps_when_idle;

bool run_all_stages(struct worker *worker, struct batch *batch)
{
	struct meters *meters = &worker->meters;
	instant_t now = clock_now();

	if (!rx_stage(worker, batch, now))
		return false;
	meter_work(meters, STAGE_RX, batch->taken);
	classify_stage(worker, batch);
	meter_work(meters, STAGE_CLASSIFY, batch->frame_count);
	crypto_stage(worker, batch);
	meter_work(meters, STAGE_CRYPTO, batch->packet_count);
	tx_stage(worker, batch);
	meter_work(meters, STAGE_TX, batch->packet_count);
	meter_latency(meters, batch->received_at, batch->packet_count);
	if (batch->taken >= BURST)
		meter_work(meters, STAGE_RX, shed_load(worker, now, false));
	return batch->taken;
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct meters *meters = &worker->meters;
	struct batch *batch = worker->instance->conveyor ? NULL : allocate_aligned(sizeof *batch);
	uint64_t last_worked = meters->mark = rte_rdtsc();

	poke(&worker->thread_id, gettid());
	rte_thread_register(); /* for a cache of buffers */
	rcu_register(worker->index);
	rcu_online(worker->index);
	while (!peek(&stopping)) {
		uint64_t start = meters->mark;
		bool had_packets = batch ? run_all_stages(worker, batch) : conveyor_round(worker);

		if (worker->has_punted) {
			worker->has_punted = false;
			doorbell_ring(&punt_queues.bell);
		}
		rcu_quiescent(worker->index);
		count(&worker->rounds, 1);
		if (had_packets) {
			last_worked = meters->mark;
			continue;
		}
		idle(worker, start - last_worked, sleeps_when_idle);
		meters->mark = rte_rdtsc();
		if (any_is_stalled(meters))
			count(&meters->stalled, meters->mark - start);
	}
	rcu_offline(worker->index);
	free(batch);
	return NULL;
}

/* How many of a pipeline instance's threads run one of these stages. */
static unsigned seats_for(const struct placement *placement, unsigned instance, unsigned stages)
{
	unsigned seats = 0;

	for (unsigned i = 0; i < placement->worker_count; i++)
		seats += placement->seats[i].instance == instance &&
			 placement->seats[i].stages & stages;
	return seats;
}

/* 0 if the pipeline instance is one thread's, and needs no conveyor. */
static unsigned conveyor_threads(const struct placement *placement, unsigned instance)
{
	bool is_spread = seats_for(placement, instance, ALL_STAGES) > 1;

	return is_spread ? seats_for(placement, instance, 1U << STAGE_CRYPTO) : 0;
}

bool placement_is_sound(const struct placement *placement, struct error *error)
{
	for (unsigned i = 0; i < placement->worker_count; i++)
		if (!placement->seats[i].stages)
			return fail(error, "Give every thread a stage.");
	for (unsigned instance = 0; instance < placement->instance_count; instance++) {
		for (enum stage stage = 0; stage < STAGES; stage++) {
			unsigned seats = seats_for(placement, instance, 1U << stage);

			if (!seats || (seats > 1 && stage != STAGE_CRYPTO))
				return fail(error,
					    "Pipeline instance %u has %u threads for its %s stage.",
					    instance, seats, stage_names[stage]);
		}
	}
	return true;
}

unsigned placement_buffers(const struct placement *placement)
{
	unsigned buffers = (placement->worker_count + 1) * BUFFERS_CACHED_PER_THREAD +
			   (PUNT_KINDS - 1) * PUNT_QUEUE_SIZE + HANDSHAKE_QUEUE_SIZE;

	for (unsigned instance = 0; instance < placement->instance_count; instance++) {
		unsigned threads = conveyor_threads(placement, instance);

		/* Twice a burst, so that every packet under way may be in two fragments. */
		buffers += INSTANCE_BUFFERS + BATCH_ROOM +
			   (threads ? conveyor_batches(threads) * 2 * BURST : 0);
	}
	return buffers;
}

static bool start_thread(struct worker *worker, struct error *error)
{
	pthread_attr_t attributes;
	cpu_set_t core;
	char name[16];

	CPU_ZERO(&core);
	CPU_SET(worker->core, &core);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof core, &core);

	int failure = pthread_create(&worker->thread, &attributes, run, worker);

	pthread_attr_destroy(&attributes);
	if (failure)
		return fail(error, "Cannot run on core %u (%s); choose another in dataplane.cores.",
			    worker->core, strerror(failure));
	snprintf(name, sizeof name, "packets-%u", worker->index % MAX_WORKERS);
	pthread_setname_np(worker->thread, name);
	return true;
}

static struct worker *seat_worker(const struct placement *placement, unsigned index)
{
	const struct seat *seat = &placement->seats[index];
	struct worker *worker = allocate_aligned(sizeof *worker);

	doorbell_init(&worker->bell);
	worker->index = index;
	worker->core = seat->core;
	worker->stages = seat->stages;
	worker->instance = instances[seat->instance];
	worker->meters.started_at = rte_rdtsc();
	for (unsigned i = 0; i < placement->worker_count; i++)
		worker->shares_core |= i != index && placement->seats[i].core == seat->core;
	if (runs_stage(worker, STAGE_RX))
		worker->instance->rx_bell = &worker->bell;
	if (worker->instance->conveyor)
		conveyor_add_thread(worker->instance->conveyor, worker);
	return worker;
}

bool threads_start(const struct placement *placement, const struct aead_backend *aead,
		   bool may_sleep, struct error *error)
{
	sleeps_when_idle = may_sleep;
	for (; instance_count < placement->instance_count; instance_count++) {
		unsigned threads = conveyor_threads(placement, instance_count);

		instances[instance_count] =
			instance_create(instance_count, placement->instance_count);
		instances[instance_count]->conveyor = threads ? conveyor_create(threads) : NULL;
	}
	for (unsigned i = 0; i < placement->worker_count; i++) {
		workers[i] = seat_worker(placement, i);
		workers[i]->aead = aead;
		if (runs_stage(workers[i], STAGE_CRYPTO))
			protocols_equip(workers[i]);
	}
	for (; worker_count < placement->worker_count; worker_count++)
		if (!start_thread(workers[worker_count], error))
			return false;
	return true;
}

static bool nap_unless_past(instant_t deadline)
{
	if (clock_now() >= deadline)
		return false;
	usleep(100);
	return true;
}

void threads_await_injected(instant_t deadline)
{
	const struct conveyor *conveyor = instances[0]->conveyor;

	while (!rte_ring_empty(instances[0]->from_control) && nap_unless_past(deadline))
		;

	/* The round that took the last of it sends it, or else puts it on the conveyor. */
	uint64_t round = rcu_start_grace_period();

	while (!rcu_grace_period_over(round) && nap_unless_past(deadline))
		;
	if (!conveyor)
		return;

	uint64_t begun = acquire(&conveyor->positions[STAGE_RX].next);

	while (acquire(&conveyor->positions[STAGE_TX].next) < begun && nap_unless_past(deadline))
		;
}

void threads_stop(void)
{
	poke(&stopping, true);
	for (unsigned i = 0; i < worker_count; i++)
		doorbell_ring(&workers[i]->bell);
	for (unsigned i = 0; i < worker_count; i++) {
		pthread_join(workers[i]->thread, NULL);
		protocols_unequip(workers[i]);
	}
	reclaim_forget_batches();
}
