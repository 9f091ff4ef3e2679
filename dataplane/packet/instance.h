/*
 * A pipeline instance is one set of the four stages, with a queue on each device. Each part of its
 * state belongs to one stage, so the stages can be on different threads.
 */
#pragma once

#include "base/doorbell.h"
#include "packet/batch.h"
#include "packet/hold.h"
#include "packet/reassembly.h"

enum { INJECT_QUEUE_SIZE = 2048, SECOND_PASS_QUEUE_SIZE = 1024, SOLICITED_SLOTS = 256 };
enum { HAND_OVER_QUEUE_SIZE = 1024, CHORE_INTERVAL_MS = 100 };

/* When Linux was last asked for a neighbour. */
struct solicited {
	uint32_t target;
	instant_t at;
};

/* What rx knows of one device's receive queue. */
struct intake {
	instant_t backed_up_since, last_backed_up; /* the first is 0 once the queue has drained */
	instant_t sampled_at;
	_Atomic uint32_t fill, room;
	peak_t peak;
	counter_t overloads; /* how often shedding has begun */
	bool is_overloaded;
	/* Frames that shedding let through. They lead the device's next batch. */
	unsigned spared_count;
	struct rte_mbuf *spared[BURST];
};

struct instance {
	unsigned index;
	bool has_siblings; /* other pipeline instances may meet the same peer */
	struct rte_ring *from_control, *second_pass;
	struct rte_ring *handed_over; /* by the others, for the tunnels that it alone encrypts */
	struct conveyor *conveyor;    /* NULL if one thread runs all stages */
	struct doorbell *rx_bell;
	_Atomic bool chores_wanted; /* anyone sets it, rx clears it */

	struct {
		counter_t batches; /* that it has begun */
		unsigned next_source;
		instant_t next_chores_at;
		uint64_t may_shed_at; /* in TSC cycles */
		peak_t from_control_peak, second_pass_peak, handed_over_peak;
		struct intake intakes[MAX_DEVICES];
	} rx __rte_cache_aligned;

	struct {
		counter_t batches; /* that it has finished */
		struct hold awaiting_key;
		struct reassembly reassembly;
	} classify __rte_cache_aligned;

	struct {
		counter_t batches;
		uint64_t first_batch_after_roaming;
		uint64_t neighbour_arrivals; /* when the hold was last gone through */
		struct solicited solicited[SOLICITED_SLOTS];
		struct hold awaiting_neighbour;
	} tx __rte_cache_aligned;
};

/* The most buffers that a pipeline instance keeps between batches. */
enum {
	INSTANCE_BUFFERS = INJECT_QUEUE_SIZE + SECOND_PASS_QUEUE_SIZE + HAND_OVER_QUEUE_SIZE +
			   2 * HOLD_ROOM + REASSEMBLY_BUFFERS + MAX_DEVICES * BURST
};

extern struct instance *instances[MAX_INSTANCES];
extern unsigned instance_count;

struct instance *instance_create(unsigned index, unsigned total);

/* For any thread: something that held packets wait for may have come. */
void instance_request_chores(struct instance *instance);
void release_held_packets(void); /* of every instance */
