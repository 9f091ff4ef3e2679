#include "control/neighbour_helper.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/if_tun.h>
#include <linux/seccomp.h>
#include <rte_common.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/seccomp.h"

enum { REQUESTS_FD = STDIN_FILENO };
enum { QUEUE_BYTES = 4 << 20 }; /* about ten thousand requests */

static pid_t helper;
static int requests;

static bool confine(int netlink, const struct user *user)
{
	const struct syscall_rule rules[] = {
		ALLOW_IF(recvmsg, 0, REQUESTS_FD),
		ALLOW_IF(ioctl, 1, TUNGETIFF),
		ALLOW_IF(ioctl, 1, SIOCGIFINDEX),
		ALLOW(close),
		ALLOW_IF(write, 0, REQUESTS_FD),
		ALLOW_IF(write, 0, netlink),
		ALLOW(exit_group),
#ifdef __SANITIZE_ADDRESS__
		ALLOW(sigaltstack),
#endif
	};
	struct error unused;

	/* Changing the user clears the signal for the parent's death, so that comes after it. */
	return (!user || process_become(user, "cap_net_admin=ep", &unused)) &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	       seccomp_install(rules, RTE_DIM(rules), SECCOMP_RET_KILL_PROCESS);
}

/* A request. With a descriptor, it says that this is the TAP interface of the request's port. */
struct envelope {
	struct neighbour_request request;
	struct iovec content;
	struct msghdr message;
	alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *address_envelope(struct envelope *envelope)
{
	envelope->content = (struct iovec){ &envelope->request, sizeof envelope->request };
	envelope->message = (struct msghdr){ .msg_iov = &envelope->content,
					     .msg_iovlen = 1,
					     .msg_control = envelope->rights,
					     .msg_controllen = CMSG_LEN(sizeof(int)) };
	return &envelope->message;
}

/* Closes the descriptor. Returns 0 unless it is a TAP interface's. */
static unsigned index_of_tap(int netlink, const struct cmsghdr *rights)
{
	struct ifreq tap = { 0 };
	int fd;

	memcpy(&fd, CMSG_DATA(rights), sizeof fd);

	bool is_tap = ioctl(fd, TUNGETIFF, &tap) == 0 && tap.ifr_flags & IFF_TAP &&
		      ioctl(netlink, SIOCGIFINDEX, &tap) == 0;

	close(fd);
	return is_tap ? tap.ifr_ifindex : 0;
}

/* Linux answers only a refusal. Nobody reads that: the waiting packets time out, and are counted.
 */
static void serve(int netlink)
{
	static struct tap_indexes taps;
	struct envelope envelope;
	const struct neighbour_request *request = &envelope.request;
	union solicitation_message message;
	ssize_t len;

	while ((len = recvmsg(REQUESTS_FD, address_envelope(&envelope), 0)) > 0) {
		const struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
		unsigned index = rights ? index_of_tap(netlink, rights) : 0;

		if (len != sizeof *request || envelope.message.msg_flags & MSG_TRUNC)
			continue;
		if (rights && is_port_id(request->port))
			taps.of[request->port] = index;
		else if (solicitation_write(&message, &taps, request))
			(void)!write(netlink, &message, message.header.nlmsg_len);
	}
}

/* It first sends errno, or 0 if it is ready. The TAP interfaces and locks must not live on in it.
 */
static int run(int socket_fd, const struct user *user)
{
	prctl(PR_SET_NAME, "penstock-neigh");
	if (dup2(socket_fd, REQUESTS_FD) < 0)
		return EXIT_FAILURE;
	closefrom(REQUESTS_FD + 1);

	int netlink = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	int failure = netlink >= 0 && confine(netlink, user) ? 0 : errno;

	if (write(REQUESTS_FD, &failure, sizeof failure) < 0 || failure)
		return EXIT_FAILURE;
	serve(netlink);
	return EXIT_SUCCESS;
}

static int refuse(int cause, struct error *error)
{
	fail(error, "Cannot start penstock-neigh (%s); start Penstock as root.", strerror(cause));
	return -1;
}

int neighbour_helper_start(const struct user *user, struct error *error)
{
	const int queue_bytes = QUEUE_BYTES;
	int ends[2], failure = ECHILD;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return refuse(errno, error);

	pid_t child = fork();

	if (child < 0)
		return refuse(errno, error);
	if (child == 0)
		_exit(run(ends[1], user));
	close(ends[1]);
	requests = ends[0];
	if (read(requests, &failure, sizeof failure) < 0 || failure)
		return refuse(failure, error);
	helper = child;
	setsockopt(requests, SOL_SOCKET, SO_SNDBUFFORCE, &queue_bytes, sizeof queue_bytes);
	return requests;
}

void neighbour_helper_admit(unsigned port, int tap_fd)
{
	struct envelope envelope = { .request.port = port };
	struct msghdr *message = address_envelope(&envelope);
	struct cmsghdr *rights = CMSG_FIRSTHDR(message);

	if (!helper)
		return;
	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof tap_fd),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &tap_fd, sizeof tap_fd);
	if (sendmsg(requests, message, MSG_NOSIGNAL) < 0) /* no neighbour would ever be resolved */
		err(EXIT_FAILURE, "cannot tell penstock-neigh of a port");
}

bool neighbour_helper_is_lost(void)
{
	return helper && waitpid(helper, NULL, WNOHANG | WUNTRACED) == helper;
}

void neighbour_helper_stop(void)
{
	if (!helper)
		return;
	shutdown(requests, SHUT_WR);
	waitpid(helper, NULL, WUNTRACED);
	helper = 0;
}
