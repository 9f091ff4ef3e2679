/*
 * pipeline-bench [--tiny] [PART...]: the gateway with its traffic source and sink inside the
 * process, so that every core is the gateway's. Prints JSON. docs/performance.md has the method.
 */
#include <err.h>
#include <jansson.h>
#include <stdarg.h>

#include "tools/bench/distance.h"
#include "tools/bench/handshake_cost.h"
#include "tools/bench/trial.h"
#include "tools/rig/traffic.h"

/* What is compared takes turns this often, since a shared machine's speed drifts. */
enum { ROUNDS = 7, FULL_SIZE = 1420, MANY_PEERS = 1000, WHAT_SIZE = 32 };

static const unsigned SIZES[] = { RIG_SMALLEST_PACKET, FULL_SIZE };
static const char *const DIRECTIONS[RIG_PORTS] = { "encrypting", "decrypting" };
static const char *const DISTANCE_NAMES[DISTANCES] = { "near", "far" };

static json_t *figures;
static const char *group;
static bool is_tiny; /* one brief round at one size: it shows that each part works, and no more */
static unsigned round_count = ROUNDS;

static struct findings run_trial(struct trial trial)
{
	trial.is_brief = is_tiny;
	return trial_run(&trial);
}

__attribute__((format(printf, 3, 4))) static json_t *figure(double value, const char *unit,
							    const char *name, ...)
{
	va_list arguments;

	va_start(arguments, name);

	json_t *entry = json_pack("{s:s,s:o,s:f,s:s}", "group", group, "name",
				  json_vsprintf(name, arguments), "value", value, "unit", unit);

	va_end(arguments);
	json_array_append_new(figures, entry);
	return entry;
}

static void set_number(json_t *entry, const char *key, double value)
{
	json_object_set_new(entry, key, json_real(value));
}

static void at_least(double target, json_t *entry)
{
	if (target)
		set_number(entry, "at_least", target);
}

static void at_most(double target, json_t *entry)
{
	if (target)
		set_number(entry, "at_most", target);
}

struct rounds {
	struct findings of[ROUNDS];
	unsigned count;
};

static double median_of(const struct rounds *rounds, const double *in_first)
{
	size_t offset = (const char *)in_first - (const char *)rounds->of;
	double values[ROUNDS];

	for (unsigned i = 0; i < rounds->count; i++)
		values[i] = *(const double *)((const char *)&rounds->of[i] + offset);
	return median(values, rounds->count);
}

#define MEDIAN(rounds, field) median_of(&(rounds), &(rounds).of[0].field)

static struct rounds repeat(struct trial trial)
{
	struct rounds rounds = { 0 };

	while (rounds.count < round_count)
		rounds.of[rounds.count++] = run_trial(trial);
	return rounds;
}

struct comparison {
	struct rounds first, second;
};

static struct comparison compare(struct trial first, struct trial second)
{
	struct comparison found = { 0 };

	for (unsigned i = 0; i < round_count; i++) {
		found.first.of[found.first.count++] = run_trial(first);
		found.second.of[found.second.count++] = run_trial(second);
	}
	return found;
}

/* The second's rate over the first's, round by round, with the spread. */
static json_t *ratio_figure(const struct comparison *found, double scale, const char *unit,
			    const char *what, const char *name)
{
	unsigned count = found->first.count;
	double ratios[ROUNDS];

	for (unsigned i = 0; i < count; i++)
		ratios[i] = scale * found->second.of[i].net_mpps / found->first.of[i].net_mpps;

	json_t *entry = figure(median(ratios, count), unit, "%s: %s", what, name);

	set_number(entry, "low", ratios[0]);
	set_number(entry, "high", ratios[count - 1]);
	return entry;
}

static struct trial single(struct load load)
{
	return (struct trial){ .placement = rig_instances(1), .load = load };
}

static struct trial on_two_cores(struct load load, bool serial_thread_helps)
{
	return (struct trial){ .placement = rig_pipeline(1, serial_thread_helps, 1),
			       .load = load,
			       .measures_distance = true };
}

/* The rounds in which the second's cores were that far apart, both before and after. */
static struct comparison rounds_at(enum distance distance, const struct comparison *all)
{
	struct comparison kept = { 0 };

