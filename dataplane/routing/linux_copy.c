#include "routing/linux_copy.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/set.h"
#include "routing/linux_routes.h"

struct prefix_entry {
	struct prefix prefix;
	struct linux_route *routes, *dumped;
};

struct neighbour_entry {
	struct linux_neighbour neighbour;
	uint32_t dump; /* the last that had it */
};

struct link {
	struct linux_link state;
	uint32_t dump;
	struct set prefixes; /* with a path by it */
	struct set neighbours;
	struct own_address *addresses;
	unsigned address_count;
};

/* An address that routes name as their preferred source. */
struct source {
	struct address address;
	int users;
};

/* What befalls the paths by a link. */
struct fate {
	const struct link *link;
	enum { CARRIER_CHANGES, DIES, REVIVES, VANISHES } event;
	bool is_for_ipv4_only;
};

static int compare_links(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint32_t));
}

static int compare_addresses(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct address));
}

static struct set prefixes = { .compare = prefix_compare }, links = { .compare = compare_links },
		  sources = { .compare = compare_addresses };
static struct changes untaken = STAILQ_HEAD_INITIALIZER(untaken);
static uint32_t tables[ZONES], dump;
static int routes_by_object, ipv6_multipaths;
static bool is_in_doubt;

static struct link *link_for(uint32_t index)
{
	struct link *link = set_find(&links, &index);

	if (!link) {
		link = allocate(sizeof *link);
		*link = (struct link){ { index, true, true },
				       .prefixes.compare = prefix_compare,
				       .neighbours.compare = compare_addresses };
		set_add(&links, link);
	}
	return link;
}

static struct change *tell(struct change content)
{
	struct change *change =
		allocate(sizeof *change + content.address_count * sizeof *change->addresses);

	*change = content;
	STAILQ_INSERT_TAIL(&untaken, change, in_order);
	return change;
}

static void tell_routes(void *object, void *context)
{
	const struct prefix_entry *entry = object;

	tell((struct change){ .kind = CHANGED_ROUTES,
			      .prefix = entry->prefix,
			      .routes = linux_routes_clone(entry->routes) });
}

static void tell_addresses(const struct link *link)
{
	struct change *change = tell((struct change){ .kind = CHANGED_ADDRESSES,
						      .link = link->state.index,
						      .address_count = link->address_count });

	for (unsigned i = 0; i < link->address_count; i++)
		change->addresses[i] = link->addresses[i];
}

static void tell_neighbour(void *entry, void *link)
{
	tell((struct change){ .kind = CHANGED_NEIGHBOUR,
			      .link = ((struct link *)link)->state.index,
			      .neighbour = ((struct neighbour_entry *)entry)->neighbour });
}

static void count_source(const struct address *address, int step)
{
	struct source *source = set_find(&sources, address);

	if (!source) {
		source = allocate(sizeof *source);
		source->address = *address;
		set_add(&sources, source);
	}
	source->users += step;
	if (!source->users) {
		set_remove(&sources, source);
		free(source);
	}
}

/* With a `step` of 1 or -1, enters its routes in the indexes or takes them out. */
static void index_routes(struct prefix_entry *entry, int step)
{
	for (const struct linux_route *route = entry->routes; route; route = route->next) {
		routes_by_object += route->object ? step : 0;
		ipv6_multipaths += route->takes_siblings && route->path_count > 1 ? step : 0;
		if (route->has_source && route->table != LOCAL_TABLE)
			count_source(&route->source, step);
		for (unsigned i = 0; i < route->path_count; i++) {
			struct set *by_link = &link_for(route->paths[i].link)->prefixes;

			if (step > 0)
				set_add(by_link, entry);
			else
				set_remove(by_link, entry);
		}
	}
}

static struct prefix_entry *entry_for(const struct prefix *prefix)
{
	struct prefix_entry *entry = set_find(&prefixes, prefix);

	if (!entry) {
		entry = allocate(sizeof *entry);
		entry->prefix = *prefix;
		set_add(&prefixes, entry);
	}
	return entry;
}

/* Takes the routes over, and tells of them if they differ. An entry without any is freed. */
static void set_routes(struct prefix_entry *entry, struct linux_route *routes)
{
	for (struct linux_route *route = routes; route; route = route->next)
		for (struct linux_path *path = route->paths;
		     path < route->paths + route->path_count; path++)
			path->is_down = route->path_count > 1 &&
					(path->is_dead || !link_for(path->link)->state.has_carrier);

	bool differs = !linux_routes_equal(entry->routes, routes);

	index_routes(entry, -1);
	linux_routes_free(entry->routes);
	entry->routes = routes;
	index_routes(entry, 1);
	if (differs)
		tell_routes(entry, NULL);
	if (!routes) {
		set_remove(&prefixes, entry);
		free(entry);
	}
}

