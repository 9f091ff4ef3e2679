#include "tools/bench/distance.h"

#include <err.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/atomics.h"
#include "tools/bench/stopwatch.h"

enum { RALLIES = 9, RETURNS = 200 };

/* One thread makes the ball odd, and the other makes it even. */
struct court {
	alignas(128) counter_t ball;
	alignas(128) unsigned core;
	double ns[RALLIES];
};

static void *return_balls(void *argument)
{
	struct court *court = argument;

	stay_on_core(court->core);
	for (uint64_t ball = 1; ball < 2 * RALLIES * RETURNS; ball += 2) {
		while (acquire(&court->ball) != ball)
			;
		publish(&court->ball, ball + 1);
	}
	return NULL;
}

static void serve_balls(struct court *court)
{
	uint64_t ball = 0;

	for (unsigned rally = 0; rally < RALLIES; rally++) {
		double start = now_ns();

		for (unsigned i = 0; i < RETURNS; i++, ball += 2) {
			publish(&court->ball, ball + 1);
			while (acquire(&court->ball) != ball + 2)
				;
		}
		court->ns[rally] = (now_ns() - start) / (2 * RETURNS);
	}
}

double line_delay_ns(unsigned one, unsigned other)
{
	struct court court = { .core = other };
	pthread_t partner;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof allowed, &allowed);
	if (pthread_create(&partner, NULL, return_balls, &court))
		errx(EXIT_FAILURE, "cannot start a thread");
	stay_on_core(one);
	serve_balls(&court);
	pthread_join(partner, NULL);
	sched_setaffinity(0, sizeof allowed, &allowed);
	return median(court.ns, RALLIES);
}
