/*
 * Carries a pipeline instance's batches between stages that are on different threads.
 *
 *        rx  --->  classify  --->  crypto, any number  --->  tx
 *   position[0]   position[1]         position[2]         position[3]
 *
 * Batches lie in one ring, numbered as rx made them, and never move. Each stage has a position:
 * the number of the next batch that it will take. The queue before a stage is the batches between
 * its position and the previous stage's, and a stage stalls while the queue after it is full.
 * Crypto threads claim batches by advancing their common position, and mark them done in any
 * order; tx waits for each in turn, which is all that keeps packets in order.
 *
 * It is made before the threads start, and lives as long as the process.
 */
#pragma once

#include <stdalign.h>

#include "packet/worker.h"

struct conveyor {
	unsigned room[STAGES]; /* of the queue before a stage; tx's includes batches in crypto */
	unsigned slot_mask;
	struct batch *slots;
	struct worker *threads[STAGES]; /* of the serial stages */
	struct worker **crypto_threads;
	unsigned crypto_thread_count;

	struct {
		alignas(RTE_CACHE_LINE_SIZE) counter_t next;
		alignas(RTE_CACHE_LINE_SIZE) peak_t peak; /* of the queue before the stage */
	} positions[STAGES];
	alignas(RTE_CACHE_LINE_SIZE) _Atomic unsigned sleepers; /* crypto threads */
};

unsigned conveyor_batches(unsigned crypto_thread_count); /* the most that it can carry */

struct conveyor *conveyor_create(unsigned crypto_thread_count);
void conveyor_add_thread(struct conveyor *conveyor, struct worker *worker);

/* Gives each of the thread's stages a turn. Returns whether any had packets. */
bool conveyor_round(struct worker *worker);

/* Whether a stage of the thread that is not stalled has a batch waiting. */
bool conveyor_has_batch_for(const struct worker *worker);

/* For any thread: the batches in the queue before a stage. */
unsigned conveyor_fill(const struct conveyor *conveyor, enum stage stage);
