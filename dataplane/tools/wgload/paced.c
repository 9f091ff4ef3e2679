/* Loads the gateway at a set rate, as RFC 2544 does, and times a sample of the packets. */
#include "run.h"
#include "series.h"

/* When the rig falls further behind, it skips: catching up would be a burst that nobody asked for.
 */
enum { MOST_BEHIND = 4 * BURST };
enum { SAMPLES_PER_SECOND = 20000 };

static const struct {
	const char *name;
	double share;
} PERCENTILES[] = { { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p999", 0.999 } };

/* Returns how long it went on. */
static double offer_at(struct run *run, double rate)
{
	double start = now(), seconds = 0;

	for (uint64_t past = 0;
	     seconds < run->config->window_seconds && packets_left(run) >= BURST;) {
		uint64_t due = (uint64_t)(seconds * rate) - past;
		unsigned count = RTE_MIN(due, (uint64_t)BURST);

		past += count + (due > MOST_BEHIND ? due - MOST_BEHIND : 0);
		for (struct run *each = run; each && count; each = each->reverse)
			offer_now(each, count);
		receive(run, run->to);
		receive_back(run);
		seconds = now() - start;
	}
	return seconds;
}

static void print_delays(struct run *run)
{
	static double cycles[2 * MAX_DELAYS];
	size_t count = 0;

	for (const struct run *each = run; each; each = each->reverse) {
		memcpy(cycles + count, each->delays->cycles, each->delays->count * sizeof *cycles);
		count += each->delays->count;
	}
	sort_doubles(cycles, count);
	printf("\"delay_us\":{");
	for (size_t i = 0; count && i < RTE_DIM(PERCENTILES); i++)
		printf("%s\"%s\":%.1f", i ? "," : "", PERCENTILES[i].name,
		       cycles[(size_t)(PERCENTILES[i].share * (double)count)] * 1e6 /
			       (double)rte_get_tsc_hz());
	putchar('}');
}

void paced_window(struct run *run, double rate)
{
	static struct delays delays[2];
	double each_way = run->reverse ? rate / 2 : rate;

	for (struct run *each = run; each; each = each->reverse) {
		each->delays = &delays[each != run];
		each->delays->count = 0;
		/* Odd, so that the samples do not keep to one place in a batch. */
		each->verify_every = (unsigned)(rate / SAMPLES_PER_SECOND) | 1;
	}
	if (run->store.frames)
		fill_store(run, (size_t)(each_way * run->config->window_seconds) + 2UL * BURST);

	double seconds = offer_at(run, each_way);
	uint64_t delivered_in_time = TOTAL(run, delivered);

	drain(run);
	printf("\"mpps_asked\":%.4f,\"mpps_offered\":%.4f,\"mpps_delivered\":%.4f,", rate / 1e6,
	       (double)TOTAL(run, offered) / seconds / 1e6,
	       (double)delivered_in_time / seconds / 1e6);
	printf("\"seconds\":%.3f,", seconds);
	print_delays(run);
}
