/* The descriptors that the control thread waits on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct watch {
	int fd;
	void (*ready)(struct watch *watch, uint32_t events); /* it may remove any watch */
};

void watch_init(void);
void watch_add(struct watch *watch); /* for EPOLLIN; makes the descriptor non-blocking */
void watch_for(struct watch *watch, uint32_t events);
void watch_remove(struct watch *watch); /* and leaves the descriptor open */
void watch_close(struct watch *watch);

/* Serves at most one descriptor; they take turns. Returns whether it served one. */
bool watch_wait(int timeout_ms);
