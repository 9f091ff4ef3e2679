/*
 * MTUs that routers have reported on the way to IPv6 endpoints. Those routers cannot fragment, so
 * the gateway must. The control thread writes; a report lasts ten minutes.
 */
#pragma once

#include "base/clock.h"
#include "routing/prefix_table.h"

extern struct prefix_table path_mtus;

static inline unsigned path_mtu_v6(const uint8_t destination[16], unsigned port_mtu)
{
	uint32_t reported = prefix_lookup(&path_mtus, IPV6, destination);

	return reported && reported < port_mtu ? reported : port_mtu;
}

void path_mtu_report(const struct address *destination, uint32_t mtu, instant_t now);
void path_mtu_expire(instant_t now);
