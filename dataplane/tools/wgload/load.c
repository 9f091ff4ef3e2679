#include "load.h"

#include <err.h>
#include <inttypes.h>
#include <sodium.h>

#include "ports.h"
#include "run.h"
#include "series.h"
#include "yardstick.h"

const char *const direction_names[DIRECTIONS] = {
	"encrypt", "decrypt", "both",	      "esp-encrypt", "esp-decrypt",
	"route",   "forward", "forward-back", "count",	     "handshake",
};

/* A value for each window. */
struct series {
	unsigned count;
	double values[MAX_WINDOWS];
};

struct readings {
	struct series rates, ring_full;
};

struct summary {
	double min, median, max;
};

static struct summary summarise(struct series series, double scale)
{
	double *values = series.values;
	unsigned n = series.count;

	sort_doubles(values, n);
	return (struct summary){ .min = values[0] * scale,
				 .median = (values[(n - 1) / 2] + values[n / 2]) / 2 * scale,
				 .max = values[n - 1] * scale };
}

static void add(struct series *series, double value)
{
	series->values[series->count++] = value;
}

static uint64_t missed(const struct run *run)
{
	return port_missed(run->from) + port_missed(run->to);
}

static void start_run(struct run *run, struct peer *peer, const struct load_config *config,
		      enum direction direction, struct shape shape)
{
	bool outbound =
		direction != DECRYPT && direction != ESP_DECRYPT && direction != FORWARD_BACK;
	struct link *far = direction == ROUTE ? &peer->second_lan : &peer->wan;

	memset(run, 0, sizeof *run);
	run->peer = peer;
	run->config = config;
	run->direction = direction;
	run->from = outbound ? &peer->lan : far;
	run->to = outbound ? far : &peer->lan;
	run->verify_every = config->verify_every;
	run->until_sample = 1;
	run->missed_before = missed(run);
	traffic_init(&run->traffic, run->from, outbound,
		     direction == ROUTE ? ROUTED_NET : TUNNEL_NET, shape,
		     RTE_MAX(peer->tunnel_count, 1U));
	if (!outbound)
		open_store(run);
}

static void read_window(struct run *run, struct readings *readings)
{
	add(&readings->rates, window(run));
	add(&readings->ring_full, run->ring_full);
}

static double mean_size(const struct traffic *t)
{
	double sum = 0;

	for (unsigned i = 0; i < IMIX_PERIOD; i++)
		sum += traffic_size(t, i);
	return sum / IMIX_PERIOD;
}

/* Prints the members that every case has, without the braces. */
static void print_counts(const struct run *run)
{
	const struct shape *shape = &run->traffic.shape;

	printf("\"direction\":\"%s\",\"size\":%.0f,\"imix\":%s,\"flows\":%u,\"tunnels\":%u,",
	       direction_names[run->reverse ? BOTH : run->direction], mean_size(&run->traffic),
	       shape->size == IMIX ? "true" : "false", shape->flows, shape->tunnels);
	printf("\"offered\":%" PRIu64 ",\"delivered\":%" PRIu64 ",\"lost\":%" PRId64 ",",
	       TOTAL(run, offered), TOTAL(run, delivered),
	       (int64_t)(TOTAL(run, offered) - TOTAL(run, delivered) + TOTAL(run, duplicates)));
	printf("\"bad\":%" PRIu64 ",\"reordered\":%" PRIu64 ",\"duplicates\":%" PRIu64 ",",
	       TOTAL(run, bad), TOTAL(run, reordered), TOTAL(run, duplicates));
	printf("\"verified\":%" PRIu64 ",\"unpadded\":%" PRIu64 ",\"other\":%" PRIu64 ",",
	       TOTAL(run, verified), TOTAL(run, unpadded), TOTAL(run, other));
	printf("\"on_cards\":%s,\"missed\":%" PRIu64 ",", run->from->is_nic ? "true" : "false",
	       missed(run) - run->missed_before);
	printf("\"ring\":%u", run->from->ring_size);
}

/* Likewise, for a case that keeps the gateway's input full. */
static void print_run(const struct run *run, const struct readings *readings)
{
	struct summary mpps = summarise(readings->rates, 1e-6);

	print_counts(run);
	printf(",\"mpps_median\":%.3f,\"mpps_best\":%.3f,\"mpps_worst\":%.3f,", mpps.median,
	       mpps.max, mpps.min);
	printf("\"ring_full\":%.2f,\"same_core\":%s,\"turn_overhead_us\":%.1f",
	       summarise(readings->ring_full, 1).median, run->from->same_core ? "true" : "false",
	       run->turn_overhead * 1e6);
}

static void end_line(void)
{
	puts("}");
	fflush(stdout);
}

static bool passed(const struct run *run)
{
	const char *name = direction_names[run->direction];
	bool is_sound = !TOTAL(run, bad) && !TOTAL(run, duplicates);
	bool has_delivered = run->delivered && (!run->reverse || run->reverse->delivered);

	if (!has_delivered)
		warnx("%s: nothing was delivered", name);
	if (!is_sound)
		warnx("%s: wrong or repeated packets were delivered", name);
	return has_delivered && is_sound;
}

