/*
 * Nanoseconds a packet for each back end, beside libsodium and intel-ipsec-mb. They take turns
 * in short rounds, so that a noisy machine treats them alike, and each figure is a median.
 */
#include <cpuid.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "crypto/backends.h"
#include "tools/aead_bench/bound.h"
#include "tools/aead_bench/ipsec_mb.h"
#include "tools/aead_bench/now.h"

enum {
	BATCH = 64,
	/* As in a pool of mbufs, with the text behind Ethernet, IPv4, UDP and WireGuard headers. */
	BUFFER = 2368,
	HEADERS = 58,
	/* Three batches hold a whole number of IMIX's twelve packets. */
	ROUND_PACKETS = 3 * BATCH,
	ROUNDS = 301,
	IMIX = 0,
	/* 39 MB of buffers; half of it is a whole number of rounds. */
	COLD_BATCHES = 258,
	HUGE_PAGE = 2 << 20,
	MOST_CONTENDERS = 2 + 3 * AEAD_LOOPS,
};

static const struct workload {
	const char *name;
	uint32_t len;
	unsigned burst;
	bool own_keys, cold;
} workloads[] = {
	{ "48", 48, .burst = BATCH },
	{ "256", 256, .burst = BATCH },
	{ "576", 576, .burst = BATCH },
	{ "1420", 1420, .burst = BATCH },
	{ "1424", BOUND_LEN, .burst = BATCH },
	{ "IMIX", IMIX, .burst = BATCH },
	{ "1424, cold", 1424, BATCH, .cold = true },
	{ "IMIX, cold", IMIX, BATCH, .cold = true },
	{ "48, a key each", 48, BATCH, .own_keys = true },
	{ "IMIX, a key each", IMIX, BATCH, .own_keys = true },
	{ "48, bursts of 4", 48, .burst = 4 },
	{ "IMIX, bursts of 4", IMIX, .burst = 4 },
	{ "48, lone", 48, .burst = 1 },
	{ "576, lone", 576, .burst = 1 },
	{ "1424, lone", 1424, .burst = 1 },
};

enum { WORKLOADS = sizeof(workloads) / sizeof(workloads[0]) };

/* A ring of batches. Each is opened half a turn after it was sealed. */
static struct pool {
	uint8_t (*buffers)[BUFFER];
	struct aead_job (*jobs)[BATCH];
	size_t batches, next;
} pools[WORKLOADS];

struct cost {
	double seal_ns, open_ns;
};

/* One value for each round. */
struct bound_rounds {
	double rate[ROUNDS];
	double seal_times[ROUNDS], open_times[ROUNDS];
};

static struct contender {
	char name[32];
	const struct aead_backend *backend;
	const struct bound *bounds;
	double seal_ns[WORKLOADS][ROUNDS];
	double open_ns[WORKLOADS][ROUNDS];
	struct bound_rounds bound_rounds[MOST_BOUNDS];
} contenders[MOST_CONTENDERS];
static size_t contender_count;

static uint8_t keys[BATCH][AEAD_KEY_LEN];

static _Noreturn void give_up(const char *name, const char *problem)
{
	(void)fprintf(stderr, "%s %s.\n", name, problem);
	exit(1);
}

static void enter(const char *name, const char *loop, const struct aead_backend *backend,
		  const struct bound *bounds)
{
	struct contender *contender = &contenders[contender_count++];

	(void)snprintf(contender->name, sizeof(contender->name), "%s%s", name, loop);
	if (!backend)
		give_up(contender->name, "does not start");
	if (!aead_passes_known_answers(backend))
		give_up(contender->name, "gives wrong answers");
	contender->backend = backend;
	contender->bounds = bounds;
}

