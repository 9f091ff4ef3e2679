#include "tunnels/esp/outside_address.h"

/* Prefixes this short, such as 0.0.0.0/1 or 2000::/3, are default routes by another name. */
static bool is_default(enum family family, struct prefix_match match)
{
	return match.length < (family == IPV4 ? 8 : 7);
}

/* To a tunnel, such an address is an inside one. */
static bool is_on_one_arm(route_t route)
{
	const struct interface *owner =
		route_kind(route) == HOP_LOCAL ? interface_by_id(next_hops[route].interface) : NULL;

	return owner && owner->zones == BOTH_ZONES;
}

const struct esp_tunnel *esp_tunnel_protecting(enum family family, const uint8_t *outside_address,
					       const uint8_t *remote)
{
	struct prefix_match far = prefix_match(&route_tables[INSIDE], family, remote);
	const struct esp_tunnel *tunnel =
		far.value & ROUTE_TO_TUNNEL ? esp_tunnel_by_id(far.value & ROUTE_ID) : NULL;
	route_t inside = route_lookup(INSIDE, family, outside_address);

	/* The zones may overlap: the local subnet then stands for the LAN's host. */
	if (!tunnel || route_is_on_link(inside) || is_on_one_arm(inside) ||
	    prefix_match(&route_tables[OUTSIDE], family, remote).length > far.length)
		return NULL;

	struct prefix_match near = prefix_match(&tunnel->local.table, family, outside_address);

	/* Any-to-any selectors leave the choice to the routes, and the port's own lead outside. */
	return near.value && !(is_default(family, near) && is_default(family, far)) ? tunnel : NULL;
}

const struct esp_tunnel *esp_tunnel_for_outgoing(const struct outgoing *packet)
{
	enum family family = ip_family(packet->ip);
	const uint8_t *source = ip_source(packet->ip, family);

	if (!is_own_address(OUTSIDE, family, source) || !ip_is_forwardable(packet->ip, family))
		return NULL;

	const struct esp_tunnel *tunnel =
		esp_tunnel_protecting(family, source, ip_destination(packet->ip, family));

	return tunnel && !outside_is_signalling(packet) ? tunnel : NULL;
}
