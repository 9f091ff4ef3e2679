/* Loads the gateway for one timed window. */
#include "run.h"
#include "turns.h"

static const double RAMP = 0.01; /* load before each window, not timed */
static const double DRAIN_LIMIT = 1.0;

/* With --same-core, the gateway should get through this share of its input ring per turn. */
static const double TURN_SHARE = 0.65, FIRST_TURN = 200e-6, LONGEST_TURN = 0.01;

/* Prepared beyond what the fastest window so far would take. */
enum { SPARE_PACKETS = 1 << 14, SPARE_RINGS = 4 };

/* A stretch of load: how long it may last, and what it came to. */
struct stretch {
	double seconds_limit;
	uint64_t packet_limit;
	double seconds;	     /* that the gateway had */
	double seconds_full; /* the part of them in which it, not the rig, held things up */
};

static inline bool stretch_open(const struct stretch *s, uint64_t offered)
{
	return s->seconds < s->seconds_limit && offered < s->packet_limit;
}

/* The gateway has a core of its own: keep its input full and its output empty. */
static void load_alongside(struct run *run, struct stretch *s)
{
	double start = now();

	for (uint64_t offered = 0, round = 0; stretch_open(s, offered); round++) {
		unsigned received = receive(run, run->to);

		if (run->reverse)
			received += receive_back(run) + offer(run->reverse);
		else if (round % 256 == 0)
			receive_back(run);

		unsigned sent = offer(run);
		double seconds = now() - start;

		/* By time, not by rounds: an idle round is far shorter than a busy one. */
		if (!received && !sent)
			s->seconds_full += seconds - s->seconds;
		s->seconds = seconds;
		offered += sent;
	}
}

/* Returns how many packets it took to fill the gateway's input ring. */
static unsigned fill_ring(struct run *run)
{
	unsigned total = 0, n;

	do
		total += n = offer(run);
	while (n && !run->unsent_count && total < run->from->ring_size);
	return total;
}

static unsigned fill_rings(struct run *run)
{
	if (run->reverse)
		fill_ring(run->reverse);
	return fill_ring(run);
}

/*
 * The gateway shares our core: fill its input, sleep while it works, empty its output. Only the
 * sleeps are timed. Their length follows the gateway's speed, so that it never runs dry.
 */
static void load_in_turns(struct run *run, struct stretch *s)
{
	unsigned ring = run->from->ring_size;

	for (uint64_t offered = fill_rings(run); stretch_open(s, offered);) {
		double start = now();

		sleep_for(run->turn_seconds);

		double seconds = now() - start - run->turn_overhead;

		receive(run, run->to);
		receive_back(run);

		unsigned taken = fill_rings(run);

		offered += taken;
		s->seconds += seconds;
		if (taken < ring - BURST)
			s->seconds_full += seconds;
		run->turn_seconds *= taken < ring * TURN_SHARE ? 1.05 : 0.9;
		run->turn_seconds = RTE_MIN(run->turn_seconds, LONGEST_TURN);
	}
}

static struct stretch apply_load(struct run *run, double seconds, uint64_t packets)
{
	struct stretch s = { .seconds_limit = seconds, .packet_limit = packets };

	if (run->from->same_core)
		load_in_turns(run, &s);
	else
		load_alongside(run, &s);
	return s;
}

void drain(struct run *run)
{
	double start = now(), last = start;

	for (struct run *each = run; each; each = each->reverse) {
		rte_pktmbuf_free_bulk(each->unsent + BURST - each->unsent_count,
				      each->unsent_count);
		each->unsent_count = 0;
	}
	while ((now() < last + QUIET || !run->delivered) && now() < start + DRAIN_LIMIT) {
		link_relax(run->to);
		if (receive(run, run->to) + receive_back(run))
			last = now();
		else if (TOTAL(run, delivered) == TOTAL(run, offered))
			break;
	}
}

void prepare_window(struct run *run)
{
	if (run->store.frames)
		fill_store(run, SPARE_PACKETS + SPARE_RINGS * run->from->ring_size +
					1.2 * run->fastest * (RAMP + run->config->window_seconds));
	if (!run->from->same_core)
		return;

	double overhead = turn_overhead();

	if (run->turn_seconds) {
		run->turn_overhead = RTE_MIN(run->turn_overhead, overhead);
	} else {
		run->turn_overhead = overhead;
		run->turn_seconds = FIRST_TURN;
	}
}

double window(struct run *run)
{
	apply_load(run, RAMP, packets_left(run) / 4);

	uint64_t before = TOTAL(run, delivered);
	struct stretch s = apply_load(run, run->config->window_seconds, packets_left(run));
	uint64_t delivered = TOTAL(run, delivered) - before;

	run->ring_full = s.seconds > 0 ? s.seconds_full / s.seconds : 0;
	drain(run);

	double rate = delivered ? delivered / s.seconds : 0;

	run->fastest = RTE_MAX(run->fastest, rate);
	return rate;
}
