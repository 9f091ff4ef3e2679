/* The process as a whole: its privileges, its cores, and DPDK's environment. */
#pragma once

#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"
#include "interfaces/port.h"

/* What every thread must inherit, so it comes before any is made. */
void process_harden(void);

enum { MAX_NICS = MAX_DEVICES * MAX_BOND_MEMBERS };

struct dpdk_plan {
	cpu_set_t busy_cores; /* the packet threads' */
	/* Of hugepages, by NUMA node. If all are 0, DPDK gets `plain_megabytes` of other memory. */
	unsigned huge_megabytes[RTE_MAX_NUMA_NODES];
	size_t plain_megabytes;
	const char *nics[MAX_NICS]; /* the PCI addresses to probe; these need hugepages */
	unsigned nic_count;
};

/*
 * The caller moves off the busy cores, if there are others. From here on the process takes its
 * memory from the NUMA node of the lowest busy core, which rte_socket_id() tells the caller.
 */
bool process_start_dpdk(const struct dpdk_plan *plan, struct error *error);

struct user {
	uid_t uid;
	gid_t gid;
};

/* For good. Only the calling thread keeps `capabilities`, as cap_from_text() takes them. */
bool process_become(const struct user *user, const char *capabilities, struct error *error);
