/*
 * The thread that reads netlink, and the control thread's side of the hand-over. They share only a
 * list of changes and a few requests, under a lock that is never held for long.
 */
#pragma once

#include "routing/linux_copy.h"

/* Returns a descriptor that is readable when there is something to collect, or -1. */
int mirror_thread_open(const uint32_t linux_tables[ZONES], struct error *error);
bool mirror_thread_start(struct error *error);
void mirror_thread_stop(void);

/* A socket for ioctl(), or -1 before it is open. */
int mirror_thread_socket(void);

void mirror_thread_ask_to_retell(uint32_t link);

/* Returns a ticket, which is answered once the thread has read all that Linux holds now. */
uint64_t mirror_thread_ask_to_catch_up(void);

/* Moves what is ready to the end of `changes`. Returns the last ticket that those answer. */
uint64_t mirror_thread_collect(struct changes *changes);
