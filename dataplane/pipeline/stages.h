/* The four stages. A batch passes through them in this order, on one thread or on several. */
#pragma once

#include "packet/worker.h"

/* Returns false, leaving the batch unused, if there is nothing to do. */
bool rx_stage(struct worker *worker, struct batch *batch, instant_t now);
void classify_stage(struct worker *worker, struct batch *batch);
void crypto_stage(struct worker *worker, struct batch *batch);
void tx_stage(struct worker *worker, struct batch *batch);

/*
 * The other half of rx: drops data from the devices that bring more than the pipeline instance can
 * carry, and returns how many frames it looked at. `is_waiting` says that the thread has nothing
 * else to do.
 */
unsigned shed_load(struct worker *worker, instant_t now, bool is_waiting);

struct intake_result {
	uint16_t received, kept; /* the others have been dropped */
	bool is_mixed;
};

/* For rx alone: takes frames from the pipeline instance's queue on a device, counts them, and gives
 * each its port. */
struct intake_result receive_frames(struct worker *worker, const struct trunk *trunk,
				    struct rte_mbuf **frames, unsigned room);

/* Until this is set, by the first commit, rx drops whatever the ports receive. */
extern _Atomic bool is_configured;
