/* One short trial between simulated NICs, with one thing changed. Prints JSON. */
#include <err.h>
#include <getopt.h>
#include <sodium.h>

#include "tools/bench/nonces.h"
#include "tools/bench/trial.h"
#include "tools/rig/traffic.h"

static const char USAGE[] =
	"usage: experiment [options]\n"
	"  --size N       of an inner packet, 46 to 1420 (46)\n"
	"  --open         decrypt instead of encrypting\n"
	"  --cores N      packet cores (1); without --serial, each has a pipeline instance as in rss\n"
	"  --serial N     a pipeline, with so many of its cores for the serial stages\n"
	"  --crypto NAME  auto, avx512, avx2, libsodium, or null to encrypt nothing (auto)\n"
	"  --batch N      the most packets in a batch (64)\n"
	"  --nonces WAY   the cipher alone, with nonces by mutex, spinlock, atomic or batch\n";

enum { MOST_SERIAL_THREADS = 3 };

static void seal_nothing(struct aead_job *jobs, unsigned job_count)
{
}

/* It is in this program alone, which is never installed. */
static const struct aead_backend NULL_CIPHER = { "null", .seal = seal_nothing };

struct options {
	struct load load;
	unsigned cores, serial;
	const char *crypto, *nonces;
};

static unsigned number(unsigned least, unsigned most)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 10);

	if (*end || value < least || value > most)
		errx(2, "'%s' is not a number from %u to %u", optarg, least, most);
	return value;
}

static struct options parse(int argc, char **argv)
{
	static const struct option known[] = {
		{ "size", required_argument, NULL, 's' },
		{ "open", no_argument, NULL, 'o' },
		{ "cores", required_argument, NULL, 'c' },
		{ "serial", required_argument, NULL, 'p' },
		{ "crypto", required_argument, NULL, 'e' },
		{ "batch", required_argument, NULL, 'b' },
		{ "nonces", required_argument, NULL, 'n' },
		{ 0 },
	};
	struct options options = { { LAN, RIG_SMALLEST_PACKET, .peer_count = 1 },
				   .cores = 1,
				   .crypto = "auto" };

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option == 's')
			options.load.len = number(RIG_SMALLEST_PACKET, 1420);
		else if (option == 'o')
			options.load.port = WAN;
		else if (option == 'c')
			options.cores = number(1, MAX_INSTANCES);
		else if (option == 'p')
			options.serial = number(1, MOST_SERIAL_THREADS);
		else if (option == 'e')
			options.crypto = optarg;
		else if (option == 'b')
			options.load.burst = number(1, BURST);
		else if (option == 'n')
			options.nonces = optarg;
		else
			errx(2, "%s", USAGE);
	}
	options.load.checks_order_only = strcmp(options.crypto, NULL_CIPHER.name) == 0;
	if (options.serial >= options.cores)
		errx(2, "a pipeline needs a core for its worker");
	if (options.load.port == WAN &&
	    (options.load.checks_order_only || (options.cores > 1 && !options.serial)))
		errx(2, "the null cipher and several pipeline instances can only encrypt");
	return options;
}

int main(int argc, char **argv)
{
	struct options options = parse(argc, argv);
	struct trial trial = { .load = options.load, .aead = &NULL_CIPHER, .has_yardstick = true };
	struct findings found = { 0 };
	const char *why = "libsodium cannot start";

	if (sodium_init() < 0)
		errx(EXIT_FAILURE, "%s", why);
	if (!options.load.checks_order_only)
		trial.aead = aead_select(options.crypto, &why);
	if (!trial.aead)
		errx(EXIT_FAILURE, "%s", why);
	trial.placement = options.serial ? rig_pipeline(options.serial, true,
							options.cores - options.serial) :
					   rig_instances(options.cores);

	if (options.nonces)
		found.mpps = nonces_measure(options.nonces, &trial.placement, trial.aead,
					    trial.load.len);
	else
		found = trial_run(&trial);
	return printf("{\"mpps\":%g,\"sodium_ns\":%g,\"driver_ns\":{\"rx\":%g,\"tx\":%g}}\n",
		      found.mpps, found.sodium_ns, found.driver_ns[STAGE_RX],
		      found.driver_ns[STAGE_TX]) < 0;
}
