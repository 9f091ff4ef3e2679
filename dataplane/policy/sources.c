#include "policy/sources.h"

#include <sys/param.h>

static bool leads_to(route_t route, const struct interface *tunnel)
{
	return route < ROUTE_TO_TUNNEL && next_hops[route].kind == HOP_TUNNEL &&
	       next_hops[route].interface == tunnel->id;
}

static bool route_admits(struct claimant sender, struct prefix_match own, struct prefix_match route,
			 struct prefix_match backup)
{
	if (route_kind(route.value) == HOP_LOCAL)
		return false;
	if (route.length <= own.length)
		return route.length < own.length || !route_is_on_link(route.value);
	return leads_to(route.value, sender.tunnel) || backup.length == route.length ||
	       (route_is_to_tunnels_only(route.value) && peek(&sender.tunnel->admits_transit));
}

int source_admitted_slowly(struct claimant sender, enum family family, const uint8_t *source)
{
	struct prefix_match own = prefix_match(sender.prefixes, family, source);
	struct prefix_match inside = prefix_match(&route_tables[INSIDE], family, source);
	struct prefix_match outside = prefix_match(&route_tables[OUTSIDE], family, source);
	struct prefix_match backup =
		prefix_match(&backup_routes[sender.tunnel->id], family, source);

	/* The zones may overlap, so a peer that lists this very address has it. */
	if (route_kind(outside.value) == HOP_LOCAL && own.length < outside.length)
		return -1;
	if (own.value != (sender.claim & ROUTE_ID) || !route_admits(sender, own, inside, backup))
		return -1;
	return (int)MAX(MAX(own.deciding_bits, backup.deciding_bits),
			MAX(inside.deciding_bits, outside.deciding_bits));
}

bool source_is_unclaimed(struct claimant sender, enum family family, const uint8_t *source)
{
	struct prefix_match inside = prefix_match(&route_tables[INSIDE], family, source);

	return (!inside.length || inside.value == sender.claim) &&
	       !is_own_address(OUTSIDE, family, source);
}
