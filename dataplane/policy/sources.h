/*
 * Whether a decrypted packet may come from its source address.
 *
 * The address must be in the sender's own prefixes, and no longer prefix may give it to the LAN,
 * the gateway, or another peer or tunnel, unless a backup route for that prefix, or one of its
 * paths, leads to the sender.
 */
#pragma once

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "routing/routes.h"

/* A peer, or an IPsec tunnel. */
struct claimant {
	route_t claim;
	const struct interface *tunnel;
	const struct prefix_table *prefixes; /* its own have the id that is in `claim` */
};

/* The addresses around the last source that was admitted, which all get the same verdict. */
struct admitted_sources {
	trie_key_t key, mask;
	route_t claim; /* or 0 */
	uint8_t family;
};

/* For a source that the sender's claim does not cover. Returns the bits that admit it, or -1. */
int source_admitted_slowly(struct claimant sender, enum family family, const uint8_t *source);

static __rte_always_inline bool source_is_admitted(struct admitted_sources *last,
						   struct claimant sender, enum family family,
						   const uint8_t *source)
{
	trie_key_t key = trie_key_of(family, source), differing = (key ^ last->key) & last->mask;

	if (likely(last->claim == sender.claim && last->family == family &&
		   !(family == IPV4 ? (uint32_t)(differing >> 96) : differing)))
		return true;

	struct prefix_match inside = prefix_match(&route_tables[INSIDE], family, source);
	struct prefix_match outside = prefix_match(&route_tables[OUTSIDE], family, source);
	int bits = (int)RTE_MAX(inside.deciding_bits, outside.deciding_bits);

	if (unlikely(inside.value != sender.claim || route_kind(outside.value) == HOP_LOCAL)) {
		bits = source_admitted_slowly(sender, family, source);
		if (bits < 0)
			return false;
	}
	*last = (struct admitted_sources){ key, trie_mask(family, bits), sender.claim, family };
	return true;
}

/* Whether no prefix but the sender's own, or a default route, has the address. */
bool source_is_unclaimed(struct claimant sender, enum family family, const uint8_t *source);