static void enter_loops(const char *name, const struct aead_backend loops[AEAD_LOOPS],
			const struct bound *bounds)
{
	if (!aead_cpu_runs(loops))
		return;
	enter(name, ", in turn", &loops[IN_TURN], bounds);
	enter(name, ", interleaved", &loops[INTERLEAVED], bounds);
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

static double time_batch(aead_call *crypt, struct aead_job *jobs, unsigned burst)
{
	const double start = now_ns();

	for (unsigned first = 0; first < BATCH; first += burst)
		crypt(jobs + first, burst);
	return now_ns() - start;
}

static double seal_next(const struct aead_backend *backend, size_t w, const uint32_t lengths[BATCH])
{
	/* A prime, which scatters a batch over a large pool as reuse scatters mbufs. */
	enum { STRIDE = 4099 };
	static uint64_t counter;
	struct pool *pool = &pools[w];
	const size_t batch = pool->next++ % pool->batches;

	for (size_t i = 0; i < BATCH; i++) {
		size_t buffer = (batch * BATCH + i) * (workloads[w].cold ? STRIDE : 1) %
				(pool->batches * BATCH);

		pool->jobs[batch][i] = (struct aead_job){ pool->buffers[buffer] + HEADERS,
							  keys[workloads[w].own_keys ? i : 0],
							  counter++, .len = lengths[i] };
	}
	return time_batch(backend->seal, pool->jobs[batch], workloads[w].burst);
}

static double open_oldest(const struct contender *contender, size_t w)
{
	const struct pool *pool = &pools[w];
	struct aead_job jobs[BATCH];

	memcpy(jobs, pool->jobs[(pool->next - 1 - pool->batches / 2) % pool->batches],
	       sizeof(jobs));

	const double ns = time_batch(contender->backend->open, jobs, workloads[w].burst);

	for (size_t i = 0; i < BATCH; i++) {
		if (!jobs[i].authentic)
			give_up(contender->name, "refused an authentic packet");
	}
	return ns;
}

static void fill_pool(size_t w)
{
	static _Alignas(64) uint8_t warm_buffers[BATCH][BUFFER];
	struct pool *pool = &pools[w];
	uint32_t lengths[ROUND_PACKETS] = { 0 };

	pool->batches = workloads[w].cold ? COLD_BATCHES : 1;
	pool->jobs = calloc(pool->batches, sizeof(*pool->jobs));
	pool->buffers = warm_buffers;

	const size_t size = pool->batches * BATCH * BUFFER;

	if (workloads[w].cold)
		pool->buffers = aligned_alloc(HUGE_PAGE, (size / HUGE_PAGE + 1) * HUGE_PAGE);
	if (!pool->jobs || !pool->buffers)
		give_up("aead-bench", "is out of memory");
	/* Like mbufs, if the kernel allows. */
	if (workloads[w].cold)
		(void)madvise(pool->buffers, size, MADV_HUGEPAGE);
	memset(pool->buffers, 0x5a, size);
	while (pool->next < pool->batches / 2) {
		draw_lengths(&workloads[w], lengths);
		for (size_t first = 0; first < ROUND_PACKETS; first += BATCH)
			seal_next(&aead_libsodium, w, lengths + first);
	}
}

static void measure_bounds(struct contender *contender, size_t round, struct cost cost)
{
	for (size_t b = 0; contender->bounds[b].name; b++) {
		const struct bound *bound = &contender->bounds[b];
		struct bound_rounds *rounds = &contender->bound_rounds[b];
		const double rate = bound->measure_rate();

		rounds->rate[round] = rate;
		rounds->seal_times[round] = cost.seal_ns * rate / bound->operations;
		rounds->open_times[round] = cost.open_ns * rate / bound->operations;
	}
}

static void run_round(struct contender *contender, size_t w, size_t round,
		      const uint32_t lengths[ROUND_PACKETS])
{
	const struct workload *workload = &workloads[w];
	struct cost cost = { 0 };

	for (size_t first = 0; first < ROUND_PACKETS; first += BATCH) {
		cost.seal_ns += seal_next(contender->backend, w, lengths + first) / ROUND_PACKETS;
		cost.open_ns += open_oldest(contender, w) / ROUND_PACKETS;
	}
	contender->seal_ns[w][round] = cost.seal_ns;
	contender->open_ns[w][round] = cost.open_ns;
	/* At once, so that both see the same clock rate and the same neighbours. */
	if (workload->len == BOUND_LEN && workload->burst == BATCH && !workload->cold)
		measure_bounds(contender, round, cost);
}

static void measure(void)
{
	uint32_t lengths[ROUND_PACKETS] = { 0 };

	for (size_t round = 0; round < ROUNDS; round++) {
		for (size_t w = 0; w < WORKLOADS; w++) {
			draw_lengths(&workloads[w], lengths);
			/* Whoever goes first warms the cache for the rest, so that goes round. */
			for (size_t turn = 0; turn < contender_count; turn++)
				run_round(&contenders[(round + turn) % contender_count], w, round,
					  lengths);
		}
	}
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double values[ROUNDS])
{
	qsort(values, ROUNDS, sizeof(double), compare_doubles);
	return values[ROUNDS / 2];
}

static struct cost median_cost(struct contender *contender, size_t w)
{
	return (struct cost){ median(contender->seal_ns[w]), median(contender->open_ns[w]) };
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

static const char *chosen_name(void)
{
	const char *why;
	const struct aead_backend *chosen = aead_select("auto", &why);

	for (size_t c = 0; c < contender_count; c++) {
		if (contenders[c].backend == chosen)
			return contenders[c].name;
	}
	give_up("auto", "chooses no back end");
}

static void report_costs(bool json)
{
	if (json)
		printf("{\"cpu\": \"%s\", \"chosen\": \"%s\", \"results\": [", cpu_name(),
		       chosen_name());
	else
		printf("%s, where auto chooses %s\n\n"
		       "ns a packet, and the rate as a multiple of libsodium's\n%-18s %-26s %15s %15s\n",
		       cpu_name(), chosen_name(), "Bytes", "Back end", "Encrypting", "Decrypting");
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
				printf("%-18s %-26s %8.1f %5.2fx %8.1f %5.2fx\n",
				       c == 0 ? workloads[w].name : "", contenders[c].name,
				       cost.seal_ns, seal_ratio, cost.open_ns, open_ratio);
		}
	}
}

