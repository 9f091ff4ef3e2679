/* penstockd, the dataplane. The agent starts it, and tells it the rest over the control socket. */
#include <err.h>
#include <getopt.h>
#include <rte_config.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/drop.h"
#include "control/daemon.h"
#include "control/log_copy.h"
#include "control/process.h"

enum { EXIT_USAGE = 2 };

static const char USAGE[] = "Penstock's dataplane. `penstock serve` starts and configures it.\n\n"
			    "  --control PATH   serve the control socket at PATH\n"
			    "  --driver-folder  print where DPDK loads its drivers from\n"
			    "  --drop-reasons   print the manual's table of drop reasons\n"
			    "  --version        print the version\n"
			    "  --help           print this\n";

static void print_drop_reasons(void)
{
	printf("| Reason | Meaning |\n|---|---|\n");
	for (enum drop reason = DROP_NONE + 1; reason < DROP_END; reason++)
		printf("| `%s` | %s |\n", drop_name(reason), drop_help(reason));
}

static int serve(const char *control_path)
{
	struct error error;

	log_copy_start(control_path);
	if (sodium_init() < 0)
		errx(EXIT_FAILURE, "libsodium cannot start");
	process_harden();
	if (!daemon_run(control_path, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "control", required_argument, NULL, 'c' },
						 { "driver-folder", no_argument, NULL, 'f' },
						 { "drop-reasons", no_argument, NULL, 'd' },
						 { "version", no_argument, NULL, 'v' },
						 { "help", no_argument, NULL, 'h' },
						 { 0 } };
	int option = getopt_long(argc, argv, "h", options, NULL);

	switch (optind == argc ? option : '?') {
	case 'c':
		return serve(optarg);
	case 'f':
		puts(RTE_EAL_PMD_PATH);
		return EXIT_SUCCESS;
	case 'd':
		print_drop_reasons();
		return EXIT_SUCCESS;
	case 'v':
		puts("penstockd " PENSTOCK_VERSION);
		return EXIT_SUCCESS;
	case 'h':
		fputs(USAGE, stdout);
		return EXIT_SUCCESS;
	default:
		fputs(USAGE, stderr);
		return EXIT_USAGE;
	}
}
