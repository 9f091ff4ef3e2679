#include "control/sandbox.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <linux/seccomp.h>
#include <linux/vfio.h>
#include <rte_common.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <ucontext.h>
#include <unistd.h>

#include "control/seccomp.h"

enum { CALL_NUMBERS = 512 }; /* the last stands for all those above it too */

static atomic_bool was_refused[CALL_NUMBERS], has_news;

/*
 * A NIC's driver may make a call that no test has seen. It can more likely do without the call than
 * the site without its gateway, so the process goes on. On a thread that blocks SIGSYS, it ends.
 */
static void note_refusal(int number, siginfo_t *info, void *context)
{
	was_refused[RTE_MIN((unsigned)info->si_syscall, CALL_NUMBERS - 1U)] = true;
	has_news = true;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = -EPERM;
}

void sandbox_report_refusals(void)
{
	static bool is_reported[CALL_NUMBERS];

	if (!has_news)
		return;
	has_news = false;
	for (unsigned call = 0; call < CALL_NUMBERS; call++) {
		if (was_refused[call] && !is_reported[call]) {
			warnx("its seccomp filter refused system call %u; please report this",
			      call);
			is_reported[call] = true;
		}
	}
}

static bool install_filter(void)
{
	const uint32_t self = getpid();
	// clang-format off
	const struct syscall_rule rules[] = {
		/* Descriptors that it has, or is given. */
		ALLOW(read), ALLOW(readv), ALLOW(pread64), ALLOW(recvfrom), ALLOW(recvmsg),
		ALLOW(recvmmsg), ALLOW(write), ALLOW(writev), ALLOW(pwrite64), ALLOW(sendto),
		ALLOW(sendmsg), ALLOW(sendmmsg), ALLOW(accept4), ALLOW(getsockname),
		ALLOW(getsockopt), ALLOW(shutdown), ALLOW(lseek), ALLOW(close),
		/* A tagged port makes its device promiscuous. */
		ALLOW_SOCKET_OPTION(SOL_PACKET, PACKET_ADD_MEMBERSHIP),
		ALLOW_SOCKET_OPTION(SOL_PACKET, PACKET_DROP_MEMBERSHIP),
		ALLOW_IF(fcntl, 1, F_GETFL), ALLOW_IF(fcntl, 1, F_SETFL),
		ALLOW_IF(fcntl, 1, F_GETFD), ALLOW_IF(fcntl, 1, F_SETFD),
		ALLOW_IF(fcntl, 1, F_DUPFD_CLOEXEC),
		ALLOW_IF(ioctl, 1, TUNGETIFF), ALLOW_IF(ioctl, 1, SIOCGIFINDEX),
		ALLOW_IF(ioctl, 1, SIOCGIFNAME), ALLOW_IF(ioctl, 1, SIOCGIFFLAGS),
		ALLOW_IF(ioctl, 1, TUNSETCARRIER), ALLOW_IF(ioctl, 1, TCGETS),
		ALLOW_BITS(ioctl, 1, _IOC_TYPEMASK << _IOC_TYPESHIFT, VFIO_TYPE << _IOC_TYPESHIFT),

		/* Waiting, and the time. */
		ALLOW(epoll_create), ALLOW(epoll_create1), ALLOW(epoll_ctl), ALLOW(epoll_wait),
		ALLOW(epoll_pwait), ALLOW(epoll_pwait2), ALLOW(poll), ALLOW(ppoll), ALLOW(eventfd2),
		ALLOW(pipe), ALLOW(pipe2), ALLOW(futex), ALLOW(sched_yield), ALLOW(nanosleep),
		ALLOW(clock_nanosleep), ALLOW(timerfd_create), ALLOW(timerfd_settime),
		ALLOW(clock_gettime), ALLOW(clock_getres), ALLOW(gettimeofday), ALLOW(time),
		ALLOW(restart_syscall), ALLOW(wait4),

		/* Memory, but no new code. */
		ALLOW_BITS(mmap, 2, PROT_EXEC, 0), ALLOW_BITS(mprotect, 2, PROT_EXEC, 0),
		ALLOW(munmap), ALLOW(mremap), ALLOW(madvise), ALLOW(brk), ALLOW(mlock),
		ALLOW(munlock), ALLOW(get_mempolicy), ALLOW(membarrier), ALLOW(getrandom),

		/* Threads, which some drivers start as a link changes, but no process. */
		DECLINE(clone3, ENOSYS), /* a filter cannot read its flags; glibc then uses clone */
		ALLOW_BITS(clone, 0, CLONE_THREAD, CLONE_THREAD), ALLOW(set_robust_list),
		ALLOW(rseq), ALLOW(sched_getaffinity), ALLOW(sched_setaffinity), ALLOW(getcpu),
		ALLOW_IF(prctl, 0, PR_SET_NAME), ALLOW_IF(prctl, 0, PR_SET_TIMERSLACK),
		ALLOW(getpid), ALLOW(gettid), ALLOW(getuid), ALLOW(geteuid), ALLOW(getrusage),
		ALLOW(sysinfo), ALLOW(exit), ALLOW(exit_group),
		ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(sigaltstack),
		ALLOW_IF(tgkill, 0, self),

		/* Files, only to read: malloc() looks in /proc and /sys, and DPDK in /sys. */
		ALLOW_BITS(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY), ALLOW(fstat),
		ALLOW(newfstatat), ALLOW(access), ALLOW(readlink), ALLOW(getdents64),
		DECLINE(openat, EPERM), /* the C library names a driver's thread through /proc */
		DECLINE(unlink, EACCES), /* a memif socket is root's, and the agent removes it */

#ifdef __SANITIZE_ADDRESS__
		/* The leak check stops all threads from a process of its own. */
		ALLOW(clone), ALLOW(ptrace), ALLOW(prctl), ALLOW(getppid), ALLOW(getdents),
		ALLOW(prlimit64), ALLOW(stat), ALLOW(arch_prctl),
		ALLOW_BITS(open, 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
#endif
	};
	// clang-format on

	return seccomp_install(rules, RTE_DIM(rules), SECCOMP_RET_TRAP);
}

bool sandbox_enter(struct error *error)
{
	const struct sigaction action = { .sa_sigaction = note_refusal, .sa_flags = SA_SIGINFO };

	/* The C library would load this when a driver first cancels a thread. */
	(void)dlopen(LIBGCC_S_SO, RTLD_NOW);
	if (sigaction(SIGSYS, &action, NULL) == 0 && install_filter())
		return true;
	return fail(error,
		    "Cannot install a seccomp filter (%s); Linux needs CONFIG_SECCOMP_FILTER.",
		    strerror(errno));
}
