#include "routing/mirror.h"

#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "routing/mirror_thread.h"
#include "routing/routes.h"
#include "routing/solicitation.h"

enum { CHANGES_PER_UPDATE = 128 };

static struct changes collected = STAILQ_HEAD_INITIALIZER(collected);
static uint64_t ticket_collected, ticket_in_force;
static bool has_new_addresses;
static int helper = -1;

static bool is_in_zone(const struct interface *interface, enum zone zone)
{
	return interface && in_zone(interface, zone);
}

/* Returns false if the path has no place in that zone's table. */
static bool find_hop(const struct linux_route *route, const struct linux_path *path, enum zone zone,
		     struct next_hop *hop)
{
	const struct interface *tuntap = path->link ? interface_by_linux_index(path->link) : NULL;

	if (route->table == LOCAL_TABLE) {
		if (!is_in_zone(tuntap, zone))
			return false;
		*hop = (struct next_hop){ .kind = route->type == RTN_LOCAL ? HOP_LOCAL :
									     HOP_BROADCAST,
					  .interface = tuntap->id };
		return route->type == RTN_LOCAL ||
		       (route->type == RTN_BROADCAST && is_port(tuntap));
	}
	if (route->type == RTN_UNICAST && is_in_zone(tuntap, zone)) {
		*hop = (struct next_hop){ .interface = tuntap->id,
					  .kind = is_port(tuntap) ? HOP_PORT : HOP_TUNNEL,
					  .has_gateway = path->has_gateway,
					  .has_source = route->has_source,
					  .gateway = path->gateway,
					  .source = route->source };
	} else {
		bool tell_sender = route->type == RTN_UNREACHABLE || route->type == RTN_PROHIBIT;

		*hop = (struct next_hop){ .kind = tell_sender ? HOP_NONE : HOP_BLACKHOLE };
	}
	return route->table == zone;
}

static void apply_routes(const struct change *change)
{
	struct route *routes = NULL;
	unsigned route_count = 0;

	for (const struct linux_route *told = change->routes; told; told = told->next) {
		routes = resize_array(routes, route_count + ZONES * told->path_count,
				      sizeof *routes);
		for (unsigned i = 0; i < told->path_count; i++) {
			for (enum zone zone = 0; zone < ZONES; zone++) {
				struct route route = { zone,
						       change->prefix,
						       told->metric,
						       .is_further_path =
							       i > 0 && told->table == zone,
						       .is_down = told->paths[i].is_down,
						       .weight = told->paths[i].weight };

				if (find_hop(told, &told->paths[i], zone, &route.hop))
					routes[route_count++] = route;
			}
		}
	}
	routes_replace(&change->prefix, routes, route_count);
	free(routes);
}

static void apply(const struct change *change)
{
	if (change->kind == CHANGED_ROUTES) {
		apply_routes(change);
		return;
	}

	struct interface *tuntap = change->link ? interface_by_linux_index(change->link) : NULL;
	const struct linux_neighbour *neighbour = &change->neighbour;

	if (!tuntap)
		return;
	if (change->kind == CHANGED_ADDRESSES) {
		interface_forget_addresses(tuntap);
		for (unsigned i = 0; i < change->address_count; i++)
			interface_add_address(tuntap, change->addresses[i]);
		has_new_addresses |= is_in_zone(tuntap, OUTSIDE);
	} else if (is_port(tuntap) && neighbour->is_resolved) {
		neighbour_set(tuntap->id, &neighbour->address, neighbour->mac, neighbour->is_stale);
	} else if (is_port(tuntap)) {
		neighbour_remove(tuntap->id, &neighbour->address);
	}
}

bool mirror_update(void)
{
	if (!mirror_is_behind())
		ticket_collected = mirror_thread_collect(&collected);
	for (unsigned i = 0; i < CHANGES_PER_UPDATE && mirror_is_behind(); i++) {
		struct change *change = STAILQ_FIRST(&collected);

		STAILQ_REMOVE_HEAD(&collected, in_order);
		apply(change);
		change_free(change);
	}
	if (mirror_is_behind())
		return false;

	bool has_news = routes_take_news_of_sources() || has_new_addresses;

	has_new_addresses = false;
	ticket_in_force = ticket_collected;
	return has_news;
}

bool mirror_is_behind(void)
{
	return !STAILQ_EMPTY(&collected);
}

uint64_t mirror_take_ticket(void)
{
	return mirror_thread_ask_to_catch_up();
}

bool mirror_is_in_force(uint64_t ticket)
{
	return ticket <= ticket_in_force;
}

void mirror_attach(const struct interface *interface)
{
	mirror_thread_ask_to_retell(interface->linux_index);
}

void mirror_detach(const struct interface *interface)
{
	routes_forget_interface(interface->id);
	if (is_port(interface))
		neighbours_forget_port(interface->id);
}

int mirror_open(const uint32_t linux_tables[ZONES], int helper_socket, struct error *error)
{
	helper = helper_socket;
	return mirror_thread_open(linux_tables, error);
}

bool mirror_start(struct error *error)
{
	return mirror_thread_start(error);
}

void mirror_stop(void)
{
	mirror_thread_stop();
}

unsigned mirror_index_of(const char *name)
{
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
	/* if_nametoindex() makes a socket, which a dataplane that has started may not. */
	if (mirror_thread_socket() < 0)
		return if_nametoindex(name);
	return ioctl(mirror_thread_socket(), SIOCGIFINDEX, &request) ? 0 : request.ifr_ifindex;
}

void mirror_solicit(const struct interface *port, const struct address *neighbour)
{
	const struct neighbour_request request = { port->id, *neighbour };

	/* If it is lost, the waiting packets time out and are counted. */
	send(helper, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}
