#include "routing/routes.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/set.h"

struct path {
	struct path *next;
	LIST_ENTRY(path) by_interface;
	struct destination *destination;
	struct group_member member;
	uint32_t metric;
	bool is_further_path, is_listed_as_backup;
};

/* All that is known of one prefix. */
struct destination {
	struct prefix prefix;
	uint8_t zone;
	bool is_held;
	uint32_t claimant;
	struct path *paths;	  /* the best first */
	struct shared_hop *group; /* if the best route is one */
};

struct prefix_table route_tables[ZONES], backup_routes[INTERFACE_IDS];

static struct set destinations[ZONES] = { { .compare = prefix_compare },
					  { .compare = prefix_compare } };
static LIST_HEAD(, path) paths_by_interface[INTERFACE_IDS];
static bool lacks_source, has_news_of_sources;

static const struct next_hop *hop_of(const struct path *path)
{
	return &next_hops[next_hop_id(path->member.hop)];
}

static bool has_interface(const struct path *path)
{
	return hop_of(path)->kind != HOP_NONE && hop_of(path)->kind != HOP_BLACKHOLE;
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

static uint64_t rank(const struct path *path)
{
	return (uint64_t)(hop_of(path)->kind != HOP_LOCAL) << 32 | path->metric;
}

static struct path *new_path(struct destination *destination, const struct route *route)
{
	struct path *path = allocate(sizeof *path);

	*path = (struct path){ .destination = destination,
			       .member = { next_hop_use(&route->hop), route->weight,
					   route->is_down },
			       .metric = route->metric,
			       .is_further_path = route->is_further_path };
	if (has_interface(path))
		LIST_INSERT_HEAD(&paths_by_interface[route->hop.interface], path, by_interface);
	return path;
}

static void add_path(struct destination *destination, const struct route *route)
{
	struct path *path = new_path(destination, route), **link = &destination->paths;

	while (*link && rank(*link) <= rank(path))
		link = &(*link)->next;
	path->next = *link;
	*link = path;
}

static bool has_backup_by(const struct destination *destination, unsigned tunnel)
{
	for (const struct path *path = destination->paths; path; path = path->next)
		if (path->is_listed_as_backup && hop_of(path)->interface == tunnel)
			return true;
	return false;
}

static void update_backup(const struct destination *destination, const struct path *path)
{
	unsigned tunnel = hop_of(path)->interface;

	if (hop_of(path)->kind == HOP_TUNNEL)
		prefix_table_set(&backup_routes[tunnel], &destination->prefix,
				 has_backup_by(destination, tunnel));
}

/* Where the best route leads, if there is one. A path that has no interface gets no share. */
static route_t use_best_route(struct destination *destination)
{
	const struct path *best = destination->paths, *path = best;
	struct group_member *members = NULL;
	unsigned member_count = 0;

	destination->group = NULL;
	if (!best)
		return destination->is_held ? UNREACHABLE_ID : 0;
	do {
		if (has_interface(path)) {
			members = resize_array(members, member_count + 1, sizeof *members);
			members[member_count++] = path->member;
		}
		path = path->next;
	} while (path && path->is_further_path);
	if (member_count > 1)
		destination->group = group_use(members, member_count);

	route_t route =
		next_hop_id(destination->group ?: (member_count ? members : &best->member)->hop);

	free(members);
	return route;
}

static void set_route(const struct destination *destination, route_t route)
{
	struct prefix_table *table = &route_tables[destination->zone];

	if (destination->zone == OUTSIDE)
		has_news_of_sources |=
			lacks_source || route_kind(route) == HOP_LOCAL ||
			route_kind(prefix_table_get(table, &destination->prefix)) == HOP_LOCAL;
	prefix_table_set(table, &destination->prefix, route);
}

/*
 * Puts the winner in the table, and only then lets go of the paths that are `gone`, so that no
 * packet finds a gap. Forgets a prefix that has no winner.
 */
static void elect(struct destination *destination, struct path *gone)
{
	struct shared_hop *old_group = destination->group;
	route_t route = use_best_route(destination);

	for (struct path *path = destination->paths; path; path = path->next) {
		path->is_listed_as_backup = hop_of(path)->kind == HOP_TUNNEL &&
					    (path != destination->paths || destination->group);
		if (path->is_listed_as_backup)
			update_backup(destination, path);
	}
	if (destination->claimant && route_kind(route) != HOP_LOCAL)
		route = destination->claimant |
			(destination->claimant & ROUTE_TO_TUNNEL ? 0 : ROUTE_TO_PEER);
	set_route(destination, route);
	if (destination->paths)
		update_backup(destination, destination->paths);
	next_hop_release(old_group);
	while (gone) {
		struct path *path = gone;

		gone = path->next;
		update_backup(destination, path);
		if (has_interface(path))
			LIST_REMOVE(path, by_interface);
		next_hop_release(path->member.hop);
		free(path);
	}
	if (!route) {
		set_remove(&destinations[destination->zone], destination);
		free(destination);
	}
}

void routes_replace(const struct prefix *prefix, const struct route *routes, unsigned route_count)
{
	for (enum zone zone = 0; zone < ZONES; zone++) {
		struct destination *destination = destination_for(zone, prefix);
		struct path *old = destination->paths;

		destination->paths = NULL;
		for (unsigned i = 0; i < route_count; i++)
			if (routes[i].zone == zone)
				add_path(destination, &routes[i]);
		elect(destination, old);
	}
}

void routes_forget_interface(unsigned id)
{
	while (!LIST_EMPTY(&paths_by_interface[id])) {
		struct path *path = LIST_FIRST(&paths_by_interface[id]);
		struct destination *destination = path->destination;
		struct path **link = &destination->paths;
		struct route blackhole = { .metric = path->metric,
					   .hop.kind = HOP_BLACKHOLE,
					   .is_further_path = path->is_further_path };
		bool is_own =
			hop_of(path)->kind == HOP_LOCAL || hop_of(path)->kind == HOP_BROADCAST;

		while (*link != path)
			link = &(*link)->next;
		*link = path->next;
		if (!is_own) {
			*link = new_path(destination, &blackhole);
			(*link)->next = path->next;
		}
		path->next = NULL;
		elect(destination, path);
	}
}

void route_claim(const struct prefix *prefix, uint32_t claimant)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	destination->claimant = claimant;
	elect(destination, NULL);
}