/* Only after a window: a keepalive's counter is ahead of everything in the store. */
static void keep_alive(struct run *run)
{
	if (is_wireguard(run->direction))
		peer_keepalives(run->peer, run->traffic.shape.tunnels);
}

static double yardstick(const struct run *run)
{
	const struct traffic *t = &run->traffic;
	unsigned lens[IMIX_PERIOD];

	for (unsigned i = 0; i < IMIX_PERIOD; i++)
		lens[i] = padded_size(traffic_size(t, i));
	return sodium_rate(lens, IMIX_PERIOD, run->config->window_seconds / 2);
}

static bool measure_beside_sodium(struct run *run)
{
	struct readings readings = { 0 };
	struct series yardsticks = { 0 };

	/* Window -1 warms the gateway up and tells how many packets to prepare. */
	for (int i = -1; i < (int)run->config->windows; i++) {
		prepare_window(run);
		if (i < 0) {
			window(run);
		} else {
			add(&yardsticks, yardstick(run));
			read_window(run, &readings);
		}
		keep_alive(run);
	}

	struct summary mpps = summarise(readings.rates, 1e-6), sodium = summarise(yardsticks, 1e-6);

	putchar('{');
	print_run(run, &readings);
	printf(",\"sodium_mpps\":%.3f,\"sodium_mpps_best\":%.3f,\"ratio\":%.3f,\"ratio_best\":%.3f,",
	       sodium.median, sodium.max, mpps.median / sodium.median, mpps.max / sodium.max);
	printf("\"sodium_version\":\"%s\"", sodium_version_string());
	end_line();
	return passed(run);
}

/* The three take turns, window by window, so that a change in the machine's speed meets them all.
 */
static bool measure_beside_its_parts(struct run *esp, struct run *route)
{
	unsigned len = esp_text_len(esp->peer->to_gateway.cipher, esp->traffic.shape.size);
	struct readings esp_readings = { 0 }, route_readings = { 0 };
	struct series bare_rates = { 0 }, costs = { 0 };

	prepare_window(esp);
	prepare_window(route);
	if (!window(esp) || !window(route))
		return passed(esp) && passed(route);
	for (unsigned i = 0; i < esp->config->windows; i++) {
		prepare_window(esp);
		/* One correction for both. */
		route->turn_overhead = esp->turn_overhead;
		read_window(route, &route_readings);
		add(&bare_rates, ipsec_mb_rate(len, esp->direction == ESP_ENCRYPT));
		read_window(esp, &esp_readings);

		double esp_rate = esp_readings.rates.values[i],
		       route_rate = route_readings.rates.values[i];

		if (!esp_rate || !route_rate) {
			warnx("%s: a window delivered nothing", direction_names[esp->direction]);
			return false;
		}
		add(&costs, 1 / esp_rate / (1 / route_rate + 1 / bare_rates.values[i]));
	}

	struct summary cost = summarise(costs, 1);

	putchar('{');
	print_run(esp, &esp_readings);
	printf(",\"cost_median\":%.3f,\"cost_best\":%.3f,\"cost_worst\":%.3f,", cost.median,
	       cost.min, cost.max);
	printf("\"ipsec_mb_mpps\":%.3f,\"ipsec_mb_version\":\"%s\",\"route\":{",
	       summarise(bare_rates, 1e-6).median, ipsec_mb_version());
	print_run(route, &route_readings);
	putchar('}');
	end_line();
	return passed(esp) && passed(route);
}

static bool measure_at_rate(struct run *run, double rate)
{
	putchar('{');
	paced_window(run, rate);
	putchar(',');
	print_counts(run);
	end_line();
	keep_alive(run);
	return passed(run);
}

bool measure_throughput(struct peer *peer, const struct load_config *config,
			struct load_case wanted)
{
	static struct run run, other;
	bool is_both = wanted.direction == BOTH;

	if (is_wireguard(wanted.direction) && !peer_connect(peer, wanted.shape.tunnels))
		return false;
	peer_idle(peer, QUIET);
	/* Of two, the one that has the store leads. */
	start_run(&run, peer, config, is_both ? DECRYPT : wanted.direction, wanted.shape);
	if (is_both)
		start_run(run.reverse = &other, peer, config, ENCRYPT, wanted.shape);
	if (wanted.rate)
		return measure_at_rate(&run, wanted.rate);
	if (is_esp(wanted.direction) && peer->to_gateway.cipher == ESP_AES128_GCM &&
	    wanted.shape.size != IMIX && link_is_open(&peer->second_lan)) {
		start_run(&other, peer, config, ROUTE, wanted.shape);
		return measure_beside_its_parts(&run, &other);
	}
	return measure_beside_sodium(&run);
}

bool measure_handshakes(struct peer *peer, const struct load_config *config)
{
	struct series times = { 0 };

	for (unsigned i = 0; i < config->windows; i++) {
		if (!peer_handshake(peer, peer->tunnels))
			return false;
		add(&times, peer->tunnels->round_trip);
	}

	struct summary us = summarise(times, 1e6);

	printf("{\"direction\":\"handshake\",\"count\":%u,\"us_median\":%.1f,\"us_best\":%.1f,\"us_worst\":%.1f}\n",
	       config->windows, us.median, us.min, us.max);
	fflush(stdout);
	return true;
}
