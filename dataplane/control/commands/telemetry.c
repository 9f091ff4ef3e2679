/* `telemetry`: the status, and where the packet threads' time goes. It takes no lock. */
#include "control/commands/commands.h"
#include "packet/inject.h"
#include "pipeline/conveyor.h"
#include "pipeline/threads.h"

struct queue {
	const char *name, *unit;
	uint64_t room, fill, peak, stalls;
};

static bool keeps_peaks; /* for the request in hand */

/* Work is charged when it ends, so the remainder can shrink. A counter must not. */
static uint64_t idle_cycles(uint64_t *last_told, uint64_t elapsed, uint64_t not_idle)
{
	*last_told = RTE_MAX(*last_told, cycles_between(not_idle, elapsed));
	return *last_told;
}

static void put_time(json_t *object, uint64_t busy, uint64_t stalled, uint64_t elapsed,
		     uint64_t *last_idle)
{
	put_number(object, "busy", busy);
	put_number(object, "stalled", stalled);
	put_number(object, "idle", idle_cycles(last_idle, elapsed, busy + stalled));
}

static json_t *describe_thread(const struct worker *worker, uint64_t now)
{
	static uint64_t last_idle[MAX_WORKERS][STAGES + 1];
	const struct meters *meters = &worker->meters;
	uint64_t elapsed = cycles_between(meters->started_at, now), all_busy = 0;
	json_t *thread =
		json_pack("{s:i,s:i}", "core", worker->core, "lane", worker->instance->index);
	json_t *stages = put_object(thread, "stages");

	for (enum stage stage = 0; stage < STAGES; stage++) {
		if (!runs_stage(worker, stage))
			continue;

		const struct stage_meter *meter = &meters->stages[stage];
		json_t *entry = put_object(stages, stage_names[stage]);
		uint64_t busy = peek(&meter->busy);

		put_time(entry, busy, peek(&meter->stalled), elapsed,
			 &last_idle[worker->index][stage]);
		put_number(entry, "driver", peek(&meter->driver));
		put_number(entry, "waited", peek(&meter->waited));
		put_number(entry, "packets", peek(&meter->packets));
		put_number(entry, "batches", peek(&meter->batches));
		all_busy += busy;
	}
	put_time(thread, all_busy, peek(&meters->stalled), elapsed,
		 &last_idle[worker->index][STAGES]);
	return thread;
}

/* A queue of which each pipeline instance has one is told as their sum. */
static void add_part(struct queue *queue, unsigned room, unsigned fill, peak_t *peak)
{
	queue->room += room;
	queue->fill += fill;
	queue->peak += RTE_MAX(keeps_peaks ? peek(peak) : atomic_exchange(peak, 0), fill);
}

static void add_ring(struct queue *queue, const struct rte_ring *ring, peak_t *peak)
{
	add_part(queue, rte_ring_get_capacity(ring), rte_ring_count(ring), peak);
}

static void add_hold(struct queue *queue, struct hold *hold)
{
	add_part(queue, HOLD_ROOM, peek(&hold->count), &hold->peak);
}

static void put_queue(json_t *list, struct queue queue)
{
	json_t *entry = json_pack("{s:s,s:s}", "name", queue.name, "unit", queue.unit);

	put_number(entry, "room", queue.room);
	put_number(entry, "fill", queue.fill);
	put_number(entry, "peak", queue.peak);
	put_number(entry, "stalls", queue.stalls);
	json_array_append_new(list, entry);
}

static void put_stage_queues(json_t *list)
{
	for (enum stage stage = STAGE_CLASSIFY; stage < STAGES; stage++) {
		struct queue queue = { .name = stage_names[stage], .unit = "batches" };

		for (unsigned i = 0; i < instance_count; i++) {
			struct conveyor *conveyor = instances[i]->conveyor;

			if (conveyor)
				add_part(&queue, conveyor->room[stage],
					 conveyor_fill(conveyor, stage),
					 &conveyor->positions[stage].peak);
		}
		for (unsigned i = 0; i < worker_count; i++)
			queue.stalls += peek(&workers[i]->meters.stages[stage - 1].stalls);
		if (queue.room)
			put_queue(list, queue);
	}
}

