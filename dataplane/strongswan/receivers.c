/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each of these sockets is bound to one outside interface, and charon may make none. So as ports
 * come and go, whichever agent is running connects to a socket that charon has inherited.
 *
 * A request is an interface's index, with the sockets that replace its own; with none, it is heard
 * no more. The reply is `heard`, up to its last index. api/penstock/ipsec/sockets.py is the client.
 */
#include "receivers.h"

#include "plugin.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <threading/thread.h>
#include <unistd.h>

enum { MAX_INTERFACES = 1024, SOCKETS_PER_INTERFACE = 4 };

struct sockets {
	unsigned count;
	int fds[SOCKETS_PER_INTERFACE];
};

static struct {
	uint32_t count;
	uint32_t indexes[MAX_INTERFACES];
} heard;
static struct sockets sockets_of[MAX_INTERFACES]; /* in the order of `heard` */
static int poller, listener, agent = -1;

static bool watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* Closing is not enough while the agent still has its copy. */
static void discard(int fd)
{
	epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
}

static void discard_all(const struct sockets *sockets)
{
	for (unsigned i = 0; i < sockets->count; i++)
		discard(sockets->fds[i]);
}

static void stop_hearing(uint32_t index)
{
	for (unsigned i = 0; i < heard.count; i++) {
		if (heard.indexes[i] == index) {
			discard_all(&sockets_of[i]);
			heard.indexes[i] = heard.indexes[--heard.count];
			sockets_of[i] = sockets_of[heard.count];
			return;
		}
	}
}

static bool start_hearing(uint32_t index, const struct sockets *sockets)
{
	if (!sockets->count || heard.count == MAX_INTERFACES)
		return false;
	for (unsigned i = 0; i < sockets->count; i++) {
		if (!watch(sockets->fds[i]))
			return false;
	}
	sockets_of[heard.count] = *sockets;
	heard.indexes[heard.count++] = index;
	return true;
}

/* False once the agent has hung up. */
static bool serve_request(void)
{
	struct sockets sockets = { 0 };
	uint32_t index = 0;
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(sockets.fds))];
	} rights;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &index, sizeof(index) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(sizeof(sockets.fds)),
	};

	if (recvmsg(agent, &message, MSG_DONTWAIT) <= 0)
		return false;
	if (CMSG_FIRSTHDR(&message)) {
		sockets.count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(sockets.fds, rights.room + CMSG_LEN(0), sockets.count * sizeof(int));
	}
	stop_hearing(index);
	if (message.msg_flags & MSG_CTRUNC || !start_hearing(index, &sockets))
		discard_all(&sockets);
	return send(agent, &heard, (1 + heard.count) * sizeof(uint32_t),
		    MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void hang_up(void)
{
	if (agent >= 0)
		discard(agent);
	agent = -1;
}

int receivers_wait(void)
{
	bool was_cancelable = thread_cancelability(TRUE);
	struct epoll_event event;
	/* epoll puts what it reports last in line, so a flood on one socket starves no other. */
	int ready = epoll_wait(poller, &event, 1, -1);

	thread_cancelability(was_cancelable);
	if (ready <= 0)
		return -1;
	if (event.data.fd == listener) {
		hang_up();
		agent = accept(listener, NULL, NULL);
		if (!watch(agent))
			hang_up();
	} else if (event.data.fd != agent) {
		return event.data.fd;
	} else if (!serve_request()) {
		hang_up();
	}
	return -1;
}

bool receivers_open(void)
{
	listener = lib->settings->get_int(lib->settings, SETTING("handover"), -1);
	poller = epoll_create1(0);
	return watch(listener);
}
