/*
 * Linux's routes for one prefix, and what each notification does to them. The list is in the order
 * of table and metric, and then in Linux's.
 */
#pragma once

#include "routing/netlink.h"

/* These take the route over. `flags` are the notification's. */
void linux_routes_add(struct linux_route **list, struct linux_route *route, unsigned flags);
void linux_routes_delete(struct linux_route **list, struct linux_route *route);

/* A rival is another route with the same table and metric. */
bool linux_routes_have_rivals(const struct linux_route *list);
bool linux_routes_equal(const struct linux_route *one, const struct linux_route *other);
struct linux_route *linux_routes_clone(const struct linux_route *list);

void linux_routes_unlink(struct linux_route **link); /* frees that one */
void linux_routes_free(struct linux_route *list);
