/* Keeps the routes, neighbours and addresses equal to Linux's, over netlink. Control thread. */
#pragma once

#include "base/error.h"
#include "interfaces/interface.h"

/*
 * Returns a descriptor that is readable when mirror_update() has work, or -1. `helper_socket` takes
 * each `struct neighbour_request`.
 */
int mirror_open(const uint32_t linux_tables[ZONES], int helper_socket, struct error *error);

/* Linux's index of an interface, or 0. */
unsigned mirror_index_of(const char *name);

/*
 * Applies every change that Linux has made so far. Returns whether the source address for a far end
 * may have changed: with the addresses, or with a route that leads to it again.
 */
bool mirror_update(void);

/* Has the next update read everything again, as it must when an interface comes or goes. */
void mirror_invalidate(void);

/* True while Linux changes too fast to be read; update again soon. */
bool mirror_is_behind(void);

/* Has Linux resolve a neighbour, or confirm a stale one. It never sees the traffic itself. */
void mirror_solicit(const struct interface *port, const struct address *neighbour);
