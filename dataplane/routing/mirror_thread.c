#include "routing/mirror_thread.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <poll.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory.h"

enum { BUFFER_SIZE = 32768, EVENT_QUEUE_BYTES = 8 << 20, DUMP_ATTEMPTS = 4, RETRY_MS = 5 };

struct requests {
	uint64_t ticket;
	uint32_t *links; /* to retell */
	unsigned link_count;
};

struct dump {
	char *messages;
	size_t len, room;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Under the lock. */
static struct requests asked;
static struct changes ready = STAILQ_HEAD_INITIALIZER(ready);
static uint64_t answered;

static atomic_bool is_stopping;
static int wake_fd = -1, ready_fd = -1;
static struct mnl_socket *events, *dumps;

/* The control thread's. */
static pthread_t thread;
static bool is_running;

/* The mirror's. */
static bool needs_dump = true;

static void keep(struct dump *dump, const struct nlmsghdr *message)
{
	size_t len = NLMSG_ALIGN(message->nlmsg_len);

	if (!dump->messages || dump->len + len > dump->room) {
		dump->room = 2 * dump->room + BUFFER_SIZE;
		dump->messages = resize_array(dump->messages, dump->room, 1);
	}
	memcpy(dump->messages + dump->len, message, len);
	dump->len += len;
}

/* Returns false if the dump failed, or a change during it may have hidden an entry. */
static bool dump_one_kind(struct dump *dump, uint16_t type, size_t header_size)
{
	static uint32_t sequence;
	alignas(struct nlmsghdr) char buffer[BUFFER_SIZE];
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	bool whole = true;

	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	message->nlmsg_seq = ++sequence;
	mnl_nlmsg_put_extra_header(message, header_size);
	if (mnl_socket_sendto(dumps, message, message->nlmsg_len) < 0)
		return false;
	while (!is_stopping) {
		int left = (int)mnl_socket_recvfrom(dumps, buffer, sizeof buffer);

		if (left < 0)
			return false;
		for (message = (void *)buffer; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left)) {
			if (message->nlmsg_seq != sequence)
				continue;
			whole &= !(message->nlmsg_flags & NLM_F_DUMP_INTR);
			if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
				return whole && !*(const int *)mnl_nlmsg_get_payload(message);
			keep(dump, message);
		}
	}
	return false;
}

/* Linux announces some changes before it makes them. Its dump of links waits for those. */
static bool dump_everything(void)
{
	struct dump dump = { 0 };
	bool whole = dump_one_kind(&dump, RTM_GETLINK, sizeof(struct ifinfomsg)) &&
		     dump_one_kind(&dump, RTM_GETADDR, sizeof(struct ifaddrmsg)) &&
		     dump_one_kind(&dump, RTM_GETROUTE, sizeof(struct rtmsg)) &&
		     dump_one_kind(&dump, RTM_GETNEIGH, sizeof(struct ndmsg));

	if (whole)
		copy_take_dump(dump.messages, dump.len);
	free(dump.messages);
	return whole;
}

static void read_notifications(bool may_be_in_dump)
{
	alignas(struct nlmsghdr) char buffer[BUFFER_SIZE];

	while (!is_stopping) {
		int left = (int)mnl_socket_recvfrom(events, buffer, sizeof buffer);

		if (left < 0 && errno != ENOBUFS && errno != ENOSPC)
			return;
		needs_dump |= left < 0;
		for (const struct nlmsghdr *message = (void *)buffer;
		     !needs_dump && mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left))
			needs_dump = !copy_take_notification(message, may_be_in_dump);
	}
}

/* Returns whether the copy has all that Linux had when it was called. */
static bool catch_up(void)
{
	read_notifications(false);

	bool has_all = !needs_dump;

	for (unsigned attempt = 0; needs_dump && attempt < DUMP_ATTEMPTS; attempt++) {
		needs_dump = !dump_everything();
		has_all |= !needs_dump;
		read_notifications(true);
	}
	return has_all;
}

static void hand_over(uint64_t ticket)
{
	pthread_mutex_lock(&lock);
	copy_take_changes(&ready);

	bool has_news = !STAILQ_EMPTY(&ready) || ticket > answered;

	if (ticket > answered)
		answered = ticket;
	pthread_mutex_unlock(&lock);
	if (has_news)
		eventfd_write(ready_fd, 1);
}

