#include "routing/prefix_table.h"

#include <rte_debug.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/reclaim.h"

typedef struct trie_node *_Atomic link_t;

/* Where a prefix belongs. */
struct place {
	trie_key_t key;
	unsigned depth, index;
};

static unsigned exact_index(unsigned slot, unsigned bits)
{
	return (1U << bits) - 2 + (slot >> (TRIE_STEP - bits));
}

static struct place place_of(const struct prefix *prefix)
{
	trie_key_t key = trie_key(prefix->address.bytes);
	unsigned depth = (prefix->length - 1U) / TRIE_STEP * TRIE_STEP;

	return (struct place){ key, depth,
			       exact_index(trie_slot(key, depth), prefix->length - depth) };
}

static bool leads_to(const struct trie_node *node, const struct place *place)
{
	return node && node->depth <= place->depth && (place->key & node->mask) == node->key;
}

/* A node for the link that `below`, if any, now hangs from: on the way to both it and the place. */
static struct trie_node *new_node(const struct place *place, struct trie_node *below)
{
	struct trie_node *node = allocate(sizeof *node);
	unsigned depth = below ? 0 : place->depth;

	while (depth < place->depth && trie_slot(place->key, depth) == trie_slot(below->key, depth))
		depth += TRIE_STEP;
	node->depth = depth;
	node->mask = trie_mask(IPV6, depth);
	node->key = place->key & node->mask;
	if (below)
		poke(&node->child[trie_slot(below->key, depth)], below);
	return node;
}

static void set_in_node(struct trie_node *node, unsigned index, uint32_t value)
{
	node->exact[index] = value;
	for (unsigned slot = 0; slot < TRIE_SLOTS; slot++) {
		uint32_t best = 0;

		for (unsigned bits = TRIE_STEP; bits && !best; bits--) {
			best = node->exact[exact_index(slot, bits)];
			if (best)
				best |= (node->depth + bits) << TRIE_VALUE_BITS;
		}
		publish(&node->best[slot], best);
	}
}

/* Takes out a node that holds no prefix and no branch. */
static void prune(link_t *link)
{
	struct trie_node *node = peek(link), *only_child = NULL;

	for (unsigned slot = 0; slot < TRIE_SLOTS; slot++) {
		struct trie_node *child = peek(&node->child[slot]);

		if (peek(&node->best[slot]) || (child && only_child))
			return;
		if (child)
			only_child = child;
	}
	publish(link, only_child);
	retire(node, free);
}

void prefix_table_set(struct prefix_table *table, const struct prefix *prefix, uint32_t value)
{
	RTE_VERIFY(value < 1 << TRIE_VALUE_BITS);
	if (!prefix->length) {
		publish(&table->everything[prefix->address.family], value);
		return;
	}

	struct place place = place_of(prefix);
	link_t *link = &table->root[prefix->address.family], *above = NULL;

	for (;;) {
		struct trie_node *node = peek(link);

		if (!leads_to(node, &place)) {
			if (!value)
				return;
			node = new_node(&place, node);
			publish(link, node);
		}
		if (node->depth == place.depth)
			break;
		above = link;
		link = &node->child[trie_slot(place.key, node->depth)];
	}
	set_in_node(peek(link), place.index, value);
	if (!value) {
		prune(link);
		if (above)
			prune(above);
	}
}

uint32_t prefix_table_get(const struct prefix_table *table, const struct prefix *prefix)
{
	if (!prefix->length)
		return peek(&table->everything[prefix->address.family]);

	struct place place = place_of(prefix);
	const struct trie_node *node = peek(&table->root[prefix->address.family]);

	while (leads_to(node, &place)) {
		if (node->depth == place.depth)
			return node->exact[place.index];
		node = peek(&node->child[trie_slot(place.key, node->depth)]);
	}
	return 0;
}

static unsigned leading_zeros(trie_key_t key)
{
	return key >> 64 ? __builtin_clzll(key >> 64) : 64 + __builtin_clzll(key);
}

struct prefix_match prefix_match_v6(const struct prefix_table *table, const uint8_t bytes[16])
{
	const struct trie_node *node = acquire(&table->root[IPV6]);
	uint32_t best = acquire(&table->everything[IPV6]);
	trie_key_t key = trie_key(bytes);
	unsigned bits = 0;

	while (node) {
		trie_key_t astray = (key & node->mask) ^ node->key;

		if (astray)
			return trie_result(best, leading_zeros(astray) + 1);

		unsigned slot = trie_slot(key, node->depth);
		uint32_t value = acquire(&node->best[slot]);

		best = value ? value : best;
		bits = node->depth + TRIE_STEP;
		node = acquire(&node->child[slot]);
	}
	return trie_result(best, bits);
}
