/*
 * One route table per zone: Linux's routes, and the prefixes that tunnels claim. Of those for one
 * prefix, the gateway's own address wins, then a claim, then the lowest metric. So a tunnel's
 * cleartext stays in the tunnel whatever happens to its twin.
 *
 * The control thread writes; a next hop never changes while a packet thread can reach it.
 */
#pragma once

#include "interfaces/interface.h"
#include "routing/prefix_list.h"
#include "routing/prefix_table.h"

enum hop_kind {
	HOP_NONE,
	HOP_PORT,
	HOP_TUNNEL,
	HOP_LOCAL,
	HOP_BROADCAST,
	HOP_BLACKHOLE,
};

struct next_hop {
	uint16_t interface;
	uint8_t kind;
	bool has_gateway, has_source;
	struct address gateway, source;
	uint8_t zero; /* leaves no padding, for memcmp() */
};

/*
 * A next hop's id, ROUTE_TO_PEER with a peer's id, or ROUTE_TO_ESP with an IPsec tunnel's. 0 is no
 * route, and next_hops[0] says so.
 */
typedef uint32_t route_t;

enum { ROUTE_TO_PEER = 1 << 23, ROUTE_TO_ESP = 1 << 22, ROUTE_ID = ROUTE_TO_ESP - 1 };
enum { NEXT_HOP_IDS = 1 << 16 };

extern struct prefix_table route_tables[ZONES];
extern struct next_hop next_hops[NEXT_HOP_IDS];

/* By a tunnel's id: the prefixes that have a route into it, behind a better one. */
extern struct prefix_table backup_routes[INTERFACE_IDS];

static inline route_t route_lookup(enum zone zone, enum family family, const uint8_t *address)
{
	return prefix_lookup(&route_tables[zone], family, address);
}

static inline enum hop_kind route_kind(route_t route)
{
	return route >= ROUTE_TO_ESP ? HOP_TUNNEL : next_hops[route].kind;
}

/* Whether it leads to the hosts of a port's own subnet. */
static inline bool route_is_on_link(route_t route)
{
	return route_kind(route) == HOP_PORT && !next_hops[route].has_gateway;
}

static inline bool is_own_address(enum zone zone, enum family family, const uint8_t *address)
{
	return route_kind(route_lookup(zone, family, address)) == HOP_LOCAL;
}

/* The rest is for the control thread. */

struct route {
	enum zone zone;
	struct prefix prefix;
	uint32_t metric;
	struct next_hop hop;
};

/* Of several routes with one prefix and metric, the first to be added is used. */
void route_add(const struct route *route);
void route_remove(const struct route *route);

/* Whether there is another route with the same prefix and metric. */
bool route_has_rival(const struct route *route);

/* Routes that are not added again between these two calls are removed. */
void routes_begin_refresh(void);
void routes_end_refresh(void);

/* A claimant is a peer's id, or ROUTE_TO_ESP with an IPsec tunnel's. */
void route_claim(const struct prefix *prefix, uint32_t claimant);
void route_unclaim(const struct prefix *prefix, uint32_t claimant); /* if the claim is its own */

/* These inside prefixes are unreachable while they have no route, and do not fall to a wider one.
 */
void routes_hold(struct prefix_list prefixes);

/* The address to send from, to reach `destination` in a zone. NULL if there is no way. */
const struct address *route_source(enum zone zone, const struct address *destination);
