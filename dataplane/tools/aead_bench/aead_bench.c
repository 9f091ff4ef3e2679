/*
 * Nanoseconds a packet for each back end, beside libsodium and intel-ipsec-mb. They take turns
 * in short rounds, so that a noisy machine treats them alike, and each figure is a median.
 */
#include <cpuid.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "crypto/backends.h"
#include "tools/aead_bench/ipsec_mb.h"

enum {
	BATCH = 64,
	/* As in a pool of mbufs, with the text behind Ethernet, IPv4, UDP and WireGuard headers. */
	BUFFER = 2368,
	HEADERS = 58,
	/* Three batches hold a whole number of IMIX's twelve packets. */
	ROUND_PACKETS = 3 * BATCH,
	ROUNDS = 301,
	IMIX = 0,
	MOST_CONTENDERS = 5,
};

static const struct workload {
	const char *name;
	uint32_t len;
	unsigned burst;
	bool own_keys;
} workloads[] = {
	{ "48", 48, BATCH, false },
	{ "576", 576, BATCH, false },
	{ "1420", 1420, BATCH, false },
	{ "1424", 1424, BATCH, false },
	{ "IMIX", IMIX, BATCH, false },
	{ "48, a key each", 48, BATCH, true },
	{ "IMIX, a key each", IMIX, BATCH, true },
	{ "48, bursts of 4", 48, 4, false },
	{ "IMIX, bursts of 4", IMIX, 4, false },
	{ "48, lone", 48, 1, false },
	{ "576, lone", 576, 1, false },
	{ "1424, lone", 1424, 1, false },
};

enum { WORKLOADS = sizeof(workloads) / sizeof(workloads[0]) };

struct cost {
	double seal_ns, open_ns;
};

static struct contender {
	const char *name;
	const struct aead_backend *backend;
	double seal_ns[WORKLOADS][ROUNDS];
	double open_ns[WORKLOADS][ROUNDS];
} contenders[MOST_CONTENDERS];
static size_t contender_count;

static _Alignas(64) uint8_t buffers[BATCH][BUFFER];
static uint8_t keys[BATCH][AEAD_KEY_LEN];

static _Noreturn void give_up(const char *name, const char *problem)
{
	(void)fprintf(stderr, "%s %s.\n", name, problem);
	exit(1);
}

static void enter(const char *name, const struct aead_backend *backend)
{
	if (!backend)
		give_up(name, "does not start");
	if (!aead_cpu_runs(backend))
		return;
	if (!aead_passes_known_answers(backend))
		give_up(name, "gives wrong answers");
	contenders[contender_count].name = name;
	contenders[contender_count++].backend = backend;
}

/* IMIX is shuffled for every round, or the branch predictor would learn it. */
static void draw_lengths(const struct workload *workload, uint32_t lengths[ROUND_PACKETS])
{
	static const uint32_t imix[] = { 48, 48, 48, 48, 48, 48, 48, 576, 576, 576, 576, 1424 };

	for (uint32_t i = 0; i < ROUND_PACKETS; i++) {
		uint32_t other = workload->len == IMIX ? randombytes_uniform(i + 1) : i;

		lengths[i] = lengths[other];
		lengths[other] = workload->len == IMIX ? imix[i % 12] : workload->len;
	}
}

