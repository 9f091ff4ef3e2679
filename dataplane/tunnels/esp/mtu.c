#include "tunnels/esp/mtu.h"

#include <sys/param.h>

#include "interfaces/port.h"
#include "routing/routes.h"

static const instant_t REFIT_INTERVAL = SECONDS(1);

/* The largest inner packet that leaves in one piece. With no route, nothing limits it. */
static unsigned room_in(const struct sa *sa)
{
	const struct endpoint *far_end = &peek(&sa->path)->endpoint;
	route_t route = route_between(OUTSIDE, far_end->family, far_end->local, far_end->remote);

	if (route_kind(route) != HOP_PORT)
		return UINT16_MAX;

	unsigned port_mtu = peek(&ports[next_hops[route].interface].interface.mtu);
	unsigned headers = ip_fixed_header_len(far_end->family) +
			   (far_end->port ? sizeof(struct udp_header) : 0);
	unsigned text_len = port_mtu - headers - esp_overhead(&sa->cipher);

	return text_len - text_len % sa->cipher.block - sizeof(struct esp_trailer);
}

static bool carries_ipv6(const struct sa *sa)
{
	const struct selectors *destinations = &sa->policy.destinations;

	for (unsigned i = 0; i < destinations->count; i++)
		if (destinations->each[i].family == IPV6)
			return true;
	return false;
}

void esp_fit_mtu(struct esp_tunnel *tunnel)
{
	unsigned mtu = tunnel->mtu_ceiling, least = IPV4_MIN_MTU;

	if (!mtu)
		return;
	for (struct sa *const *sa = peek(&tunnel->outbound); *sa; sa++) {
		mtu = MIN(mtu, room_in(*sa));
		if (carries_ipv6(*sa))
			least = IPV6_MIN_MTU;
	}
	/* A sender ignores a "too big" under the minimum, so outer fragments are the only way. */
	poke(&tunnel->interface.mtu, MAX(mtu, least));
}

void esp_tend_mtus(instant_t now)
{
	static instant_t due_at;

	if (now < due_at)
		return;
	due_at = now + REFIT_INTERVAL;
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++)
		if (esp_tunnel_by_id(id))
			esp_fit_mtu(esp_tunnel_by_id(id));
}