/* Returns false, and takes nothing, while the last changes have not been collected. */
static bool take_requests(struct requests *requests)
{
	pthread_mutex_lock(&lock);

	bool has_room = STAILQ_EMPTY(&ready);

	if (has_room) {
		*requests = asked;
		asked = (struct requests){ .ticket = asked.ticket };
	}
	pthread_mutex_unlock(&lock);
	return has_room;
}

static void *run(void *unused)
{
	struct pollfd waits[] = { { wake_fd, POLLIN, 0 },
				  { mnl_socket_get_fd(events), POLLIN, 0 } };

	pthread_setname_np(pthread_self(), "mirror"); /* to name another thread takes a file */
	for (;;) {
		struct requests requests;
		eventfd_t rings;

		eventfd_read(wake_fd, &rings);
		if (is_stopping)
			return NULL;
		if (!take_requests(&requests)) { /* Linux queues meanwhile, within its bound */
			poll(waits, 1, -1);
			continue;
		}

		bool has_all = catch_up();

		for (unsigned i = 0; i < requests.link_count; i++)
			copy_retell(requests.links[i]);
		free(requests.links);
		hand_over(has_all ? requests.ticket : 0);
		poll(waits, 2, needs_dump ? RETRY_MS : -1);
	}
}

int mirror_thread_open(const uint32_t linux_tables[ZONES], struct error *error)
{
	const unsigned groups = RTMGRP_LINK | RTMGRP_NEIGH | RTMGRP_IPV4_IFADDR |
				RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE |
				1U << (RTNLGRP_NEXTHOP - 1);
	const int queue_bytes = EVENT_QUEUE_BYTES;

	copy_init(linux_tables);
	wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	ready_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	events = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);
	dumps = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (wake_fd < 0 || ready_fd < 0 || !events || !dumps ||
	    mnl_socket_bind(events, groups, MNL_SOCKET_AUTOPID) < 0 ||
	    mnl_socket_bind(dumps, 0, MNL_SOCKET_AUTOPID) < 0) {
		fail(error, "Cannot open a netlink socket: %s.", strerror(errno));
		return -1;
	}
	/* An overrun only costs a dump, so a refusal here does no harm. */
	setsockopt(mnl_socket_get_fd(events), SOL_SOCKET, SO_RCVBUFFORCE, &queue_bytes,
		   sizeof queue_bytes);
	return ready_fd;
}

bool mirror_thread_start(struct error *error)
{
	int failure = pthread_create(&thread, NULL, run, NULL);

	is_running = !failure;
	return is_running || fail(error, "Cannot start a thread: %s.", strerror(failure));
}

void mirror_thread_stop(void)
{
	if (!is_running)
		return;
	is_stopping = true;
	eventfd_write(wake_fd, 1);
	pthread_join(thread, NULL);
	is_running = false;
}

int mirror_thread_socket(void)
{
	return dumps ? mnl_socket_get_fd(dumps) : -1;
}

void mirror_thread_ask_to_retell(uint32_t link)
{
	if (!is_running) /* it begins by telling everything */
		return;
	pthread_mutex_lock(&lock);
	asked.links = resize_array(asked.links, asked.link_count + 1, sizeof link);
	asked.links[asked.link_count++] = link;
	pthread_mutex_unlock(&lock);
	eventfd_write(wake_fd, 1);
}

uint64_t mirror_thread_ask_to_catch_up(void)
{
	if (!is_running)
		return 0;
	pthread_mutex_lock(&lock);

	uint64_t ticket = ++asked.ticket;

	pthread_mutex_unlock(&lock);
	eventfd_write(wake_fd, 1);
	return ticket;
}

uint64_t mirror_thread_collect(struct changes *changes)
{
	eventfd_t rings;

	eventfd_read(ready_fd, &rings);
	pthread_mutex_lock(&lock);

	uint64_t ticket = answered;

	STAILQ_CONCAT(changes, &ready);
	pthread_mutex_unlock(&lock);
	eventfd_write(wake_fd, 1);
	return ticket;
}
