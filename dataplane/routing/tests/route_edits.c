#include "routing/tests/route_edits.h"

#include <stdlib.h>

#include "base/memory.h"

static struct route *routes;
static unsigned route_count;

static bool share_prefix(const struct route *a, const struct route *b)
{
	return !memcmp(&a->prefix, &b->prefix, sizeof a->prefix);
}

static unsigned place_of(const struct route *route)
{
	for (unsigned i = 0; i < route_count; i++)
		if (share_prefix(&routes[i], route) && routes[i].zone == route->zone &&
		    routes[i].metric == route->metric &&
		    !memcmp(&routes[i].hop, &route->hop, sizeof route->hop))
			return i;
	return route_count;
}

static void replace_prefix_of(const struct route *route)
{
	struct route *chosen = allocate((route_count + 1) * sizeof *chosen);
	unsigned chosen_count = 0;

	for (unsigned i = 0; i < route_count; i++)
		if (share_prefix(&routes[i], route))
			chosen[chosen_count++] = routes[i];
	routes_replace(&route->prefix, chosen, chosen_count);
	free(chosen);
}

void route_add(const struct route *route)
{
	if (place_of(route) == route_count) {
		routes = resize_array(routes, route_count + 1, sizeof *routes);
		routes[route_count++] = *route;
	}
	replace_prefix_of(route);
}

void route_remove(const struct route *route)
{
	unsigned place = place_of(route);

	if (place < route_count)
		memmove(routes + place, routes + place + 1,
			(--route_count - place) * sizeof *routes);
	replace_prefix_of(route);
}