void route_unclaim(const struct prefix *prefix, uint32_t claimant)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	if (destination->claimant == claimant)
		destination->claimant = 0;
	elect(destination, NULL);
}

static void hold(const struct prefix *prefix, bool is_present, void *context)
{
	struct destination *destination = destination_for(INSIDE, prefix);

	destination->is_held = is_present;
	elect(destination, NULL);
}

void routes_hold(enum prefix_edit edit, struct prefix_list prefixes)
{
	static struct prefix_set held;

	prefix_set_edit(&held, edit, prefixes, hold, NULL);
}

/* `local` is not hashed: route_source() chooses it by the member, which must then stay. */
route_t group_member_between(route_t group, enum zone zone, enum family family,
			     const uint8_t *local, const uint8_t *remote)
{
	route_t own = local ? route_lookup(zone, family, local) : 0;
	struct address address = address_from(family, remote);

	return group_member_for_address(group, &address,
					route_kind(own) == HOP_LOCAL ? next_hops[own].interface :
								       INTERFACE_IDS);
}

static const struct address *source_by(const struct next_hop *hop,
				       const struct address *destination)
{
	bool by_gateway = hop->has_gateway && hop->gateway.family == destination->family;

	if (hop->has_source)
		return &hop->source;
	return interface_source(interface_by_id(hop->interface),
				by_gateway ? &hop->gateway : destination);
}

const struct address *route_source(enum zone zone, const struct address *destination)
{
	route_t route = route_between(zone, destination->family, NULL, destination->bytes);
	const struct address *source =
		route_kind(route) == HOP_PORT ? source_by(&next_hops[route], destination) : NULL;

	if (zone == OUTSIDE)
		lacks_source |= !source || !is_own_address(zone, source->family, source->bytes);
	return source;
}

bool routes_take_news_of_sources(void)
{
	bool has_news = has_news_of_sources;

	if (has_news)
		has_news_of_sources = lacks_source = false;
	return has_news;
}