static void put_device_queues(json_t *list)
{
	for (unsigned index = 0; index < trunk_count; index++) {
		char name[sizeof "device:" + DEVICE_NAME_SIZE];
		struct queue queue = { .name = name, .unit = "packets" };

		snprintf(name, sizeof name, "device:%.*s", DEVICE_NAME_SIZE, trunks[index].name);
		for (unsigned i = 0; i < instance_count; i++) {
			struct intake *intake = &instances[i]->rx.intakes[index];

			add_part(&queue, peek(&intake->room), peek(&intake->fill), &intake->peak);
			queue.stalls += peek(&intake->overloads);
		}
		queue.peak = RTE_MIN(queue.peak, queue.room);
		put_queue(list, queue);
	}
}

/* A full one drops the packet instead of stalling its sender, so those drops are its stalls. */
static struct queue lossy_queue(const char *name, enum drop when_full)
{
	return (struct queue){ name, "packets",
			       .stalls = status_total(&control_counters.drops[when_full]) };
}

static void put_side_queues(json_t *list)
{
	struct queue control = lossy_queue("control", DROP_CONTROL_QUEUE_FULL);
	struct queue second_pass = lossy_queue("second_pass", DROP_SECOND_PASS_FULL);
	struct queue hand_over = lossy_queue("hand_over", DROP_LANE_FULL);
	struct queue key = lossy_queue("awaiting_key", DROP_PEER_QUEUE_FULL);
	struct queue neighbour = lossy_queue("awaiting_neighbour", DROP_NEIGHBOUR_QUEUE_FULL);
	struct queue handshake = lossy_queue("handshake", DROP_HANDSHAKE_QUEUE_FULL);
	struct queue tuntap = lossy_queue("twin", DROP_TWIN_RATE_LIMITED);

	add_ring(&control, instances[0]->from_control, &instances[0]->rx.from_control_peak);
	for (unsigned i = 0; i < instance_count; i++) {
		add_ring(&second_pass, instances[i]->second_pass,
			 &instances[i]->rx.second_pass_peak);
		add_ring(&hand_over, instances[i]->handed_over, &instances[i]->rx.handed_over_peak);
		add_hold(&key, &instances[i]->classify.awaiting_key);
		add_hold(&neighbour, &instances[i]->tx.awaiting_neighbour);
	}
	add_ring(&handshake, punt_queues.buffers[PUNT_HANDSHAKE],
		 &punt_queues.peaks[PUNT_HANDSHAKE]);
	add_ring(&handshake, punt_queues.buffers[PUNT_RESPONSE], &punt_queues.peaks[PUNT_RESPONSE]);
	add_ring(&tuntap, punt_queues.buffers[PUNT_DISCOVERY], &punt_queues.peaks[PUNT_DISCOVERY]);
	add_ring(&tuntap, punt_queues.buffers[PUNT_FOR_LINUX], &punt_queues.peaks[PUNT_FOR_LINUX]);

	const struct queue all[] = { control, second_pass, key, neighbour, handshake, tuntap };

	for (size_t i = 0; i < RTE_DIM(all); i++)
		put_queue(list, all[i]);
	if (instance_count > 1)
		put_queue(list, hand_over);
}

static void put_latency(json_t *latency)
{
	json_t *bounds = put_list(latency, "below_us"), *counts = put_list(latency, "packets");
	uint64_t total_us = 0;

	for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
		uint64_t packets = 0;

		for (unsigned i = 0; i < worker_count; i++)
			packets += peek(&workers[i]->meters.latency[bucket]);
		json_array_append_new(counts, json_integer((json_int_t)packets));
		if (bucket + 1 < LATENCY_BUCKETS)
			json_array_append_new(bounds,
					      json_integer((json_int_t)latency_bound(bucket)));
	}
	for (unsigned i = 0; i < worker_count; i++)
		total_us += peek(&workers[i]->meters.latency_us);
	put_number(latency, "total_us", total_us);
}

bool command_telemetry(struct call *call)
{
	json_t *reply = call->reply, *threads = put_list(reply, "threads");
	json_t *queues = put_list(reply, "queues");
	uint64_t now = rte_rdtsc();

	keeps_peaks = json_is_true(json_object_get(call->request, "keep_peaks"));
	put_number(reply, "cycles", now);
	put_number(reply, "cycles_per_second", rte_get_tsc_hz());
	for (unsigned i = 0; i < worker_count; i++)
		json_array_append_new(threads, describe_thread(workers[i], now));
	put_device_queues(queues);
	put_stage_queues(queues);
	put_side_queues(queues);
	put_latency(put_object(reply, "latency"));
	return command_status(call);
}
