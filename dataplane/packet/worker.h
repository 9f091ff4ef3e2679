/* A packet thread's own state. Other threads read its counters and ring its bell, no more. */
#pragma once

#include <pthread.h>

#include "base/rate_limit.h"
#include "crypto/aead.h"
#include "packet/instance.h"
#include "packet/meters.h"
#include "packet/punt_queues.h"

struct worker {
	struct doorbell bell;
	unsigned index, core;
	unsigned stages;  /* a bit for each that it runs */
	bool shares_core; /* with another packet thread */
	pthread_t thread;
	_Atomic pid_t thread_id;
	struct instance *instance;
	const struct aead_backend *aead;
	void *cipher_engine; /* the protocols' working state, if it runs the crypto stage */
	bool has_punted;     /* so the control thread's bell is rung once a round */
	counter_t rounds;    /* stands still only if the thread does */
	struct meters meters;
	struct counters counters;
	struct punt_limits {
		struct bucket of_zone[ZONES];
		struct {
			struct bucket most, assured;
		} of_port[PORT_IDS + 1]; /* all tunnels share the last */
	} limits[PUNT_KINDS];
};

static inline bool runs_stage(const struct worker *worker, enum stage stage)
{
	return worker->stages & 1U << stage;
}
