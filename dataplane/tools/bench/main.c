/*
 * pipeline-bench [--tiny] [PART...]: the gateway with its traffic source and sink inside the
 * process, so that every core is the gateway's. Prints JSON. docs/performance.md has the method.
 */
#include <err.h>
#include <jansson.h>
#include <stdarg.h>

#include "tools/bench/handshake_cost.h"
#include "tools/bench/trial.h"
#include "tools/rig/traffic.h"

/* What is compared takes turns this often, since a shared machine's speed drifts. */
enum { ROUNDS = 5, FULL_SIZE = 1420, MANY_PEERS = 1000 };

static const unsigned SIZES[] = { RIG_SMALLEST_PACKET, FULL_SIZE };
static const char *const DIRECTIONS[RIG_PORTS] = { "encrypting", "decrypting" };

static json_t *figures;
static const char *group;
static bool has_targets;
static bool is_tiny; /* one brief round: it shows that each part works, and no more */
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

static void at_least(double target, json_t *entry)
{
	if (has_targets)
		json_object_set_new(entry, "at_least", json_real(target));
}

static void at_most(double target, json_t *entry)
{
	if (has_targets)
		json_object_set_new(entry, "at_most", json_real(target));
}

struct rounds {
	struct findings of[ROUNDS];
};

static double median_of(const struct rounds *rounds, const double *in_first)
{
	size_t offset = (const char *)in_first - (const char *)rounds->of;
	double values[ROUNDS];

	for (unsigned i = 0; i < round_count; i++)
		values[i] = *(const double *)((const char *)&rounds->of[i] + offset);
	return median(values, round_count);
}

#define MEDIAN(rounds, field) median_of(&(rounds), &(rounds).of[0].field)

static struct rounds repeat(struct trial trial)
{
	struct rounds rounds = { 0 };

	for (unsigned i = 0; i < round_count; i++)
		rounds.of[i] = run_trial(trial);
	return rounds;
}

struct comparison {
	struct rounds first, second;
	double ratio; /* of the second's rate to the first's */
};

static struct comparison compare(struct trial first, struct trial second)
{
	struct comparison comparison;
	double ratios[ROUNDS];

	for (unsigned i = 0; i < round_count; i++) {
		comparison.first.of[i] = run_trial(first);
		comparison.second.of[i] = run_trial(second);
		ratios[i] = comparison.second.of[i].mpps / comparison.first.of[i].mpps;
	}
	comparison.ratio = median(ratios, round_count);
	return comparison;
}

static struct trial single(struct load load)
{
	return (struct trial){ .placement = rig_instances(1), .load = load };
}

static struct trial on_two_cores(struct load load, bool serial_thread_helps)
{
	return (struct trial){ .placement = rig_pipeline(1, serial_thread_helps, 1), .load = load };
}

static void one_flow(struct load load, const char *what)
{
	struct comparison found = compare(single(load), on_two_cores(load, true));

	figure(MEDIAN(found.first, mpps), "Mpps", "%s: single", what);
	figure(MEDIAN(found.second, mpps), "Mpps", "%s: pipeline on two cores", what);

	json_t *ratio = figure(found.ratio, "x", "%s: pipeline over single", what);

	if (load.len == FULL_SIZE)
		at_least(1.6, ratio);
}

/* The serial thread takes no crypto batch, so that every batch crosses to the other core and back.
 */
static void stage_costs(struct load load, const char *what)
{
	struct rounds found = repeat(on_two_cores(load, false));

	for (enum stage stage = 0; stage < STAGES; stage++) {
		json_t *own = figure(MEDIAN(found, own_ns[stage]), "ns", "%s: %s", what,
				     stage_names[stage]);

		if (stage != STAGE_CRYPTO)
			at_most(25, own);
		if (stage == STAGE_RX || stage == STAGE_TX)
			figure(MEDIAN(found, driver_ns[stage]), "ns",
			       "%s: the simulated driver in %s", what, stage_names[stage]);
	}
}

static void many_peers(struct load load, const char *what)
{
	struct comparison found =
		compare(single(load), single((struct load){ load.port, load.len, MANY_PEERS,
							    .speaks_esp = load.speaks_esp }));

	figure(MEDIAN(found.second, mpps), "Mpps", "%s: 1,000 %s", what,
	       load.speaks_esp ? "tunnels" : "peers");
	at_least(80, figure(100 * found.ratio, "%", "%s: of the rate with one", what));
	for (enum stage stage = STAGE_CLASSIFY; stage < STAGES; stage++)
		figure(MEDIAN(found.second, own_ns[stage]) - MEDIAN(found.first, own_ns[stage]),
		       "ns", "%s: added to %s", what, stage_names[stage]);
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

static const struct part {
	const char *name, *group;
	void (*run)(struct load load, const char *what); /* for each size and direction */
	bool speaks_esp;
} PARTS[] = {
	{ "flow", "One flow", .run = one_flow },
	{ "stages", "A packet's cost in each stage, on two cores", .run = stage_costs },
	{ "peers", "Many peers, in single mode", .run = many_peers },
	{ "overload", "At twice the load that it can carry", .run = overload },
	{ "lone", "A lone packet's time in the gateway", .run = lone_packet },
	{ "telemetry", "With telemetry read ten times a second", .run = telemetry },
	{ "handshake", "A handshake", .run = handshake },
	{ "esp-flow", "ESP with ChaCha20-Poly1305: one flow", one_flow, true },
	{ "esp-stages", "ESP: a packet's cost in each stage, on two cores", stage_costs, true },
	{ "esp-tunnels", "ESP: many tunnels, in single mode", many_peers, true },
};

static void run_part(const struct part *part)
{
	group = part->group;
	has_targets = !part->speaks_esp; /* they are WireGuard's */
	for (size_t size = 0; size < RTE_DIM(SIZES); size++) {
		for (unsigned port = 0; port < RIG_PORTS; port++) {
			char what[32];

			snprintf(what, sizeof what, "%u bytes, %s", SIZES[size], DIRECTIONS[port]);
			part->run((struct load){ port, SIZES[size], 1,
						 .speaks_esp = part->speaks_esp },
				  what);
		}
	}
}

static const struct part *part_named(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(PARTS); i++)
		if (strcmp(name, PARTS[i].name) == 0)
			return &PARTS[i];
	errx(2, "a part is flow, stages, peers, overload, lone, telemetry, handshake, esp-flow, "
		"esp-stages or esp-tunnels");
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
