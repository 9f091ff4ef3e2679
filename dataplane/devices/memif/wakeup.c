#include "devices/memif/wakeup.h"

#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SOURCES = 2 }; /* the bell and one client */

bool memif_wakeup_open(struct memif_wakeup *wakeup)
{
	wakeup->fd = epoll_create1(EPOLL_CLOEXEC);
	wakeup->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return wakeup->fd >= 0 && wakeup->bell >= 0 && memif_wakeup_watch(wakeup, wakeup->bell);
}

/* By edge, so that a client's descriptor, which might block, is never read. */
bool memif_wakeup_watch(const struct memif_wakeup *wakeup, int interrupt)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(wakeup->fd, EPOLL_CTL_ADD, interrupt, &edge) == 0;
}

/* Closing it would not do: epoll keeps watch while the client has its own copy. */
void memif_wakeup_unwatch(const struct memif_wakeup *wakeup, int interrupt)
{
	epoll_ctl(wakeup->fd, EPOLL_CTL_DEL, interrupt, NULL);
}

void memif_wakeup_raise(const struct memif_wakeup *wakeup)
{
	eventfd_write(wakeup->bell, 1);
}

void memif_wakeup_clear(const struct memif_wakeup *wakeup)
{
	struct epoll_event edges[SOURCES];

	epoll_wait(wakeup->fd, edges, SOURCES, 0);
}

void memif_wakeup_close(const struct memif_wakeup *wakeup)
{
	if (wakeup->fd >= 0)
		close(wakeup->fd);
	if (wakeup->bell >= 0)
		close(wakeup->bell);
}
