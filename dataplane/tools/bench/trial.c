#include "tools/bench/trial.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/commands/commands.h"
#include "tools/bench/distance.h"

enum { WARM_UP_US = 50000, SETTLE_US = 10000, WINDOW_US = 25000, WINDOWS = 5, BRIEF = 5 };
enum { TELEMETRY_INTERVAL_US = 100000, MOST_EXTENSIONS = 200 };
enum { YARDSTICKS = 3, YARDSTICK_CALLS = 32 };

struct window {
	double mpps, net_mpps, own_ns[STAGES], driver_ns[STAGES];
};

struct reading {
	uint64_t at, delivered, copying, busy[STAGES], driver[STAGES];
};

static struct reading take_reading(void)
{
	struct reading reading = { .at = rte_rdtsc() };

	for (unsigned instance = 0; instance < instance_count; instance++) {
		reading.delivered += peek(&nic_counts[instance].delivered);
		reading.copying += peek(&nic_counts[instance].copying);
	}
	for (enum stage stage = 0; stage < STAGES; stage++) {
		reading.busy[stage] = RIG_METER(stage, busy);
		reading.driver[stage] = RIG_METER(stage, driver);
	}
	return reading;
}

/* As the control socket answers it, but for writing to the socket. */
static void read_telemetry(void)
{
	struct call call = { .reply = json_object() };

	command_telemetry(&call);
	free(json_dumps(call.reply, JSON_COMPACT));
	json_decref(call.reply);
}

static struct window watch_window(unsigned length_us, bool reads_telemetry)
{
	struct reading before = take_reading();

	if (reads_telemetry)
		read_telemetry();
	usleep(length_us);
	/* A host may hold a core up for longer than a window. */
	for (unsigned i = 0; i < MOST_EXTENSIONS && take_reading().delivered == before.delivered;
	     i++)
		usleep(length_us);

	struct reading after = take_reading();
	double packets = (double)(after.delivered - before.delivered);
	double ns_per_cycle = NS_PER_S / (double)rte_get_tsc_hz();
	double elapsed_ns = (double)(after.at - before.at) * ns_per_cycle;
	double copying_ns = (double)(after.copying - before.copying) * ns_per_cycle;
	struct window window = { .mpps = packets * 1000 / elapsed_ns,
				 .net_mpps = packets * 1000 /
					     (elapsed_ns - copying_ns / worker_count) };

	for (enum stage stage = 0; stage < STAGES; stage++) {
		window.driver_ns[stage] = (double)(after.driver[stage] - before.driver[stage]) *
					  ns_per_cycle / packets;
		window.own_ns[stage] =
			(double)(after.busy[stage] - before.busy[stage]) * ns_per_cycle / packets -
			window.driver_ns[stage];
	}
	return window;
}

/* A shared host slows each core by itself, and from one moment to the next. */
static double take_yardstick(const struct trial *trial)
{
	double calls_per_ns = 0, ns[YARDSTICKS];

	for (unsigned seat = 0; seat < trial->placement.worker_count; seat++) {
		stay_on_core(trial->placement.seats[seat].core);
		for (unsigned i = 0; i < YARDSTICKS; i++)
			ns[i] = sodium_ns(RTE_ALIGN_CEIL(trial->load.len, 16), YARDSTICK_CALLS);
		calls_per_ns += 1 / median(ns, YARDSTICKS);
	}
	return trial->placement.worker_count / calls_per_ns;
}

static double take_line_delay(const struct trial *trial)
{
	const struct seat *seats = trial->placement.seats;

	return trial->measures_distance && seats[0].core != seats[1].core ?
		       line_delay_ns(seats[0].core, seats[1].core) :
		       0;
}

static double percentile(const uint64_t packets[LATENCY_BUCKETS], double share)
{
	uint64_t all = 0, below = 0;
	unsigned bucket = 0;

	for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
		all += packets[i];
	while ((double)(below += packets[bucket]) < share * (double)all)
		bucket++;
	return (double)latency_bound(bucket);
}

