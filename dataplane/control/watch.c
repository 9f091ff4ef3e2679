#include "control/watch.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int epoll_fd;

void watch_init(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		err(EXIT_FAILURE, "cannot make an epoll instance");
}

static void control(int operation, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (epoll_ctl(epoll_fd, operation, watch->fd, &event) < 0)
		warn("cannot watch descriptor %d", watch->fd);
}

void watch_add(struct watch *watch)
{
	fcntl(watch->fd, F_SETFL, fcntl(watch->fd, F_GETFL) | O_NONBLOCK);
	control(EPOLL_CTL_ADD, watch, EPOLLIN);
}

void watch_for(struct watch *watch, uint32_t events)
{
	control(EPOLL_CTL_MOD, watch, events);
}

void watch_remove(struct watch *watch)
{
	control(EPOLL_CTL_DEL, watch, 0);
}

void watch_close(struct watch *watch)
{
	if (watch->fd < 0)
		return;
	watch_remove(watch);
	close(watch->fd);
	watch->fd = -1;
}

bool watch_wait(int timeout_ms)
{
	struct epoll_event event;

	/* One at a time, so that no event outlives a watch that an earlier one removed. */
	if (epoll_wait(epoll_fd, &event, 1, timeout_ms) != 1)
		return false;

	struct watch *watch = event.data.ptr;

	watch->ready(watch, event.events);
	return true;
}
