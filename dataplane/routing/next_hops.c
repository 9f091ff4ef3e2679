#include "routing/next_hops.h"

#include <stdlib.h>

#include "base/ids.h"
#include "base/memory.h"
#include "base/reclaim.h"
#include "base/set.h"
#include "net/ip.h"

enum { BUCKETS = 1024 };

struct shared_hop {
	struct next_hop hop;
	uint32_t id, users;
	unsigned member_count;
	struct group_member members[];
};

/* What packet threads know of a group. */
struct group {
	bool has_port;
	uint16_t buckets[BUCKETS]; /* members' ids, by hash */
	unsigned chosen_count;
	uint16_t chosen[]; /* those that have a bucket */
};

struct next_hop next_hops[NEXT_HOP_IDS] = { [BLACKHOLE_ID].kind = HOP_BLACKHOLE };
static struct group *groups[NEXT_HOP_IDS];

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product =
		(unsigned __int128)(hash ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static uint64_t mix_address(uint64_t hash, struct address address)
{
	uint64_t words[2];

	memcpy(words, address.bytes, sizeof words);
	return mix(mix(hash, words[0]), words[1]);
}

/* Only a datagram's first fragment shows its ports, so none of them is hashed by those. */
static uint64_t hash_flow(const uint8_t *ip, unsigned len)
{
	enum family family = ip_family(ip);
	uint64_t hash = mix_address(0, address_from(family, ip_source(ip, family)));
	struct transport transport;
	uint32_t port_pair = 0;

	if (ip_find_transport(ip, family, len, &transport) && !transport.is_fragment &&
	    (transport.protocol == IPPROTO_TCP || transport.protocol == IPPROTO_UDP) &&
	    transport.offset + sizeof port_pair <= len)
		memcpy(&port_pair, ip + transport.offset, sizeof port_pair);
	return mix_address(mix(hash, port_pair), address_from(family, ip_destination(ip, family)));
}

uint16_t flow_hash(const uint8_t *ip, unsigned len)
{
	return hash_flow(ip, len) | 1U << 15;
}

uint32_t group_member_for_flow(uint32_t group, uint16_t hash)
{
	return groups[group]->buckets[hash % BUCKETS];
}

static bool has_chosen(const struct group *group, unsigned interface)
{
	for (unsigned i = 0; i < group->chosen_count; i++)
		if (next_hops[group->chosen[i]].interface == interface)
			return true;
	return false;
}

uint32_t group_member_for_address(uint32_t group, const struct address *address, unsigned preferred)
{
	const uint16_t *buckets = groups[group]->buckets;
	unsigned bucket = mix_address(0, *address) % BUCKETS;

	if (has_chosen(groups[group], preferred))
		while (next_hops[buckets[bucket]].interface != preferred)
			bucket = (bucket + 1) % BUCKETS;
	return buckets[bucket];
}

bool group_has_port(uint32_t group)
{
	return groups[group]->has_port;
}

/*
 * Rendezvous hashing: a member draws one lot for each unit of its weight, and the highest takes the
 * bucket. So the flows of the others stay where they are when a member comes or goes.
 */
static uint64_t best_lot(const struct group_member *member, unsigned bucket)
{
	const struct next_hop *hop = &member->hop->hop;
	uint64_t seed = mix(mix_address(hop->interface, hop->gateway), bucket), best = 0;

	for (unsigned draw = 0; draw < member->weight; draw++) {
		uint64_t lot = mix(mix(seed, draw), 0) >> 1;

		best = lot > best ? lot : best;
	}
	return best | (uint64_t)!member->is_down << 63;
}

static void give_bucket(struct group *group, unsigned bucket, uint16_t id)
{
	group->buckets[bucket] = id;
	for (unsigned i = 0; i < group->chosen_count; i++)
		if (group->chosen[i] == id)
			return;
	group->chosen[group->chosen_count++] = id;
}

static struct group *make_group(const struct group_member *members, unsigned member_count)
{
	struct group *group = allocate(sizeof *group + member_count * sizeof *group->chosen);

	for (unsigned i = 0; i < member_count; i++)
		group->has_port |= members[i].hop->hop.kind == HOP_PORT;
	for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
		uint32_t winner = BLACKHOLE_ID;
		uint64_t highest = 0;

		for (unsigned i = 0; i < member_count; i++) {
			uint64_t lot = best_lot(&members[i], bucket);

			if (lot >= highest) {
				highest = lot;
				winner = members[i].hop->id;
			}
		}
		give_bucket(group, bucket, winner);
	}
	return group;
}

static int compare_shared(const void *a, const void *b)
{
	const struct shared_hop *one = a, *other = b;
	int order = memcmp(&one->hop, &other->hop, sizeof one->hop);

	if (!order)
		order = (int)one->member_count - (int)other->member_count;
	/* The members are zeroed before they are filled in, padding and all. */
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
	return order ?:
		       memcmp(one->members, other->members,
			      one->member_count * sizeof *one->members);
}

static struct set shared_hops = { .compare = compare_shared };
static struct id_pool ids = { .end = NEXT_HOP_IDS, .highest = UNREACHABLE_ID };

/* Takes `wanted` over. */
static struct shared_hop *share(struct shared_hop *wanted)
{
	struct shared_hop *shared = set_find(&shared_hops, wanted);

	if (shared) {
		free(wanted);
		shared->users++;
		return shared;
	}
	set_add(&shared_hops, wanted);
	wanted->users = 1;
	for (unsigned i = 0; i < wanted->member_count; i++)
		wanted->members[i].hop->users++;
	/* Out of ids, the route still must not yield to a wider one. */
	wanted->id = id_take(&ids) ?: BLACKHOLE_ID;
	if (wanted->id != BLACKHOLE_ID) {
		next_hops[wanted->id] = wanted->hop;
		groups[wanted->id] = wanted->member_count ?
					     make_group(wanted->members, wanted->member_count) :
					     NULL;
	}
	return wanted;
}

struct shared_hop *next_hop_use(const struct next_hop *hop)
{
	struct shared_hop *wanted = allocate(sizeof *wanted);

	wanted->hop = *hop;
	return share(wanted);
}

struct shared_hop *group_use(const struct group_member *members, unsigned member_count)
{
	struct shared_hop *wanted = allocate(sizeof *wanted + member_count * sizeof *members);

	wanted->hop = (struct next_hop){ .kind = HOP_GROUP, .has_gateway = true };
	wanted->member_count = member_count;
	for (unsigned i = 0; i < member_count; i++) {
		const struct next_hop *hop = &members[i].hop->hop;

		wanted->members[i].hop = members[i].hop;
		wanted->members[i].weight = members[i].weight;
		wanted->members[i].is_down = members[i].is_down;
		wanted->hop.has_gateway &= hop->kind != HOP_PORT || hop->has_gateway;
	}
	return share(wanted);
}

// NOLINTNEXTLINE(misc-no-recursion): a member has no members
void next_hop_release(struct shared_hop *shared)
{
	if (!shared || --shared->users)
		return;
	set_remove(&shared_hops, shared);
	for (unsigned i = 0; i < shared->member_count; i++)
		next_hop_release(shared->members[i].hop);
	if (shared->id != BLACKHOLE_ID) {
		if (shared->member_count)
			retire(groups[shared->id], free);
		id_retire(&ids, shared->id);
	}
	free(shared);
}

uint32_t next_hop_id(const struct shared_hop *shared)
{
	return shared->id;
}