/* Returns the rate, and adds the window's packets to `latency`. */
static double watch_changed(const struct trial *trial, double plain_mpps, unsigned length_us,
			    uint64_t latency[LATENCY_BUCKETS])
{
	nic_offer(trial->offered + trial->load_factor * plain_mpps * 1e6);
	usleep(SETTLE_US);
	for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
		latency[i] -= peek(&nic_counts->latency[i]);

	double mpps = watch_window(length_us, trial->reads_telemetry).mpps;

	for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
		latency[i] += peek(&nic_counts->latency[i]);
	nic_offer(0);
	usleep(SETTLE_US);
	return mpps;
}

static void measure(const void *input, void *result)
{
	const struct trial *trial = input;
	struct findings *found = result;
	bool has_conditions = trial->load_factor || trial->offered || trial->reads_telemetry;
	unsigned shortening = trial->is_brief ? BRIEF : 1;
	unsigned length_us =
		trial->reads_telemetry ? TELEMETRY_INTERVAL_US : WINDOW_US / shortening;
	double mpps[WINDOWS], net_mpps[WINDOWS], yardsticks[WINDOWS] = { 0 },
						 shares[WINDOWS] = { 0 }, own[STAGES][WINDOWS],
						 driver[STAGES][WINDOWS];
	uint64_t latency[LATENCY_BUCKETS] = { 0 }, faults = 0;

	rig_set_up(&(struct rig_plan){
		trial->placement, &nic_ops, trial->aead, .peer_count = trial->load.peer_count,
		.speaks_esp = trial->load.speaks_esp, .uses_gcm = trial->load.uses_gcm });
	nic_prepare(trial->load);

	double line_ns_before = take_line_delay(trial);

	rig_start();
	usleep(WARM_UP_US / shortening);
	for (unsigned i = 0; i < WINDOWS; i++) {
		struct window window = watch_window(length_us, false);

		mpps[i] = window.mpps;
		net_mpps[i] = window.net_mpps;
		if (trial->has_yardstick)
			yardsticks[i] = take_yardstick(trial);
		for (enum stage stage = 0; stage < STAGES; stage++) {
			own[stage][i] = window.own_ns[stage];
			driver[stage][i] = window.driver_ns[stage];
		}
		if (has_conditions)
			shares[i] = watch_changed(trial, mpps[i], length_us, latency) / mpps[i];
	}
	threads_stop();
	for (unsigned instance = 0; instance < instance_count; instance++)
		faults += nic_counts[instance].faults;
	if (faults || rig_drops(DROP_NONE) != rig_drops(DROP_OVERLOAD))
		errx(EXIT_FAILURE, "packets were damaged, reordered or dropped");
	*found = (struct findings){ .mpps = median(mpps, WINDOWS),
				    .net_mpps = median(net_mpps, WINDOWS),
				    .line_ns = { line_ns_before, take_line_delay(trial) },
				    .sodium_ns = median(yardsticks, WINDOWS),
				    .changed_share = median(shares, WINDOWS),
				    .changed_median_us = percentile(latency, 0.5),
				    .changed_p99_us = percentile(latency, 0.99) };
	for (enum stage stage = 0; stage < STAGES; stage++) {
		found->own_ns[stage] = median(own[stage], WINDOWS);
		found->driver_ns[stage] = median(driver[stage], WINDOWS);
	}
}

void in_own_process(void (*function)(const void *input, void *result), const void *input,
		    void *result, size_t size)
{
	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared == MAP_FAILED ? -1 : fork();
	int status;

	if (child < 0)
		err(EXIT_FAILURE, "cannot start a measurement");
	if (!child) {
		function(input, shared);
		_exit(EXIT_SUCCESS);
	}
	if (waitpid(child, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "a measurement failed");
	memcpy(result, shared, size);
	munmap(shared, size);
}

struct findings trial_run(const struct trial *trial)
{
	struct findings found;

	in_own_process(measure, trial, &found, sizeof found);
	return found;
}
