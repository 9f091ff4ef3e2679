/*
 * penstock-calibrate BACK_END CORE [CORE]: measures the constants of the model in docs/sizing.md on
 * those cores, and prints them as JSON, in nanoseconds. It touches no port and keeps no privilege.
 */
#include <err.h>
#include <grp.h>
#include <jansson.h>
#include <sodium.h>
#include <unistd.h>

#include "programs/calibrate/memif_rings.h"
#include "tools/bench/stopwatch.h"
#include "tools/bench/trial.h"
#include "tools/rig/traffic.h"

/* Everything takes turns this often, since a shared machine's speed drifts. */
enum { ROUNDS = 41, TURNS = 3, CROSSING_ROUNDS = 3 };
enum { ENDS = 2, SODIUM_STEP = 16, SODIUM_STEPS = RIG_FRAME_ROOM / SODIUM_STEP, SODIUM_CALLS = 32 };
enum { NOBODY = 65534 };
enum { MEMIF_RX = STAGES, MEMIF_TX, COSTS };

static const double LONGEST_NS = 2e9; /* on a slow machine there are fewer rounds */
static const unsigned SIZES[ENDS] = { RIG_SMALLEST_PACKET, 1420 };
static const char *const DIRECTIONS[RIG_PORTS] = { "sealing", "opening" };

struct samples {
	double costs[ENDS][RIG_PORTS][COSTS][ROUNDS];
	double sodium[SODIUM_STEPS][ROUNDS];
	double scaling[ROUNDS];
	double ghz, own_share;
	unsigned rounds;
};

static const struct aead_backend *aead;
static struct placement two_cores;
static _Atomic bool company_works;

static double cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

static bool has_second_core(void)
{
	return two_cores.seats[0].core != two_cores.seats[1].core;
}

/* Keeps the second core as busy with the cipher as a worker would, while it is asked to. */
static void *keep_company(void *unused)
{
	static uint8_t texts[BURST][RIG_FRAME_ROOM + AEAD_SLACK], key[AEAD_KEY_LEN];
	struct aead_job jobs[BURST];

	stay_on_core(two_cores.seats[1].core);
	for (unsigned i = 0; i < BURST; i++)
		jobs[i] = (struct aead_job){ texts[i], key, .len = SIZES[1] };
	for (;;) {
		if (peek(&company_works))
			aead->seal(jobs, BURST);
		else
			usleep(200);
	}
	return NULL;
}

/* Returns their sum. */
static double measure_costs(const struct ring_load *load, double costs[COSTS])
{
	struct stage_meter *meters = workers[0]->meters.stages;
	double sum = 0;

	ring_load_take_turn(load);
	memset(meters, 0, STAGES * sizeof *meters);
	for (unsigned turn = 0; turn < TURNS; turn++)
		ring_load_take_turn(load);
	ring_load_end(load);

	double scale = NS_PER_S / (double)rte_get_tsc_hz() / (double)meters[STAGE_TX].packets;

	for (enum stage stage = 0; stage < STAGES; stage++) {
		costs[stage] = (double)(meters[stage].busy - meters[stage].driver) * scale;
		sum += (double)meters[stage].busy * scale;
	}
	costs[MEMIF_RX] = (double)meters[STAGE_RX].driver * scale;
	costs[MEMIF_TX] = (double)meters[STAGE_TX].driver * scale;
	return sum;
}

/* A core's speed beside a busy one, over its speed alone. */
static double measure_scaling(const struct ring_load *load)
{
	double costs[COSTS], alone = measure_costs(load, costs);

	poke(&company_works, true);
	measure_costs(load, costs);

	double in_company = measure_costs(load, costs);

	poke(&company_works, false);
	return alone / in_company;
}

static void measure_one_core(const void *unused, void *result)
{
	struct samples *samples = result;
	const struct ring_load *loads[ENDS][RIG_PORTS];
	pthread_t company;

	rig_set_up(&(struct rig_plan){ rig_instances(1), &memif_ring_ops, aead, .peer_count = 1 });
	/* This thread takes the packet thread's place. */
	rig_start();
	threads_stop();
	if (has_second_core() && pthread_create(&company, NULL, keep_company, NULL))
		errx(EXIT_FAILURE, "cannot start a thread");
	stay_on_core(two_cores.seats[0].core);
	samples->ghz = (double)rte_get_tsc_hz() / NS_PER_S;
	for (unsigned end = 0; end < ENDS; end++)
		for (unsigned port = 0; port < RIG_PORTS; port++)
			loads[end][port] = ring_load_create(port, SIZES[end]);

	double start = now_ns(), used = cpu_ns();

	for (unsigned round = 0; round < ROUNDS && now_ns() < start + LONGEST_NS; round++) {
		for (unsigned end = 0; end < ENDS; end++) {
			for (unsigned port = 0; port < RIG_PORTS; port++) {
				double costs[COSTS];

				measure_costs(loads[end][port], costs);
				for (unsigned cost = 0; cost < COSTS; cost++)
					samples->costs[end][port][cost][round] = costs[cost];
			}
		}
		for (unsigned step = 0; step < SODIUM_STEPS; step++)
			samples->sodium[step][round] =
				sodium_ns((step + 1) * SODIUM_STEP, SODIUM_CALLS);
		if (has_second_core())
			samples->scaling[round] = measure_scaling(loads[1][LAN]);
		samples->rounds++;
	}
	samples->own_share = (cpu_ns() - used) / (now_ns() - start);
}

