/* Where DPDK's drivers differ in ways that they do not tell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct driver_traits {
	uint16_t most_queues;	       /* that RSS reaches */
	uint16_t most_waking_queues;   /* with more, its interrupts cannot be relied on */
	uint16_t vector_threshold;     /* for refilling and freeing; 0 for the driver's own */
	bool counts_overflow_by_queue; /* apart from `imissed` */
	bool needs_power_of_two_queues;
	bool has_two_receive_rings;   /* for each queue, both of the size that is asked for */
	bool needs_mtu_call;	      /* configuring the port does not tell the NIC its MTU */
	bool needs_timers;	      /* its watchdog, which asks for resets, is an rte_timer */
	bool list_ends_all_multicast; /* a multicast list takes all-multicast's place */
	bool filters_vlans; /* it drops any tag that it has not been told, whatever is asked */
};

struct driver_traits driver_traits(const char *name);

/* The queues and rings that suit both, for a bond. It has no interrupts. */
struct driver_traits driver_traits_common(struct driver_traits a, struct driver_traits b);