/* Returns whether Linux keeps the route. */
static bool survives(struct linux_route *route, const struct fate *fate)
{
	bool is_ipv4 = route->prefix.address.family == IPV4, has_life = false;
	unsigned kept = 0;

	if (fate->is_for_ipv4_only && (!is_ipv4 || route->object))
		return true;
	if (route->object) { /* which goes with the carrier, and leaves its groups */
		is_in_doubt |= !fate->link->state.has_carrier;
		return true;
	}
	if (is_ipv4 && route->type == RTN_LOCAL && fate->event == DIES && !fate->is_for_ipv4_only)
		return true;
	for (unsigned i = 0; i < route->path_count; i++) {
		struct linux_path path = route->paths[i];
		bool is_hit = path.link == fate->link->state.index;

		if (is_hit && fate->event == VANISHES) {
			if (is_ipv4)
				return false;
			continue;
		}
		if (is_hit && fate->event != CARRIER_CHANGES)
			path.is_dead = fate->event == DIES;
		has_life |= !path.is_dead;
		route->paths[kept++] = path;
	}
	route->path_count = kept;
	return has_life || (kept && fate->event != DIES);
}

static void meet_fate(void *object, void *fate)
{
	struct prefix_entry *entry = object;
	struct linux_route *routes = linux_routes_clone(entry->routes), **link = &routes;

	while (*link) {
		if (survives(*link, fate))
			link = &(*link)->next;
		else
			linux_routes_unlink(link);
	}
	set_routes(entry, routes);
}

static void befall(struct fate fate)
{
	set_for_each(&fate.link->prefixes, meet_fate, &fate);
}

static struct linux_route *read_route(const struct nlmsghdr *message)
{
	struct linux_route *route = netlink_read_route(message, tables);

	/* With ignore_routes_with_linkdown, Linux calls a path dead that only lacks a carrier. */
	for (unsigned i = 0; route && i < route->path_count; i++) {
		struct linux_link state = link_for(route->paths[i].link)->state;

		route->paths[i].is_dead &= state.has_carrier || !state.is_up;
	}
	return route;
}

static void take_route(const struct nlmsghdr *message, bool may_be_in_dump)
{
	struct linux_route *route = read_route(message);

	if (!route)
		return;

	struct prefix_entry *entry = entry_for(&route->prefix);
	struct linux_route *routes = linux_routes_clone(entry->routes);
	bool is_local = route->table == LOCAL_TABLE;

	if (message->nlmsg_type == RTM_NEWROUTE) {
		linux_routes_add(&routes, route, message->nlmsg_flags);
	} else {
		/* A deletion during a dump can hide another route from it, with no flag to say so.
		 */
		is_in_doubt |= may_be_in_dump && entry->prefix.address.family == IPV6;
		linux_routes_delete(&routes, route);
	}
	/* Among rivals, the same notification twice does not do the same as once. */
	is_in_doubt |=
		may_be_in_dump && !is_local &&
		(linux_routes_have_rivals(routes) || linux_routes_have_rivals(entry->routes));
	set_routes(entry, routes);
}

static void set_neighbour(struct link *link, struct linux_neighbour neighbour, bool is_dumped)
{
	struct neighbour_entry *entry = set_find(&link->neighbours, &neighbour);

	if (!entry && !neighbour.is_resolved)
		return;
	if (!entry) {
		entry = allocate(sizeof *entry);
		entry->neighbour.address = neighbour.address;
		set_add(&link->neighbours, entry);
	}

	bool is_news = !is_dumped || memcmp(&entry->neighbour, &neighbour, sizeof neighbour) != 0;

	*entry = (struct neighbour_entry){ neighbour, dump };
	if (is_news)
		tell_neighbour(entry, link);
	if (!neighbour.is_resolved) {
		set_remove(&link->neighbours, entry);
		free(entry);
	}
}

static void take_neighbour(const struct nlmsghdr *message, bool is_dumped)
{
	struct linux_neighbour neighbour;
	uint32_t index;

	if (netlink_read_neighbour(message, &index, &neighbour) &&
	    (neighbour.is_resolved || set_find(&links, &index)))
		set_neighbour(link_for(index), neighbour, is_dumped);
}

static void forget_lost_neighbour(void *object, void *context)
{
	const struct neighbour_entry *entry = object;
	struct link *link = context;

	if (entry->dump != dump || !link->state.is_up)
		set_neighbour(link, (struct linux_neighbour){ .address = entry->neighbour.address },
			      false);
}

static void insert_address(struct link *link, unsigned place, struct own_address own)
{
	link->addresses = resize_array(link->addresses, link->address_count + 1, sizeof own);
	memmove(link->addresses + place + 1, link->addresses + place,
		(link->address_count++ - place) * sizeof own);
	link->addresses[place] = own;
}