	for (unsigned i = 0; i < all->second.count; i++) {
		const double *line_ns = all->second.of[i].line_ns;

		if (distance_of(line_ns[0]) != distance || distance_of(line_ns[1]) != distance)
			continue;
		kept.first.of[kept.first.count++] = all->first.of[i];
		kept.second.of[kept.second.count++] = all->second.of[i];
	}
	return kept;
}

static void note_rounds(json_t *entry, const struct rounds *rounds)
{
	json_object_set_new(entry, "note",
			    json_sprintf("%u of %u rounds; a cache line took %.0f ns",
					 rounds->count, round_count, MEDIAN(*rounds, line_ns[0])));
}

static void one_flow(struct load load, const char *what)
{
	static const double targets[DISTANCES][2] = { { 1.9, 1.9 }, { 1.3, 1.7 } };
	struct comparison all = compare(single(load), on_two_cores(load, true));

	figure(MEDIAN(all.first, net_mpps), "Mpps", "%s: single", what);
	for (enum distance distance = NEAR; distance < DISTANCES; distance++) {
		struct comparison found = rounds_at(distance, &all);
		char where[WHAT_SIZE * 2];

		if (!found.first.count)
			continue;
		snprintf(where, sizeof where, "%s, %s", what, DISTANCE_NAMES[distance]);
		figure(MEDIAN(found.second, net_mpps), "Mpps", "%s: pipeline on two cores", where);

		json_t *ratio = ratio_figure(&found, 1, "x", where, "pipeline over single");

		note_rounds(ratio, &found.second);
		at_least(load.speaks_esp ? 0 : targets[distance][load.len == FULL_SIZE], ratio);
	}
}

/* The serial thread takes no crypto batch, so that every batch crosses to the other core and back.
 */
static void stage_costs(struct load load, const char *what)
{
	struct comparison all = { .second = repeat(on_two_cores(load, false)) };

	for (enum distance distance = NEAR; distance < DISTANCES; distance++) {
		struct rounds found = rounds_at(distance, &all).second;

		for (enum stage stage = 0; stage < STAGES && found.count; stage++) {
			json_t *own = figure(MEDIAN(found, own_ns[stage]), "ns", "%s, %s: %s", what,
					     DISTANCE_NAMES[distance], stage_names[stage]);

			note_rounds(own, &found);
			at_most(stage != STAGE_CRYPTO && distance == NEAR ? 8 : 0, own);
			if (stage == STAGE_RX || stage == STAGE_TX)
				figure(MEDIAN(found, driver_ns[stage]), "ns",
				       "%s, %s: the simulated driver in %s", what,
				       DISTANCE_NAMES[distance], stage_names[stage]);
		}
	}
}

static void added_costs(const struct comparison *found, const char *what)
{
	for (enum stage stage = STAGE_CLASSIFY; stage < STAGES; stage++)
		figure(MEDIAN(found->second, own_ns[stage]) - MEDIAN(found->first, own_ns[stage]),
		       "ns", "%s: added to %s", what, stage_names[stage]);
}

static void many_peers(struct load load, const char *what)
{
	struct load crowd = load;

	crowd.peer_count = MANY_PEERS;

	struct comparison found = compare(single(load), single(crowd));

	figure(MEDIAN(found.second, net_mpps), "Mpps", "%s: 1,000 %s", what,
	       load.speaks_esp ? "tunnels" : "peers");
	at_least(load.speaks_esp ? 80 : 85,
		 ratio_figure(&found, 100, "%", what, "of the rate with one"));
	added_costs(&found, what);
}

static void cold_frames(struct load load, const char *what)
{
	struct load cold = load;

	cold.is_cold = true;

	struct comparison found = compare(single(load), single(cold));

	figure(MEDIAN(found.second, net_mpps), "Mpps", "%s: cold", what);
	ratio_figure(&found, 100, "%", what, "of the rate when warm");
	added_costs(&found, what);
}

static void overload_in(const char *mode, struct trial trial, const char *what)
{
	trial.load_factor = 2;

	struct rounds found = repeat(trial);

	at_least(95, figure(100 * MEDIAN(found, changed_share), "%", "%s, %s: of the peak", what,
			    mode));
	at_most(5, figure(MEDIAN(found, changed_p99_us) / 1000, "ms", "%s, %s: 99th percentile",
			  what, mode));
}

