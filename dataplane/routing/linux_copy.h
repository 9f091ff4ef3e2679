/*
 * A copy of what Linux holds, which turns its messages into differences. It also does what Linux
 * does without a word, such as removing a link's IPv4 routes when that goes down, so that a dump is
 * seldom needed. It knows nothing of ports and tunnels, and belongs to the mirror's thread.
 */
#pragma once

#include <sys/queue.h>

#include "routing/netlink.h"

/* All that Linux now has of one prefix's routes, one link's addresses, or one neighbour. */
struct change {
	STAILQ_ENTRY(change) in_order;
	enum { CHANGED_ROUTES, CHANGED_ADDRESSES, CHANGED_NEIGHBOUR } kind;
	struct prefix prefix;
	struct linux_route *routes;
	uint32_t link;
	struct linux_neighbour neighbour;
	unsigned address_count;
	struct own_address addresses[];
};

STAILQ_HEAD(changes, change);

void change_free(struct change *change);

void copy_init(const uint32_t linux_tables[ZONES]);

/*
 * Returns false if only a dump can tell what Linux now holds. `may_be_in_dump` is for one that came
 * while the last dump was read.
 */
bool copy_take_notification(const struct nlmsghdr *message, bool may_be_in_dump);

/* Takes the messages of a whole dump, the links' first. What it lacks goes last. */
void copy_take_dump(const void *messages, size_t len);

/* Tells again of all that names this link. */
void copy_retell(uint32_t index);

/* Moves the differences so far to the end of `changes`. */
void copy_take_changes(struct changes *changes);
