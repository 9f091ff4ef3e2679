/* The Ethernet multicast groups that Linux has joined on TAP interfaces. */
#pragma once

#include <rte_ether.h>
#include <stdbool.h>

enum { MAX_MULTICAST_GROUPS = 64 }; /* iavf takes no more */

/* Those that neighbour discovery needs come first, since a NIC may keep only the first few. */
struct multicast_list {
	unsigned count;
	struct rte_ether_addr groups[MAX_MULTICAST_GROUPS];
};

/* Linux's table for this network namespace, or -1. Reading it later takes no privilege. */
int multicast_table_open(void);

/*
 * The groups of all these interfaces, whose indexes it sorts. All-nodes is always in the list.
 * Returns false if the table cannot be read.
 */
bool multicast_table_read(int table, unsigned *linux_indexes, unsigned count,
			  struct multicast_list *list);
