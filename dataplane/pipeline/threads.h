/* Places the stages on packet threads, and runs them. For the control thread. */
#pragma once

#include "interfaces/port.h"
#include "packet/worker.h"

enum { MAX_WORKERS = 120, ALL_STAGES = (1 << STAGES) - 1 };

struct placement {
	unsigned instance_count, worker_count;
	struct seat {
		unsigned core, instance;
		unsigned stages; /* a bit for each */
	} seats[MAX_WORKERS];
};

extern struct worker *workers[MAX_WORKERS];
extern unsigned worker_count;

bool placement_is_sound(const struct placement *placement, struct error *error);
unsigned placement_buffers(const struct placement *placement); /* the most that it can hold */

bool threads_start(const struct placement *placement, const struct aead_backend *aead,
		   bool may_sleep, struct error *error);
void threads_stop(void);

/* Waits for what has been injected to pass tx, but not beyond the deadline. */
void threads_await_injected(instant_t deadline);

/* A round of the only thread of its pipeline instance. Returns whether there were packets. */
bool run_all_stages(struct worker *worker, struct batch *batch);
