#include "routing/prefix_list.h"

#include <stdlib.h>

#include "base/memory.h"

void prefix_list_replace(struct prefix_list *kept, struct prefix_list wanted, prefix_visitor *visit,
			 void *context)
{
	struct prefix *sorted = NULL;

	if (wanted.count) {
		sorted = allocate(wanted.count * sizeof *sorted);
		memcpy(sorted, wanted.each, wanted.count * sizeof *sorted);
		qsort(sorted, wanted.count, sizeof *sorted, prefix_compare);
	}
	for (unsigned i = 0; i < wanted.count; i++)
		visit(&sorted[i], true, context);
	for (unsigned i = 0; i < kept->count; i++)
		if (!sorted ||
		    !bsearch(&kept->each[i], sorted, wanted.count, sizeof *sorted, prefix_compare))
			visit(&kept->each[i], false, context);
	free(kept->each);
	*kept = (struct prefix_list){ sorted, wanted.count };
}

struct member {
	struct prefix prefix;
	bool is_unwanted;
};

struct editing {
	struct set *members;
	prefix_visitor *visit;
	void *context;
};

static void mark_unwanted(void *member, void *context)
{
	((struct member *)member)->is_unwanted = true;
}

static void remove_if_unwanted(void *object, void *context)
{
	const struct editing *editing = context;
	struct member *member = object;

	if (!member->is_unwanted)
		return;
	editing->visit(&member->prefix, false, editing->context);
	set_remove(editing->members, member);
	free(member);
}

void prefix_set_edit(struct prefix_set *set, enum prefix_edit edit, struct prefix_list prefixes,
		     prefix_visitor *visit, void *context)
{
	struct editing editing = { &set->members, visit, context };

	set->members.compare = prefix_compare;
	if (edit == PREFIXES_REPLACE)
		set_for_each(&set->members, mark_unwanted, NULL);
	for (unsigned i = 0; i < prefixes.count; i++) {
		struct member *member = set_find(&set->members, &prefixes.each[i]);

		if (!member) {
			member = allocate(sizeof *member);
			member->prefix = prefixes.each[i];
			set_add(&set->members, member);
		}
		member->is_unwanted = edit == PREFIXES_REMOVE;
		if (member->is_unwanted)
			remove_if_unwanted(member, &editing);
		else
			visit(&member->prefix, true, context);
	}
	if (edit == PREFIXES_REPLACE)
		set_for_each(&set->members, remove_if_unwanted, &editing);
}
