/*
 * Where a route leads: to one next hop, or to a group of them that share by flow.
 *
 * The control thread writes; neither changes while a packet thread can reach it.
 */
#pragma once

#include "interfaces/interface.h"

enum hop_kind {
	HOP_NONE,
	HOP_PORT,
	HOP_GROUP,
	HOP_TUNNEL,
	HOP_LOCAL,
	HOP_BROADCAST,
	HOP_BLACKHOLE,
};

struct next_hop {
	uint16_t interface;
	uint8_t kind;
	bool has_gateway; /* in a group: each of its ports has one */
	bool has_source;
	struct address gateway, source;
	uint8_t zero; /* leaves no padding, for memcmp() */
};

enum { NEXT_HOP_IDS = 1 << 16, BLACKHOLE_ID = 1, UNREACHABLE_ID = 2 };

extern struct next_hop next_hops[NEXT_HOP_IDS];

/* For a valid packet. Never 0. */
uint16_t flow_hash(const uint8_t *ip, unsigned len);

/*
 * These take a group's id, and the first two return a member's. A member
 * that is down is chosen only if all are.
 */
uint32_t group_member_for_flow(uint32_t group, uint16_t hash);
/* By the address alone. The members on interface `preferred`, if there are any, come first. */
uint32_t group_member_for_address(uint32_t group, const struct address *address,
				  unsigned preferred);
bool group_has_port(uint32_t group); /* up or down */

/* The rest is for the control thread. */

struct group_member {
	struct shared_hop *hop; /* to a port or a tunnel */
	uint16_t weight;
	bool is_down;
};

/* Equal ones are shared, and each use needs a release. They are blackholes if the ids run out. */
struct shared_hop *next_hop_use(const struct next_hop *hop);
struct shared_hop *group_use(const struct group_member *members, unsigned member_count);
void next_hop_release(struct shared_hop *shared); /* takes NULL too */

uint32_t next_hop_id(const struct shared_hop *shared);
