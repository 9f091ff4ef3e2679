/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shuts charon into its working directory, as a user without capabilities. This is the last feature
 * to load: vici has made its socket by then, and no thread has started or read a packet.
 */
#include "plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its pid file is on the state directory's disk. A log that goes to a file gets no more either. */
enum { LARGEST_FILE = 16 << 20 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define VERDICT(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define VERDICT_IF(test, value, verdict) \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), VERDICT(verdict)
#define REFUSE(call) VERDICT_IF(BPF_JEQ, SYS_##call, SECCOMP_RET_ERRNO | ENOSYS)

/* A socket would reach the inside networks, and another process would outlast a restart. */
static bool refuse_sockets_and_processes(void)
{
	struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
		VERDICT(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		VERDICT_IF(BPF_JGE, __X32_SYSCALL_BIT, SECCOMP_RET_KILL_PROCESS),
		REFUSE(socket),
		REFUSE(socketpair),
		REFUSE(io_uring_setup),
		REFUSE(unshare),
		REFUSE(fork),
		REFUSE(vfork),
		REFUSE(clone3), /* whose flags a filter cannot read; the C library then uses clone
				 */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0),
		VERDICT(SECCOMP_RET_ALLOW),
		LOAD(args[0]),
		VERDICT_IF(BPF_JSET, CLONE_THREAD, SECCOMP_RET_ALLOW),
		VERDICT(SECCOMP_RET_ERRNO | ENOSYS),
	};

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ countof(filter), filter }) == 0;
}

bool jail_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	int user = lib->settings->get_int(lib->settings, SETTING("user"), 0);

	if (!starts)
		return TRUE;
	/* The C library would load this when it first cancels a thread, and not find it. */
	if (user > 0 && dlopen(LIBGCC_S_SO, RTLD_NOW) && chroot(".") == 0 &&
	    setgroups(0, NULL) == 0 && setresgid(user, user, user) == 0 &&
	    setresuid(user, user, user) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
	    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ LARGEST_FILE, LARGEST_FILE }) == 0 &&
	    refuse_sockets_and_processes())
		return TRUE;
	DBG1(DBG_DMN, "cannot give up root: %s", strerror(errno));
	return FALSE;
}
