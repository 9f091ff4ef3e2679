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
