/*
 * One route table per zone: Linux's routes, and the prefixes that tunnels claim. Of those for one
 * prefix, the gateway's own address wins, then a claim, then the lowest metric. So a tunnel's
 * cleartext stays in the tunnel whatever happens to its TUN interface.
 *
 * The control thread writes.
 */
#pragma once

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "routing/next_hops.h"
#include "routing/prefix_list.h"
#include "routing/prefix_table.h"

/*
 * The id of a next hop or a group, or a claim: ROUTE_TO_PEER with a peer's id, or ROUTE_TO_TUNNEL
 * with the id of a tunnel that has one far end. 0 is no route, and next_hops[0] says so.
 */
typedef uint32_t route_t;

enum { ROUTE_TO_PEER = 1 << 23, ROUTE_TO_TUNNEL = 1 << 22, ROUTE_ID = ROUTE_TO_TUNNEL - 1 };

extern struct prefix_table route_tables[ZONES];

/* By a tunnel's id: the prefixes that have a path into it, behind a better one or in a group. */
extern struct prefix_table backup_routes[INTERFACE_IDS];

/* It may be a group. To send by it, ask group_member_for_flow(). */
static inline route_t route_lookup(enum zone zone, enum family family, const uint8_t *address)
{
	return prefix_lookup(&route_tables[zone], family, address);
}

/* The addresses around the last IPv4 one that share its route. It lasts a batch; zero it first. */
struct route_cache {
	uint32_t address, route;
	uint64_t span; /* a power of two */
};

static __rte_always_inline route_t route_lookup_cached(struct route_cache *cache, enum zone zone,
						       enum family family, const uint8_t *address)
{
	if (family == IPV6)
		return route_lookup(zone, IPV6, address);
	if ((ipv4_number(address) ^ cache->address) >= cache->span) {
		struct prefix_match match = prefix_match_v4(&route_tables[zone], address);

		*cache = (struct route_cache){ ipv4_number(address), match.value,
					       UINT64_C(1) << 32 >> match.deciding_bits };
	}
	return cache->route;
}

static inline enum hop_kind route_kind(route_t route)
{
	return route >= ROUTE_TO_TUNNEL ? HOP_TUNNEL : next_hops[route].kind;
}

route_t group_member_between(route_t group, enum zone zone, enum family family,
			     const uint8_t *local, const uint8_t *remote);

/*
 * For the gateway's own packets, such as a tunnel's outer ones; never a group. All between two
 * addresses go one way, and by the port that has `local` if they can. That may be NULL.
 */
static inline route_t route_between(enum zone zone, enum family family, const uint8_t *local,
				    const uint8_t *remote)
{
	route_t route = route_lookup(zone, family, remote);

	return unlikely(route_kind(route) == HOP_GROUP) ?
		       group_member_between(route, zone, family, local, remote) :
		       route;
}

/* Whether it leads to the hosts of a port's own subnet, by any of its paths. */
static inline bool route_is_on_link(route_t route)
{
	enum hop_kind kind = route_kind(route);

	return (kind == HOP_PORT || kind == HOP_GROUP) && !next_hops[route].has_gateway;
}

static inline bool route_is_to_tunnels_only(route_t route)
{
	enum hop_kind kind = route_kind(route);

	return kind == HOP_TUNNEL || (kind == HOP_GROUP && !group_has_port(route));
}

static inline bool is_own_address(enum zone zone, enum family family, const uint8_t *address)
{
	return route_kind(route_lookup(zone, family, address)) == HOP_LOCAL;
}

/* The rest is for the control thread. */

/* A route, or one path of a multipath route. */
struct route {
	enum zone zone;
	struct prefix prefix;
	uint32_t metric;
	struct next_hop hop;
	bool is_further_path; /* of the route before it */
	bool is_down;
	uint16_t weight;
};

/* Sets all of a prefix's routes, in both zones at once. Of equal metrics, the first is used. */
void routes_replace(const struct prefix *prefix, const struct route *routes, unsigned route_count);

/* Makes a blackhole of each path by this interface, whose id may then go to another. */
void routes_forget_interface(unsigned id);

/* A claimant is a peer's id, or ROUTE_TO_TUNNEL with a tunnel's. */
void route_claim(const struct prefix *prefix, uint32_t claimant);
void route_unclaim(const struct prefix *prefix, uint32_t claimant); /* if the claim is its own */

/* A held inside prefix is unreachable while it has no route, and does not fall to a wider one. */
void routes_hold(enum prefix_edit edit, struct prefix_list prefixes);

/* The address to send from, to reach `destination` in a zone. NULL if there is no way. */
const struct address *route_source(enum zone zone, const struct address *destination);

/*
 * Whether, since the last call, an outside address has come or gone, or an outside route has
 * changed after route_source() found no way.
 */
bool routes_take_news_of_sources(void);
