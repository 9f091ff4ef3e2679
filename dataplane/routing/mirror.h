/*
 * Keeps the routes, neighbours and addresses equal to Linux's. A thread of its own reads netlink
 * and finds the differences; the control thread, which makes these calls, applies them.
 */
#pragma once

#include "base/error.h"
#include "interfaces/interface.h"

/*
 * Returns a descriptor that is readable when mirror_update() has work, or -1. `helper_socket` takes
 * each `struct neighbour_request`.
 */
int mirror_open(const uint32_t linux_tables[ZONES], int helper_socket, struct error *error);

/* Once the process is confined: the thread inherits that, and the caller's cores. */
bool mirror_start(struct error *error);
void mirror_stop(void);

/* Linux's index of an interface, or 0. */
unsigned mirror_index_of(const char *name);

/*
 * For an interface that has got its `linux_index`, and one that is going. To change its zones, call
 * the second and then the first.
 */
void mirror_attach(const struct interface *interface);
void mirror_detach(const struct interface *interface);

/*
 * Applies a bounded piece of the differences. Returns whether the source address for a far end may
 * have changed: with the addresses, or with a route that leads to it again.
 */
bool mirror_update(void);

/* True while there is more to apply, which the descriptor does not show. */
bool mirror_is_behind(void);

/* A ticket is in force once the tables have all that Linux held when it was taken. */
uint64_t mirror_take_ticket(void);
bool mirror_is_in_force(uint64_t ticket);

/* Has Linux resolve a neighbour, or confirm a stale one. It never sees the traffic itself. */
void mirror_solicit(const struct interface *port, const struct address *neighbour);