static double time_batch(void (*crypt)(struct aead_job *, unsigned), struct aead_job *jobs,
			 unsigned burst)
{
	struct timespec start;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (unsigned first = 0; first < BATCH; first += burst)
		crypt(jobs + first, burst);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

static struct cost run_round(const struct contender *contender, const struct workload *workload,
			     const uint32_t lengths[ROUND_PACKETS])
{
	static uint64_t counter;
	struct cost total = { 0 };

	for (size_t first = 0; first < ROUND_PACKETS; first += BATCH) {
		struct aead_job jobs[BATCH];

		for (size_t i = 0; i < BATCH; i++) {
			jobs[i] = (struct aead_job){ buffers[i] + HEADERS,
						     keys[workload->own_keys ? i : 0], counter++,
						     .len = lengths[first + i] };
		}
		total.seal_ns += time_batch(contender->backend->seal, jobs, workload->burst);
		total.open_ns += time_batch(contender->backend->open, jobs, workload->burst);
		for (size_t i = 0; i < BATCH; i++) {
			if (!jobs[i].authentic)
				give_up(contender->name, "refused an authentic packet");
		}
	}
	return (struct cost){ total.seal_ns / ROUND_PACKETS, total.open_ns / ROUND_PACKETS };
}

static void measure(void)
{
	uint32_t lengths[ROUND_PACKETS] = { 0 };

	for (size_t round = 0; round < ROUNDS; round++) {
		for (size_t w = 0; w < WORKLOADS; w++) {
			draw_lengths(&workloads[w], lengths);
			/* Whoever goes first warms the cache for the rest, so that goes round. */
			for (size_t turn = 0; turn < contender_count; turn++) {
				struct contender *contender =
					&contenders[(round + turn) % contender_count];
				struct cost cost = run_round(contender, &workloads[w], lengths);

				contender->seal_ns[w][round] = cost.seal_ns;
				contender->open_ns[w][round] = cost.open_ns;
			}
		}
	}
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static struct cost median_cost(struct contender *contender, size_t w)
{
	qsort(contender->seal_ns[w], ROUNDS, sizeof(double), compare_doubles);
	qsort(contender->open_ns[w], ROUNDS, sizeof(double), compare_doubles);
	return (struct cost){ contender->seal_ns[w][ROUNDS / 2],
			      contender->open_ns[w][ROUNDS / 2] };
}

static const char *cpu_name(void)
{
	static unsigned name[13];

	for (size_t i = 0; i < 3; i++) {
		unsigned *part = &name[4 * i];

		__get_cpuid(0x80000002 + i, &part[0], &part[1], &part[2], &part[3]);
	}
	return (const char *)name;
}

static void report(bool json)
{
	if (json)
		printf("{\"cpu\": \"%s\", \"results\": [", cpu_name());
	else
		printf("%s: ns a packet, and the rate as a multiple of libsodium's\n\n%-18s %-15s %15s %15s\n",
		       cpu_name(), "Bytes", "Back end", "Sealing", "Opening");
	for (size_t w = 0; w < WORKLOADS; w++) {
		struct cost sodium = median_cost(&contenders[0], w);

		for (size_t c = 0; c < contender_count; c++) {
			struct cost cost = median_cost(&contenders[c], w);
			double seal_ratio = sodium.seal_ns / cost.seal_ns;
			double open_ratio = sodium.open_ns / cost.open_ns;

			if (json)
				printf("%s\n{\"workload\": \"%s\", \"backend\": \"%s\", \"seal_ns\": %.1f, "
				       "\"seal_ratio\": %.2f, \"open_ns\": %.1f, \"open_ratio\": %.2f}",
				       w + c > 0 ? "," : "", workloads[w].name, contenders[c].name,
				       cost.seal_ns, seal_ratio, cost.open_ns, open_ratio);
			else
				printf("%-18s %-15s %8.1f %5.2fx %8.1f %5.2fx\n",
				       c == 0 ? workloads[w].name : "", contenders[c].name,
				       cost.seal_ns, seal_ratio, cost.open_ns, open_ratio);
		}
	}
	if (json)
		printf("\n]}\n");
}

int main(int argc, char **argv)
{
	bool json = argc == 2 && strcmp(argv[1], "--json") == 0;

	if (argc > 1 && !json) {
		(void)fprintf(stderr, "Usage: aead-bench [--json]\n");
		return 2;
	}
	enter("libsodium", sodium_init() < 0 ? NULL : &aead_libsodium);
	enter("intel-ipsec-mb", ipsec_mb_start());
	enter("avx2", &aead_avx2);
	enter("avx512", &aead_avx512);
	enter("avx512 + IFMA", &aead_avx512_ifma);
	randombytes_buf(keys, sizeof(keys));
	randombytes_buf(buffers, sizeof(buffers));
	measure();
	report(json);
	return 0;
}
