/* One measurement of the gateway between simulated NICs, in a process of its own. */
#pragma once

#include "tools/bench/nic.h"
#include "tools/bench/stopwatch.h"

struct trial {
	struct placement placement;
	struct load load;
	const struct aead_backend *aead; /* NULL for the fastest */
	bool is_brief;			 /* a fifth of the usual time */
	bool has_yardstick;
	bool measures_distance; /* between its first two threads */
	/* Half of the windows are taken under these conditions, in turn with the plain ones. */
	double load_factor;   /* of the rate of the plain window before; 0 for the same as that */
	double offered;	      /* packets a second, in place of a factor */
	bool reads_telemetry; /* ten times a second */
};

/* Medians over the windows. */
struct findings {
	double mpps;
	double net_mpps;   /* as if the threads, which share all work, had not copied for the NIC */
	double line_ns[2]; /* between the cores, before and after */
	double sodium_ns;  /* the yardstick: on the packet cores, between the windows */
	double own_ns[STAGES], driver_ns[STAGES]; /* a packet */
	double changed_share; /* the rate under the conditions, over the plain rate */
	double changed_median_us, changed_p99_us; /* upper bounds, from arrival at the NIC */
};

/* Ends the program if a packet was damaged, out of order, or dropped but by shedding. */
struct findings trial_run(const struct trial *trial);

/* Calls a function in a new process, and brings back the `size` bytes that it leaves in `result`.
 */
void in_own_process(void (*function)(const void *input, void *result), const void *input,
		    void *result, size_t size);