static void report_bounds(bool json)
{
	const char *separator = "";

	if (json)
		printf("\n], \"bounds\": [");
	else
		printf("\nThe bounds at %d bytes, and the time as a multiple of each\n"
		       "%-26s %-17s %10s %8s %8s %10s %10s\n",
		       BOUND_LEN, "Back end", "Bound", "Operations", "A ns", "ns", "Encrypting",
		       "Decrypting");
	for (struct contender *of = contenders; of < contenders + contender_count; of++) {
		for (size_t b = 0; of->bounds[b].name; b++, separator = ",") {
			const struct bound *bound = &of->bounds[b];
			const double rate = median(of->bound_rounds[b].rate);
			const double seal_times = median(of->bound_rounds[b].seal_times);
			const double open_times = median(of->bound_rounds[b].open_times);

			if (json)
				printf("%s\n{\"backend\": \"%s\", \"bound\": \"%s\", \"operations\": %.1f, "
				       "\"operations_per_ns\": %.2f, \"seal_times\": %.3f, \"open_times\": %.3f}",
				       separator, of->name, bound->name, bound->operations, rate,
				       seal_times, open_times);
			else
				printf("%-26s %-17s %10.0f %8.2f %8.1f %9.2fx %9.2fx\n", of->name,
				       bound->name, bound->operations, rate,
				       bound->operations / rate, seal_times, open_times);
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
	enter("libsodium", "", sodium_init() < 0 ? NULL : &aead_libsodium, no_bounds);
	enter("intel-ipsec-mb", "", ipsec_mb_start(), no_bounds);
	enter_loops("avx2", aead_avx2, avx2_bounds);
	enter_loops("avx512", aead_avx512, avx512_bounds);
	enter_loops("avx512 + IFMA", aead_avx512_ifma, avx512_ifma_bounds);
	randombytes_buf(keys, sizeof(keys));
	for (size_t w = 0; w < WORKLOADS; w++)
		fill_pool(w);
	measure();
	report_costs(json);
	report_bounds(json);
	return 0;
}
