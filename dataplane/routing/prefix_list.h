/* Lists and sets of prefixes, for the control thread. */
#pragma once

#include "base/set.h"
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

/* For many prefixes that change a few at a time. Zeroed, it is empty; a member begins with
 * its prefix. */
struct prefix_set {
	struct set members;
};

enum prefix_edit { PREFIXES_REPLACE, PREFIXES_ADD, PREFIXES_REMOVE };

/* Visits as prefix_list_replace() does. Only replacing looks at the other members. */
void prefix_set_edit(struct prefix_set *set, enum prefix_edit edit, struct prefix_list prefixes,
		     prefix_visitor *visit, void *context);
