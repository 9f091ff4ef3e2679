#include "control/process.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void process_harden(void)
{
	struct rlimit files;

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECUREBITS, 0, 0, 0, 0); /* so every thread loses its capabilities with root */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }); /* a core dump would hold the keys */

	/* Each tunnel takes two descriptors, and each port one. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

/* DPDK makes two folders that it will not use. They go in one of our own, and are removed. */
static int init_eal(int argument_count, char **arguments)
{
	char folder[] = P_tmpdir "/penstockd.XXXXXX", inner[sizeof folder + sizeof "/dpdk"];

	setenv("RUNTIME_DIRECTORY", mkdtemp(folder) ? folder : "/dev/null", 1);

	int status = rte_eal_init(argument_count, arguments);

	snprintf(inner, sizeof inner, "%s/dpdk", folder);
	rmdir(rte_eal_get_runtime_dir());
	rmdir(inner);
	rmdir(folder);
	return status;
}

/* For rte_eal_init(). */
struct arguments {
	char *words[MAX_NICS + 16];
	int count;
	char text[MAX_NICS * 48 + 2048];
	size_t used;
};

__attribute__((format(printf, 2, 3))) static void add(struct arguments *arguments,
						      const char *format, ...)
{
	char *word = arguments->text + arguments->used;
	va_list values;

	va_start(values, format);
	vsnprintf(word, sizeof arguments->text - arguments->used, format, values);
	va_end(values);
	arguments->words[arguments->count++] = word;
	arguments->used += strlen(word) + 1;
}

/*
 * In memory, hugepages have no files to leave behind. All are taken now, while the process may
 * still map them for a NIC: a limit of 1 MiB stops DPDK from taking more later.
 */
static void add_memory(struct arguments *arguments, const struct dpdk_plan *plan)
{
	char amounts[RTE_MAX_NUMA_NODES * sizeof ",4294967295"], limits[2 * RTE_MAX_NUMA_NODES + 1];
	size_t nodes = RTE_MAX_NUMA_NODES, used = 0;

	while (nodes && !plan->huge_megabytes[nodes - 1])
		nodes--;
	if (!nodes) {
		add(arguments, "--no-huge");
		add(arguments, "--no-shconf");
		add(arguments, "-m%zu", plan->plain_megabytes);
		return;
	}
	for (size_t node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		used += snprintf(amounts + used, sizeof amounts - used, ",%u",
				 plan->huge_megabytes[node]);
		snprintf(limits + 2 * node, sizeof ",1", ",1");
	}
	add(arguments, "--in-memory");
	add(arguments, "--single-file-segments");
	add(arguments, "--socket-mem=%s", amounts + 1);
	add(arguments, "--socket-limit=%s", limits + 1);
}

static void add_nics(struct arguments *arguments, const struct dpdk_plan *plan)
{
	for (unsigned i = 0; i < plan->nic_count; i++)
		add(arguments, "--allow=%.32s", plan->nics[i]);
	if (!plan->nic_count) {
		add(arguments, "--no-pci");
		add(arguments, "--iova-mode=va");
	}
}

/* The lowest of these that the process may run on, where it then is; or -1. */
static int move_to_lowest(const cpu_set_t *cores)
{
	for (int core = 0; core < CPU_SETSIZE; core++) {
		cpu_set_t one;

		CPU_ZERO(&one);
		CPU_SET(core, &one);
		if (CPU_ISSET(core, cores) && sched_setaffinity(0, sizeof one, &one) == 0)
			return core;
	}
	return -1;
}

/* Threads inherit this. A kernel without NUMA, or a container, may decline. */
static void prefer_node(unsigned node)
{
	unsigned long nodes[RTE_MAX_NUMA_NODES / LONG_BIT + 1] = { 0 };

	nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
	syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, sizeof nodes * CHAR_BIT);
}

bool process_start_dpdk(const struct dpdk_plan *plan, struct error *error)
{
	struct arguments arguments = { 0 };
	cpu_set_t allowed, taken, spare;

	sched_getaffinity(0, sizeof allowed, &allowed);
	CPU_AND(&taken, &allowed, &plan->busy_cores);
	CPU_XOR(&spare, &allowed, &taken);
	if (!CPU_COUNT(&spare))
		spare = allowed;

	/* Drivers, i40e among them, allocate on the node of DPDK's main core. */
	int main_core = move_to_lowest(&plan->busy_cores);

	add(&arguments, "penstockd");
	add(&arguments, "--lcores=0@%d", main_core >= 0 ? main_core : move_to_lowest(&allowed));
	add(&arguments, "--no-telemetry");
	add(&arguments, "--log-level=*:error");
	add_memory(&arguments, plan);
	add_nics(&arguments, plan);

	sched_setaffinity(0, sizeof spare, &spare); /* where DPDK puts its interrupt thread */
	if (init_eal(arguments.count, arguments.words) < 0)
		return fail(error,
			    "DPDK cannot start%s (%s); see the lines that it logged, and `dmesg`.",
			    plan->nic_count ? " with the pci: ports" : "", rte_strerror(rte_errno));
	sched_setaffinity(0, sizeof spare, &spare);
	rte_openlog_stream(stderr); /* and not to syslog too, for which it would need a socket */
	if (rte_socket_count() > 1)
		prefer_node(rte_socket_id());
	return true;
}

bool process_become(const struct user *user, const char *capabilities, struct error *error)
{
	const uid_t uid = user->uid;
	const gid_t gid = user->gid;
	cap_t kept = cap_from_text(capabilities);

	/* The C library changes the ids of all threads, but this flag is one thread's. */
	bool done = prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setgroups(0, NULL) == 0 &&
		    setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0 &&
		    cap_set_proc(kept) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;

	if (!done)
		fail(error, "Cannot give up root (%s); start Penstock as root.", strerror(errno));
	cap_free(kept);
	return done;
}