/* Its costs, as they would have been while libsodium took so long. */
static struct findings run_briefly(struct placement placement, struct load load, double usual_ns)
{
	struct findings found =
		trial_run(&(struct trial){ placement, load, aead, .is_brief = true,
					   .has_yardstick = true, .measures_distance = true });

	for (enum stage stage = 0; stage < STAGES; stage++) {
		found.own_ns[stage] *= usual_ns / found.sodium_ns;
		found.driver_ns[stage] *= usual_ns / found.sodium_ns;
	}
	return found;
}

static json_t *describe_added(double costs[STAGES][CROSSING_ROUNDS], const double *alone)
{
	json_t *added = json_object();

	for (enum stage stage = 0; stage < STAGES; stage++) {
		double more = median(costs[stage], CROSSING_ROUNDS) - alone[stage];

		json_object_set_new(added, stage_names[stage], json_real(RTE_MAX(more, 0.0)));
	}
	return added;
}

/* What each stage, and its driver, pays more when every batch crosses to another core and back. */
static void add_crossing(json_t *point, struct load load, const double *alone, double usual_ns)
{
	struct findings together = run_briefly(rig_instances(1), load, usual_ns);
	double own[STAGES][CROSSING_ROUNDS], driver[STAGES][CROSSING_ROUNDS];
	double line_ns[CROSSING_ROUNDS];

	for (unsigned round = 0; round < CROSSING_ROUNDS; round++) {
		struct findings apart = run_briefly(two_cores, load, usual_ns);

		line_ns[round] = (apart.line_ns[0] + apart.line_ns[1]) / 2;
		for (enum stage stage = 0; stage < STAGES; stage++) {
			own[stage][round] = apart.own_ns[stage];
			driver[stage][round] = apart.driver_ns[stage];
		}
	}
	json_object_set_new(point, "line_ns", json_real(median(line_ns, CROSSING_ROUNDS)));
	json_object_set_new(point, "crossing", describe_added(own, alone));
	json_object_set_new(point, "driver_crossing", describe_added(driver, together.driver_ns));
}

static json_t *describe_costs(struct samples *samples, unsigned end, unsigned port, bool may_cross)
{
	double(*costs)[ROUNDS] = samples->costs[end][port];
	double *sodium = samples->sodium[(SIZES[end] - 1) / SODIUM_STEP];
	json_t *stages = json_object();
	double alone[STAGES];

	for (enum stage stage = 0; stage < STAGES; stage++) {
		alone[stage] = median(costs[stage], samples->rounds);
		json_object_set_new(stages, stage_names[stage], json_real(alone[stage]));
	}

	json_t *point = json_pack("{s:i,s:o,s:{s:f,s:f}}", "size", SIZES[end], "stages", stages,
				  "memif", "rx", median(costs[MEMIF_RX], samples->rounds), "tx",
				  median(costs[MEMIF_TX], samples->rounds));

	if (may_cross)
		add_crossing(point, (struct load){ port, SIZES[end], .peer_count = 1 }, alone,
			     median(sodium, samples->rounds));
	return point;
}

int main(int argc, char **argv)
{
	static struct samples samples;
	const char *why = "libsodium cannot start";

	if (argc < 3 || argc > 4)
		errx(2, "give a crypto back end and one or two cores; `penstock plan` does that");
	if (geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		err(EXIT_FAILURE, "cannot give up root");
	if (sodium_init() < 0)
		errx(EXIT_FAILURE, "%s", why);
	aead = aead_select(argv[1], &why);
	if (!aead)
		errx(EXIT_FAILURE, "%s", why);
	stay_on_cores(strtoul(argv[2], NULL, 10), strtoul(argv[argc - 1], NULL, 10));
	two_cores = rig_pipeline(1, false, 1);
	in_own_process(measure_one_core, NULL, &samples, sizeof samples);

	/* One core's samples are short enough to fit between the turns of another program. */
	bool was_busy = samples.own_share < 0.8;
	double scaling = was_busy ? 0 : RTE_MIN(median(samples.scaling, samples.rounds), 1.0);
	json_t *sodium = json_array();
	json_t *all = json_pack("{s:s,s:f,s:b,s:o?,s:o}", "crypto", aead->name, "ghz", samples.ghz,
				"was_busy", was_busy, "scaling",
				scaling ? json_real(scaling) : NULL, "sodium", sodium);

	for (unsigned step = 0; step < SODIUM_STEPS; step++)
		json_array_append_new(sodium,
				      json_real(median(samples.sodium[step], samples.rounds)));
	for (unsigned port = 0; port < RIG_PORTS; port++)
		json_object_set_new(all, DIRECTIONS[port],
				    json_pack("[o,o]",
					      describe_costs(&samples, 0, port, scaling > 0),
					      describe_costs(&samples, 1, port, scaling > 0)));
	json_dumpf(all, stdout, JSON_REAL_PRECISION(4));
	json_decref(all);
	return puts("") < 0;
}
