#include "packet/slow_stage.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "packet/meters.h"

enum { LONGEST_US = 100000 }; /* well short of what the agent takes for a hang */

/* Written before main(), and only read from then on. */
static unsigned long burn_us[STAGES];

static bool read_setting(const char *setting)
{
	for (enum stage stage = 0; stage < STAGES; stage++) {
		size_t len = strlen(stage_names[stage]);
		char *end;

		if (strncmp(setting, stage_names[stage], len) != 0 || setting[len] != ':')
			continue;
		burn_us[stage] = strtoul(setting + len + 1, &end, 10);
		return end > setting + len + 1 && !*end && burn_us[stage] <= LONGEST_US;
	}
	return false;
}

__attribute__((constructor)) static void read_environment(void)
{
	const char *setting = getenv("PENSTOCK_SLOW_STAGE");

	if (setting && *setting && !read_setting(setting))
		errx(EXIT_FAILURE, "Write PENSTOCK_SLOW_STAGE like crypto:2000, with at most %d.",
		     LONGEST_US);
}

void slow_stage_burn(unsigned stage)
{
	if (burn_us[stage])
		rte_delay_us_block(burn_us[stage]);
}