static void take_address(const struct nlmsghdr *message, bool may_be_in_dump)
{
	struct linux_address told;

	if (!netlink_read_address(message, &told))
		return;

	struct link *link = link_for(told.link);
	bool is_ipv4 = told.own.address.family == IPV4, is_alone = true;
	unsigned place = link->address_count;

	for (unsigned i = 0; i < link->address_count; i++) {
		if (!memcmp(&link->addresses[i], &told.own, sizeof told.own))
			place = i;
		else if (link->addresses[i].address.family == told.own.address.family)
			is_alone = false;
	}
	/* Kernels differ in what becomes of a route that loses its source. */
	if (message->nlmsg_type == RTM_DELADDR)
		is_in_doubt |= (may_be_in_dump && link->state.is_up) ||
			       set_find(&sources, &told.own.address);
	if (told.is_usable == (place < link->address_count))
		return;
	if (told.is_usable) /* as Linux orders them */
		insert_address(link, is_ipv4 ? place : 0, told.own);
	else
		memmove(link->addresses + place, link->addresses + place + 1,
			(--link->address_count - place) * sizeof told.own);
	tell_addresses(link);
	if (!link->state.is_up)
		return;
	if (is_ipv4 && is_alone)
		befall((struct fate){ link, told.is_usable ? REVIVES : DIES, true });
	else if (is_alone) /* IPv6 may have been turned on or off there */
		is_in_doubt |= ipv6_multipaths > 0 && link->prefixes.root;
}

static void remove_link(struct link *link)
{
	link->state.is_up = link->state.has_carrier = false;
	befall((struct fate){ link, VANISHES, false });
	set_for_each(&link->neighbours, forget_lost_neighbour, link);
	link->address_count = 0;
	tell_addresses(link);
	if (link->prefixes.root) /* by next-hop objects, until the dump */
		return;
	set_remove(&links, link);
	free(link->addresses);
	free(link);
}

static void take_link(const struct nlmsghdr *message)
{
	struct linux_link told;

	if (!netlink_read_link(message, &told))
		return;

	struct link *link = link_for(told.index);
	struct linux_link before = link->state;

	link->state = told;
	if (message->nlmsg_type == RTM_DELLINK)
		remove_link(link);
	else if (!told.is_up || !before.is_up) /* even if a dump has told of it already */
		befall((struct fate){ link, told.is_up ? REVIVES : DIES, false });
	else if (!told.has_carrier || !before.has_carrier)
		befall((struct fate){ link, CARRIER_CHANGES, false });
}

bool copy_take_notification(const struct nlmsghdr *message, bool may_be_in_dump)
{
	is_in_doubt = false;
	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
		take_link(message);
		break;
	case RTM_NEWADDR:
	case RTM_DELADDR:
		take_address(message, may_be_in_dump);
		break;
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		take_route(message, may_be_in_dump);
		break;
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		take_neighbour(message, false);
		break;
	case RTM_DELNEXTHOP: /* it takes routes and members of groups with it, unannounced */
		return !routes_by_object;
	default:
		break;
	}
	return !is_in_doubt;
}

static void take_dumped(const struct nlmsghdr *message)
{
	struct linux_address address;
	struct linux_route *route;
	struct linux_link state;
	struct link *link;

	if (message->nlmsg_type == RTM_NEWLINK && netlink_read_link(message, &state)) {
		link = link_for(state.index);
		link->state = state;
		link->dump = dump;
		link->address_count = 0;
	} else if (message->nlmsg_type == RTM_NEWADDR && netlink_read_address(message, &address) &&
		   address.is_usable) {
		link = link_for(address.link);
		insert_address(link, link->address_count, address.own);
	} else if (message->nlmsg_type == RTM_NEWROUTE) {
		route = read_route(message);
		if (route) /* an IPv6 dump may repeat one */
			linux_routes_add(&entry_for(&route->prefix)->dumped, route, NLM_F_APPEND);
	} else if (message->nlmsg_type == RTM_NEWNEIGH) {
		take_neighbour(message, true);
	}
}

static void adopt_if_dumped(void *object, void *context)
{
	struct prefix_entry *entry = object;

	if (entry->dumped)
		set_routes(entry, entry->dumped);
}

static void forget_unless_dumped(void *object, void *context)
{
	struct prefix_entry *entry = object;

	if (entry->dumped)
		entry->dumped = NULL;
	else
		set_routes(entry, NULL);
}

static void finish_link(void *object, void *context)
{
	struct link *link = object;

	set_for_each(&link->neighbours, forget_lost_neighbour, link);
	if (link->dump == dump || link->prefixes.root) /* the latter came during the dump */
		tell_addresses(link);
	else
		remove_link(link);
}

void copy_take_dump(const void *messages, size_t len)
{
	int left = (int)len;

	dump++;
	for (const struct nlmsghdr *message = messages; mnl_nlmsg_ok(message, left);
	     message = mnl_nlmsg_next(message, &left))
		take_dumped(message);
	set_for_each(&prefixes, adopt_if_dumped, NULL);
	set_for_each(&prefixes, forget_unless_dumped, NULL);
	set_for_each(&links, finish_link, NULL);
}

void copy_retell(uint32_t index)
{
	struct link *link = set_find(&links, &index);

	if (!link)
		return;
	tell_addresses(link);
	set_for_each(&link->neighbours, tell_neighbour, link);
	set_for_each(&link->prefixes, tell_routes, NULL);
}

void copy_take_changes(struct changes *changes)
{
	STAILQ_CONCAT(changes, &untaken);
}

void copy_init(const uint32_t linux_tables[ZONES])
{
	memcpy(tables, linux_tables, sizeof tables);
}

void change_free(struct change *change)
{
	linux_routes_free(change->routes);
	free(change);
}
