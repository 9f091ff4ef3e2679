/* Reads Linux's route messages. Each reader declines one that is not about the twins. */
#pragma once

#include <linux/netlink.h>

#include "routing/routes.h"

struct linux_neighbour {
	unsigned port;
	struct address address;
	const uint8_t *mac; /* in the message; NULL if the neighbour is gone or unresolved */
	bool stale;
};

struct interface *netlink_read_interface(const struct nlmsghdr *link_or_address);
struct interface *netlink_read_address(const struct nlmsghdr *message, struct own_address *address);
bool netlink_read_route(const struct nlmsghdr *message, const uint32_t tables[ZONES],
			enum zone zone, struct route *route);
bool netlink_read_neighbour(const struct nlmsghdr *message, struct linux_neighbour *neighbour);
