/*
 * Longest-prefix match from an address of either family to a non-zero number of 24 bits.
 *
 * A trie that takes four bits a step and skips steps that have no branch, so it costs nothing
 * empty and at most two nodes a prefix. The control thread changes it in place, one atomic store
 * at a time, while packet threads read; nodes are freed through retire(). Zeroed, it is empty.
 */
#pragma once

#include <endian.h>

#include "base/atomics.h"
#include "net/address.h"

enum { TRIE_STEP = 4, TRIE_SLOTS = 1 << TRIE_STEP, TRIE_VALUE_BITS = 24 };

/* An address as a number, with IPv4 in the top 32 bits. */
typedef unsigned __int128 trie_key_t;

/* Holds the prefixes that are one to four bits longer than its depth. */
struct trie_node {
	trie_key_t key, mask; /* the bits that lead here */
	uint32_t depth;
	_Atomic uint32_t best[TRIE_SLOTS]; /* a value, below its prefix's length */
	struct trie_node *_Atomic child[TRIE_SLOTS];
	uint32_t exact[2 * TRIE_SLOTS - 2]; /* 2, 4, 8 and 16 prefixes; control thread only */
};

struct prefix_table {
	struct trie_node *_Atomic root[FAMILIES];
	_Atomic uint32_t everything[FAMILIES]; /* the prefix of length zero */
};

struct prefix_match {
	uint32_t value; /* 0 if no prefix matches */
	unsigned length;
	unsigned deciding_bits; /* every address that begins with the same bits has this match */
};

static inline trie_key_t trie_key(const uint8_t bytes[16])
{
	uint64_t words[2];

	memcpy(words, bytes, sizeof words);
	return (trie_key_t)be64toh(words[0]) << 64 | be64toh(words[1]);
}

static inline unsigned trie_slot(trie_key_t key, unsigned depth)
{
	return (unsigned)(key >> (128 - TRIE_STEP - depth)) % TRIE_SLOTS;
}

static inline trie_key_t trie_key_of(enum family family, const uint8_t *bytes)
{
	return family == IPV6 ? trie_key(bytes) : (trie_key_t)ipv4_number(bytes) << 96;
}

static inline trie_key_t trie_mask(enum family family, unsigned bits)
{
	if (family == IPV4)
		return (trie_key_t)(uint32_t)(~(uint64_t)UINT32_MAX >> bits) << 96;
	return bits ? ~(trie_key_t)0 << (128 - bits) : 0;
}

static inline struct prefix_match trie_result(uint32_t best, unsigned deciding_bits)
{
	return (struct prefix_match){ best % (1 << TRIE_VALUE_BITS), best >> TRIE_VALUE_BITS,
				      deciding_bits };
}

static inline struct prefix_match prefix_match_v4(const struct prefix_table *table,
						  const uint8_t bytes[4])
{
	const struct trie_node *node = acquire(&table->root[IPV4]);
	uint32_t best = acquire(&table->everything[IPV4]), key = ipv4_number(bytes);
	unsigned bits = 0;

	while (node) {
		/* A branch, so that the next node is fetched without waiting for this one's depth.
		 */
		if (node->depth > bits) {
			uint32_t astray =
				(key & (uint32_t)(node->mask >> 96)) ^ (uint32_t)(node->key >> 96);

			if (astray)
				return trie_result(best, __builtin_clz(astray) + 1);
			bits = node->depth;
		}

		unsigned slot = key << bits >> (32 - TRIE_STEP);
		uint32_t value = acquire(&node->best[slot]);

		best = value ? value : best;
		bits += TRIE_STEP;
		node = acquire(&node->child[slot]);
	}
	return trie_result(best, bits);
}

struct prefix_match prefix_match_v6(const struct prefix_table *table, const uint8_t bytes[16]);

static inline struct prefix_match prefix_match(const struct prefix_table *table, enum family family,
					       const uint8_t *bytes)
{
	return family == IPV4 ? prefix_match_v4(table, bytes) : prefix_match_v6(table, bytes);
}

/* Returns 0 if no prefix matches. */
static inline uint32_t prefix_lookup(const struct prefix_table *table, enum family family,
				     const uint8_t *bytes)
{
	return prefix_match(table, family, bytes).value;
}

/* For the control thread. A value of 0 removes the prefix, or says that it is absent. */
void prefix_table_set(struct prefix_table *table, const struct prefix *prefix, uint32_t value);
uint32_t prefix_table_get(const struct prefix_table *table, const struct prefix *prefix);
