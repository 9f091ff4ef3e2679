/*
 * Where a packet thread's time goes, in TSC cycles. The thread writes them once a batch and
 * stage; any other may read them. Time that is neither busy nor stalled is idle.
 */
#pragma once

#include <rte_cycles.h>

#include "base/atomics.h"
#include "packet/slow_stage.h"

enum stage { STAGE_RX, STAGE_CLASSIFY, STAGE_CRYPTO, STAGE_TX, STAGES };

static const char *const stage_names[STAGES] = { "rx", "classify", "crypto", "tx" };

/* Four to each doubling, from a microsecond to a second; the last has no end. */
enum { LATENCY_BUCKETS = 77 };

struct stage_meter {
	counter_t busy;		   /* on packets */
	counter_t driver;	   /* the part of `busy` that was spent in a port's driver */
	counter_t stalled, stalls; /* the queue after the stage was full: how long, and how often */
	counter_t waited;	   /* by its batches, in the queue before it */
	counter_t packets, batches;
	uint64_t stalled_since; /* 0 unless it is stalled now */
};

struct meters {
	uint64_t started_at;
	uint64_t mark;	   /* time up to here is accounted for */
	counter_t stalled; /* the whole thread: a stage was stalled, and no other had work */
	struct stage_meter stages[STAGES];

	/* Packets by the time that their batch took from rx to the end of tx. */
	counter_t latency[LATENCY_BUCKETS], latency_us;
};

/* The microseconds below which a bucket's packets took. */
static inline uint64_t latency_bound(unsigned bucket)
{
	return bucket < 4 ? bucket + 1 : (5UL + bucket % 4) << (bucket / 4 - 1);
}

static inline unsigned latency_bucket(uint64_t microseconds)
{
	if (microseconds < 4)
		return microseconds;

	unsigned doublings = 61 - __builtin_clzll(microseconds);

	return RTE_MIN(4 * doublings + (unsigned)(microseconds >> doublings), LATENCY_BUCKETS - 1U);
}

/* Two cores' counters can differ by a few cycles. */
static inline uint64_t cycles_between(uint64_t earlier, uint64_t later)
{
	return later > earlier ? later - earlier : 0;
}

static inline uint64_t microseconds_of(uint64_t cycles)
{
	return cycles / (rte_get_tsc_hz() / US_PER_S);
}

/* Charges the time since the mark to a stage, unless it had no packets. */
static inline void meter_work(struct meters *meters, enum stage stage, unsigned packets)
{
	if (packets)
		slow_stage_burn(stage);

	struct stage_meter *meter = &meters->stages[stage];
	uint64_t now = rte_rdtsc(), spent = now - meters->mark;

	meters->mark = now;
	if (!packets)
		return;
	count(&meter->busy, spent);
	count(&meter->packets, packets);
	count(&meter->batches, 1);
	if (meter->stalled_since)
		meter->stalled_since += spent;
}

/* Call it whenever a stage looks at the queue after it. Returns `is_full`. */
static inline bool meter_stall(struct meters *meters, enum stage stage, bool is_full)
{
	struct stage_meter *meter = &meters->stages[stage];

	if (meter->stalled_since)
		count(&meter->stalled, meters->mark - meter->stalled_since);
	else if (is_full)
		count(&meter->stalls, 1);
	meter->stalled_since = is_full ? meters->mark : 0;
	return is_full;
}

static inline bool is_stalled(const struct meters *meters, enum stage stage)
{
	return meters->stages[stage].stalled_since;
}

static inline bool any_is_stalled(const struct meters *meters)
{
	return is_stalled(meters, STAGE_RX) || is_stalled(meters, STAGE_CLASSIFY) ||
	       is_stalled(meters, STAGE_CRYPTO);
}

static inline void meter_latency(struct meters *meters, uint64_t received_at, unsigned packets)
{
	uint64_t taken_us = microseconds_of(cycles_between(received_at, meters->mark));

	count(&meters->latency[latency_bucket(taken_us)], packets);
	count(&meters->latency_us, taken_us * packets);
}
