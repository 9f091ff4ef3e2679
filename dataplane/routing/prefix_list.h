/* Lists of prefixes, for the control thread. */
#pragma once

#include "net/address.h"

struct prefix_list {
	struct prefix *each;
	unsigned count;
};

/* Told of a prefix that a list has, or has lost. */
typedef void prefix_visitor(const struct prefix *prefix, bool is_present, void *context);

/*
 * Makes `kept` a sorted copy of `wanted`. It visits each of those first, and then each that has
 * gone, so a prefix that stays is never absent meanwhile.
 */
void prefix_list_replace(struct prefix_list *kept, struct prefix_list wanted, prefix_visitor *visit,
			 void *context);