/* Shedding would break up the stock of packets to open, and does not depend on the direction. */
static void overload(struct load load, const char *what)
{
	if (load.port != LAN)
		return;
	overload_in("single", single(load), what);
	overload_in("pipeline", on_two_cores(load, true), what);
}

static void lone_packet(struct load load, const char *what)
{
	struct trial trials[] = { single(load), on_two_cores(load, true) };

	for (size_t i = 0; i < RTE_DIM(trials) && load.port == LAN; i++) {
		trials[i].offered = 2000;
		figure(run_trial(trials[i]).changed_median_us, "us", "%s, %s: median, at most",
		       what, i ? "pipeline" : "single");
	}
}

static void telemetry(struct load load, const char *what)
{
	if (load.port != LAN || load.len == FULL_SIZE)
		return;

	struct trial trial = single(load);

	trial.reads_telemetry = true;

	struct rounds found = repeat(trial);

	figure(100 * MEDIAN(found, changed_share), "%", "%s, single: of the rate unread", what);
}

static void handshake(struct load load, const char *what)
{
	if (load.port != LAN || load.len == FULL_SIZE)
		return;

	struct handshake_cost cost = handshake_cost_measure();

	figure(cost.answer_us, "us", "Answering");
	figure(cost.x25519_us, "us", "Its four X25519 operations");
	at_most(1.5, figure(cost.answer_us / cost.x25519_us, "x", "Answering over X25519"));
}

#define GCM { .speaks_esp = true, .uses_gcm = true }

static const struct part {
	const char *name, *group;
	void (*run)(struct load load, const char *what); /* for each size and direction */
	struct load load;
} PARTS[] = {
	{ "flow", "One flow", .run = one_flow },
	{ "cold-flow", "One flow, with cold frames", one_flow, { .is_cold = true } },
	{ "stages", "A packet's cost in each stage, on two cores", .run = stage_costs },
	{ "cold", "Cold frames, in single mode", .run = cold_frames },
	{ "peers", "Many peers, in single mode", .run = many_peers },
	{ "overload", "At twice the load that it can carry", .run = overload },
	{ "lone", "A lone packet's time in the gateway", .run = lone_packet },
	{ "telemetry", "With telemetry read ten times a second", .run = telemetry },
	{ "handshake", "A handshake", .run = handshake },
	{ "esp-flow", "ESP with AES-256-GCM: one flow", one_flow, GCM },
	{ "esp-cold", "ESP with AES-256-GCM: cold frames, in single mode", cold_frames, GCM },
	{ "esp-tunnels", "ESP with AES-256-GCM: many tunnels, in single mode", many_peers, GCM },
	{ "chacha-tunnels",
	  "ESP with ChaCha20-Poly1305: many tunnels, in single mode",
	  many_peers,
	  { .speaks_esp = true } },
};

static void run_part(const struct part *part)
{
	struct load load = part->load;

	group = part->group;
	load.peer_count = 1;
	for (size_t size = 0; size < (is_tiny ? 1 : RTE_DIM(SIZES)); size++) {
		for (load.port = 0; load.port < RIG_PORTS; load.port++) {
			char what[WHAT_SIZE];

			load.len = SIZES[size];
			snprintf(what, sizeof what, "%u bytes, %s", load.len,
				 DIRECTIONS[load.port]);
			part->run(load, what);
		}
	}
}

static const struct part *part_named(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(PARTS); i++)
		if (strcmp(name, PARTS[i].name) == 0)
			return &PARTS[i];
	for (size_t i = 0; i < RTE_DIM(PARTS); i++)
		fprintf(stderr, "%-16s%s\n", PARTS[i].name, PARTS[i].group);
	errx(2, "'%s' is none of these parts", name);
}

int main(int argc, char **argv)
{
	json_t *all = json_pack("{s:o}", "figures", figures = json_array());

	is_tiny = argc > 1 && strcmp(argv[1], "--tiny") == 0;
	if (is_tiny)
		round_count = 1;
	for (int i = 1 + is_tiny; i < argc; i++)
		run_part(part_named(argv[i]));
	for (size_t i = 0; argc == 1 + is_tiny && i < RTE_DIM(PARTS); i++)
		run_part(&PARTS[i]);
	json_dumpf(all, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(4));
	json_decref(all);
	return puts("") < 0;
}
