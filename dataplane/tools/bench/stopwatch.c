#include "tools/bench/stopwatch.h"

#include <err.h>
#include <sched.h>
#include <sodium.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/rig/traffic.h"

enum { WARM_UP_CALLS = 4 };

double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t value_count)
{
	qsort(values, value_count, sizeof *values, compare_doubles);
	return values[value_count / 2];
}

void stay_on_cores(unsigned one, unsigned other)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(one, &cores);
	CPU_SET(other, &cores);
	if (sched_setaffinity(0, sizeof cores, &cores))
		err(EXIT_FAILURE, "cannot run on core %u", one);
}

static void seal_with_sodium(unsigned len, unsigned calls)
{
	static alignas(64) uint8_t text[RIG_FRAME_ROOM + crypto_aead_chacha20poly1305_IETF_ABYTES];
	const uint8_t key[crypto_aead_chacha20poly1305_IETF_KEYBYTES] = { 1 };
	uint8_t nonce[crypto_aead_chacha20poly1305_IETF_NPUBBYTES] = { 0 };

	for (uint64_t counter = 0; counter < calls; counter++) {
		memcpy(nonce + sizeof nonce - sizeof counter, &counter, sizeof counter);
		crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, len, NULL, 0, NULL,
							  nonce, key);
	}
}

double sodium_ns(unsigned len, unsigned calls)
{
	seal_with_sodium(len, WARM_UP_CALLS);

	double start = now_ns();

	seal_with_sodium(len, calls);
	return (now_ns() - start) / calls;
}
