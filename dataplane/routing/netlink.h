/* Reads Linux's rtnetlink messages, in Linux's own terms: a link is an interface's index there. */
#pragma once

#include <linux/netlink.h>

#include "routing/neighbours.h"

struct linux_link {
	uint32_t index;
	bool is_up, has_carrier;
};

struct linux_address {
	uint32_t link;
	struct own_address own;
	bool is_usable; /* not deleted, tentative or a duplicate */
};

struct linux_neighbour {
	struct address address;
	uint8_t mac[MAC_LEN];
	bool is_resolved, is_stale;
};

struct linux_path {
	uint32_t link;
	uint16_t weight;
	bool is_dead; /* Linux removes a route when all of its paths are */
	bool is_down; /* dead or without a carrier; kept up only where there are several */
	bool has_gateway;
	struct address gateway;
};

enum { LOCAL_TABLE = ZONES };

struct linux_route {
	struct linux_route *next;
	struct prefix prefix;
	uint8_t table; /* a zone, or LOCAL_TABLE */
	uint8_t type;  /* RTN_UNICAST and so on */
	bool has_source;
	bool takes_siblings; /* IPv6 joins all such routes of one metric into one */
	struct address source;
	uint32_t metric;
	uint32_t object;  /* the id of its next-hop object, or 0 */
	uint32_t details; /* a hash of what else tells two IPv4 routes apart */
	unsigned path_count;
	struct linux_path paths[]; /* at least one */
};

static inline size_t linux_route_size(unsigned path_count)
{
	return sizeof(struct linux_route) + path_count * sizeof(struct linux_path);
}

/* Each declines a message of a kind that is not mirrored. */
bool netlink_read_link(const struct nlmsghdr *message, struct linux_link *link);
bool netlink_read_address(const struct nlmsghdr *message, struct linux_address *address);
bool netlink_read_neighbour(const struct nlmsghdr *message, uint32_t *link,
			    struct linux_neighbour *neighbour);
/* For free(), or NULL. */
struct linux_route *netlink_read_route(const struct nlmsghdr *message,
				       const uint32_t tables[ZONES]);
