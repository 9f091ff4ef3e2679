#include "turns.h"

#include <err.h>
#include <pthread.h>
#include <rte_cycles.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

enum { RIG_PRIORITY = 2, STAND_IN_PRIORITY = 1, TRIAL_TURNS = 33 };

static const double TRIAL_TURN = 300e-6;

struct stand_in {
	atomic_bool stop;
	_Atomic uint64_t cycles; /* for which it has run */
};

void turns_begin(void)
{
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO,
				  &(struct sched_param){ RIG_PRIORITY }))
		errx(2, "--same-core needs real-time scheduling");
}

void sleep_for(double seconds)
{
	long long ns = seconds * 1e9;
	struct timespec t = { .tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000 };

	nanosleep(&t, NULL);
}

/* Plays the gateway: adds up its time on the core, leaving out every gap of a microsecond. */
static void *stand_in(void *arg)
{
	struct stand_in *s = arg;
	uint64_t gap = rte_get_tsc_hz() / 1000000, total = 0;

	/* Born with the rig's priority and core. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO,
			      &(struct sched_param){ STAND_IN_PRIORITY });
	for (uint64_t last = rte_rdtsc(), t; !s->stop; last = t) {
		t = rte_rdtsc();
		if (t - last < gap)
			total += t - last;
		atomic_store_explicit(&s->cycles, total, memory_order_relaxed);
	}
	return NULL;
}

static int compare_cycles(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

double turn_overhead(void)
{
	struct stand_in s = { 0 };
	int64_t lost[TRIAL_TURNS];
	pthread_t thread;

	if (pthread_create(&thread, NULL, stand_in, &s))
		errx(2, "cannot start a thread");
	for (unsigned i = 0; i < TRIAL_TURNS; i++) {
		uint64_t ran = s.cycles, start = rte_rdtsc();

		sleep_for(TRIAL_TURN);
		lost[i] = (rte_rdtsc() - start) - (s.cycles - ran);
	}
	s.stop = true;
	pthread_join(thread, NULL);

	/* The lower quartile: too small a correction is better than one that flatters. */
	qsort(lost, TRIAL_TURNS, sizeof *lost, compare_cycles);

	size_t lower_quartile = TRIAL_TURNS / 4;

	return (double)lost[lower_quartile] / (double)rte_get_tsc_hz();
}
