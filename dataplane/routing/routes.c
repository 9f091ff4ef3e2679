#include "routing/routes.h"

#include <stdlib.h>

#include "base/ids.h"
#include "base/memory.h"
#include "base/set.h"

/* A next hop, shared by the routes that use it. */
struct shared_hop {
	struct next_hop hop;
	uint32_t id, users;
};

struct candidate {
	struct candidate *next;
	struct shared_hop *via;
	uint32_t metric;
	uint32_t refresh; /* in which it was last added */
	bool is_listed_as_backup;
};

/* All that is known of one prefix. */
struct destination {
	struct prefix prefix;
	uint8_t zone;
	bool is_held;
	uint32_t claimant;
	struct candidate *candidates; /* the best first */
};

enum { BLACKHOLE_ID = 1, UNREACHABLE_ID };

struct prefix_table route_tables[ZONES], backup_routes[INTERFACE_IDS];
struct next_hop next_hops[NEXT_HOP_IDS] = { [BLACKHOLE_ID].kind = HOP_BLACKHOLE };

static int compare_hops(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct next_hop));
}

static struct set shared_hops = { .compare = compare_hops };
static struct set destinations[ZONES] = { { .compare = prefix_compare },
					  { .compare = prefix_compare } };
static struct id_pool hop_ids = { .end = NEXT_HOP_IDS, .highest = UNREACHABLE_ID };
static uint32_t refresh;

static struct shared_hop *use_hop(const struct next_hop *hop)
{
	struct shared_hop *shared = set_find(&shared_hops, hop);

	if (!shared) {
		shared = allocate(sizeof *shared);
		shared->hop = *hop;
		shared->id = id_take(&hop_ids);
		/* Out of ids, the route still must not yield to a wider one. */
		if (shared->id)
			next_hops[shared->id] = *hop;
		else
			shared->id = BLACKHOLE_ID;
		set_add(&shared_hops, shared);
	}
	shared->users++;
	return shared;
}

static void list_as_backup(const struct destination *destination, struct candidate *candidate,
			   bool is_backup)
{
	if (is_backup || candidate->is_listed_as_backup)
		prefix_table_set(&backup_routes[candidate->via->hop.interface],
				 &destination->prefix, is_backup);
	candidate->is_listed_as_backup = is_backup;
}

static void remove_candidate(const struct destination *destination, struct candidate **link)
{
	struct candidate *candidate = *link;
	struct shared_hop *shared = candidate->via;

	list_as_backup(destination, candidate, false);
	*link = candidate->next;
	free(candidate);
	if (--shared->users)
		return;
	set_remove(&shared_hops, shared);
	if (shared->id != BLACKHOLE_ID)
		id_retire(&hop_ids, shared->id);
	free(shared);
}

static struct destination *destination_for(enum zone zone, const struct prefix *prefix)
{
	struct destination *destination = set_find(&destinations[zone], prefix);

	if (!destination) {
		destination = allocate(sizeof *destination);
		destination->prefix = *prefix;
		destination->zone = zone;
		set_add(&destinations[zone], destination);
	}
	return destination;
}

/* Puts the winner in the table, and forgets a prefix that has none. */
static void elect(struct destination *destination)
{
	struct candidate *best = destination->candidates;
	route_t route = destination->is_held ? UNREACHABLE_ID : 0;

	if (best)
		route = best->via->id;
	for (struct candidate *each = best; each; each = each->next)
		list_as_backup(destination, each,
			       each != best && each->via->hop.kind == HOP_TUNNEL);
	if (destination->claimant && route_kind(route) != HOP_LOCAL)
		route = destination->claimant |
			(destination->claimant & ROUTE_TO_ESP ? 0 : ROUTE_TO_PEER);
	prefix_table_set(&route_tables[destination->zone], &destination->prefix, route);
	if (!route) {
		set_remove(&destinations[destination->zone], destination);
		free(destination);
	}
}

/* The link that holds this very route, or else the end of the list. */
static struct candidate **find_candidate(struct destination *destination, const struct route *route)
{
	struct candidate **link = &destination->candidates;

	while (*link && ((*link)->metric != route->metric ||
			 compare_hops(&(*link)->via->hop, &route->hop) != 0))
		link = &(*link)->next;
	return link;
}

static uint64_t rank(const struct candidate *candidate)
{
	return (uint64_t)(candidate->via->hop.kind != HOP_LOCAL) << 32 | candidate->metric;
}

void route_add(const struct route *route)
{
	struct destination *destination = destination_for(route->zone, &route->prefix);
	struct candidate **link = find_candidate(destination, route), *candidate = *link;

	if (candidate && candidate->refresh == refresh)
		return;
	if (candidate) {
		*link = candidate->next;
	} else {
		candidate = allocate(sizeof *candidate);
		candidate->via = use_hop(&route->hop);
		candidate->metric = route->metric;
	}
	candidate->refresh = refresh;

	/* Behind its equals: after a refresh they stand in the order in which Linux lists them. */
	link = &destination->candidates;
	while (*link && rank(*link) <= rank(candidate))
		link = &(*link)->next;
	candidate->next = *link;
	*link = candidate;
	elect(destination);
}

void route_remove(const struct route *route)
{
	struct destination *destination = destination_for(route->zone, &route->prefix);
	struct candidate **link = find_candidate(destination, route);

	if (*link)
		remove_candidate(destination, link);
	elect(destination);
}

bool route_has_rival(const struct route *route)
{
	struct destination *destination = set_find(&destinations[route->zone], &route->prefix);

	if (!destination)
		return false;

	const struct candidate *itself = *find_candidate(destination, route);

	for (const struct candidate *other = destination->candidates; other; other = other->next)
		if (other != itself && other->metric == route->metric)
			return true;
	return false;
}

void routes_begin_refresh(void)
{
	refresh++;
}

static void remove_unrefreshed(void *object, void *context)
{
	struct destination *destination = object;
	struct candidate **link = &destination->candidates;

	while (*link) {
		if ((*link)->refresh == refresh)
			link = &(*link)->next;
		else
			remove_candidate(destination, link);
	}
	elect(destination);
}

void routes_end_refresh(void)
{
	for (enum zone zone = 0; zone < ZONES; zone++)
		set_for_each(&destinations[zone], remove_unrefreshed, NULL);
}

void route_claim(const struct prefix *prefix, uint32_t claimant)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	destination->claimant = claimant;
	elect(destination);
}

void route_unclaim(const struct prefix *prefix, uint32_t claimant)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	if (destination->claimant == claimant)
		destination->claimant = 0;
	elect(destination);
}

static void hold(const struct prefix *prefix, bool is_present, void *context)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	destination->is_held = is_present;
	elect(destination);
}

void routes_hold(struct prefix_list prefixes)
{
	static struct prefix_list held;

	prefix_list_replace(&held, prefixes, hold, NULL);
}

const struct address *route_source(enum zone zone, const struct address *destination)
{
	route_t route = route_lookup(zone, destination->family, destination->bytes);

	if (route_kind(route) != HOP_PORT)
		return NULL;

	const struct next_hop *hop = &next_hops[route];
	bool by_gateway = hop->has_gateway && hop->gateway.family == destination->family;

	if (hop->has_source)
		return &hop->source;
	return interface_source(interface_by_id(hop->interface),
				by_gateway ? &hop->gateway : destination);
}
