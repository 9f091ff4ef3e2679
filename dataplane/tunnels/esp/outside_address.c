#include "tunnels/esp/outside_address.h"

/* Prefixes this short, such as 0.0.0.0/1 or 2000::/3, are default routes by another name. */
static bool is_default(enum family family, struct prefix_match match)
{
	return match.length < (family == IPV4 ? 8 : 7);
}

const struct esp_tunnel *esp_tunnel_protecting(enum family family, const uint8_t *outside_address,
					       const uint8_t *remote)
{
	struct prefix_match far = prefix_match(&route_tables[INSIDE], family, remote);
	const struct esp_tunnel *tunnel =
		far.value & ROUTE_TO_ESP ? esp_tunnel_by_id(far.value & ROUTE_ID) : NULL;

	/* The zones may overlap: the local subnet then stands for the LAN's host. */
	if (!tunnel || route_is_on_link(route_lookup(INSIDE, family, outside_address)) ||
	    prefix_match(&route_tables[OUTSIDE], family, remote).length > far.length)
		return NULL;

	struct prefix_match near = prefix_match(&tunnel->local.table, family, outside_address);

	/* Any-to-any selectors leave the choice to the routes, and the port's own lead outside. */
	return near.value && !(is_default(family, near) && is_default(family, far)) ? tunnel : NULL;
}

static uint32_t fragment_id(const struct outgoing *packet)
{
	const struct ipv6_fragment_header *header =
		(const void *)(packet->ip + packet->transport.fragment_header);

	return ip_family(packet->ip) == IPV4 ? as_ipv4(packet->ip)->id : header->id;
}

/* A later fragment shows no ports, so it goes the way of the first. */
static bool is_signalling(const struct outgoing *packet)
{
	static int64_t latest_id = -1;

	if (!packet->transport.has_header)
		return fragment_id(packet) == latest_id;

	bool verdict = outside_is_signalling(packet);

	if (packet->transport.is_fragment)
		latest_id = verdict ? (int64_t)fragment_id(packet) : -1;
	return verdict;
}

const struct esp_tunnel *esp_tunnel_for_outgoing(const struct outgoing *packet)
{
	enum family family = ip_family(packet->ip);
	const uint8_t *source = ip_source(packet->ip, family);

	if (!is_own_address(OUTSIDE, family, source) || !ip_is_forwardable(packet->ip, family))
		return NULL;

	const struct esp_tunnel *tunnel =
		esp_tunnel_protecting(family, source, ip_destination(packet->ip, family));

	return tunnel && !is_signalling(packet) ? tunnel : NULL;
}
