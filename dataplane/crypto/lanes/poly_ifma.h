/*
 * Poly1305 across packets, one in each 64-bit lane, in limbs of 44, 44 and 42 bits.
 *
 * IFMA silently drops all but 52 bits of a factor, so these bounds matter:
 *   h0, h1 < 2^44 + 2^15 and h2 < 2^42 + 2^11 between blocks; a block adds under 2^44, 2^44, 2^41
 *   r0, r1 < 2^44 and r2 < 2^36, by clamping; so s1 = 20 r1 < 2^49 and s2 = 20 r2 < 2^41
 *   the columns of (h + block) r are under 2^93, 2^91 and 2^90
 *   so their high parts are under 2^41, 2^39 and 2^38, and 5 * 2^10 times the last is under 2^51
 *   a column's three low parts and its neighbour's high part are under 3 * 2^52 + 2^51 < 2^54
 *   so one parallel carry, of under 5 * 2^12, 2^10 and 2^10, restores the first line
 */
#pragma once

#include "crypto/lanes/chacha.h"
#include "crypto/lanes/poly_scalar.h"

enum { POLY_LANES = LANES / 2 };

_Static_assert(sizeof(vec) == CHACHA_BLOCK, "a vector holds four Poly1305 blocks of one packet");

#define LOW_BITS(bits) vec_splat64((UINT64_C(1) << (bits)) - 1)

struct limbs {
	vec l0, l1, l2;
};

struct limb_multiplier {
	struct limbs r;
	vec s1, s2;
};

INLINE struct limbs limbs_of(vec low, vec high)
{
	return (struct limbs){
		vec_and(low, LOW_BITS(44)),
		vec_and(vec_or(vec_right64(low, 44), vec_left64(high, 20)), LOW_BITS(44)),
		vec_right64(high, 24),
	};
}

INLINE struct limb_multiplier limb_multiplier_of(vec low, vec high)
{
	struct limbs r = limbs_of(vec_and(low, vec_splat64(POLY_CLAMP_LOW)),
				  vec_and(high, vec_splat64(POLY_CLAMP_HIGH)));

	/* 2^132 = 20 (mod p) */
	return (struct limb_multiplier){
		r,
		vec_add_product_low52(vec_splat64(0), r.l1, vec_splat64(20)),
		vec_add_product_low52(vec_splat64(0), r.l2, vec_splat64(20)),
	};
}

struct column {
	vec low, high;
};

INLINE struct column column_of(struct limbs a, vec by0, vec by1, vec by2)
{
	struct column sum = { vec_splat64(0), vec_splat64(0) };

	/* l0 is the last to be ready. */
	sum.low = vec_add_product_low52(sum.low, a.l2, by2);
	sum.high = vec_add_product_high52(sum.high, a.l2, by2);
	sum.low = vec_add_product_low52(sum.low, a.l1, by1);
	sum.high = vec_add_product_high52(sum.high, a.l1, by1);
	sum.low = vec_add_product_low52(sum.low, a.l0, by0);
	sum.high = vec_add_product_high52(sum.high, a.l0, by0);
	return sum;
}

/* Returns (h + block + 2^128) r. */
INLINE struct limbs limbs_absorb(struct limbs h, const struct limb_multiplier *by, vec low,
				 vec high)
{
	struct limbs block = limbs_of(low, high);
	struct limbs a = {
		vec_add64(h.l0, block.l0),
		vec_add64(h.l1, block.l1),
		vec_add64(h.l2, vec_or(block.l2, vec_splat64(UINT64_C(1) << 40))),
	};
	struct column d2 = column_of(a, by->r.l2, by->r.l1, by->r.l0);
	struct column d0 = column_of(a, by->r.l0, by->s2, by->s1);
	struct column d1 = column_of(a, by->r.l1, by->r.l0, by->s2);
	vec t0 = vec_add_product_low52(d0.low, d2.high, vec_splat64(5 << 10));
	vec t1 = vec_add64(d1.low, vec_left64(d0.high, 8));
	vec t2 = vec_add64(d2.low, vec_left64(d1.high, 8));

	return (struct limbs){
		vec_add_product_low52(vec_and(t0, LOW_BITS(44)), vec_right64(t2, 42),
				      vec_splat64(5)),
		vec_add64(vec_and(t1, LOW_BITS(44)), vec_right64(t0, 44)),
		vec_add64(vec_and(t2, LOW_BITS(42)), vec_right64(t1, 44)),
	};
}

/* Regroups the limbs as the three words of a struct poly_sum; the last is at most 4. */
INLINE void limbs_store(struct limbs h, uint64_t words[3][POLY_LANES])
{
	vec l1 = vec_add64(h.l1, vec_right64(h.l0, 44));
	vec l2 = vec_add64(h.l2, vec_right64(l1, 44));

	l1 = vec_and(l1, LOW_BITS(44));
	vec_store(words[0], vec_or(vec_and(h.l0, LOW_BITS(44)), vec_left64(l1, 44)));
	vec_store(words[1], vec_or(vec_right64(l1, 20), vec_left64(l2, 24)));
	vec_store(words[2], vec_right64(l2, 40));
}

/* Up to POLY_LANES jobs, the longest first. Spare lanes repeat the last job. */
struct poly_group {
	struct aead_job *jobs;
	const struct one_time_key *keys;
	unsigned count;
};

INLINE unsigned group_member(struct poly_group group, unsigned lane)
{
	return lane < group.count ? lane : group.count - 1;
}

/* Absorbs 64 bytes a lane, or as many blocks as each lane has left. */
INLINE struct limbs absorb_ragged(struct limbs h, const struct limb_multiplier *by,
				  struct poly_group group, vec lengths, uint32_t offset)
{
	vec words[POLY_LANES];

	UNROLLED
	for (unsigned lane = 0; lane < POLY_LANES; lane++) {
		const struct aead_job *job = &group.jobs[group_member(group, lane)];
		uint32_t from = offset < job->len ? offset : job->len;
		uint32_t left = job->len - from;
		const uint8_t *mask = text_mask(left < CHACHA_BLOCK ? CHACHA_BLOCK - left : 0);

		words[lane] = vec_and(vec_load(job->text + from), vec_load(mask));
	}
	vec_transpose64(words);
	UNROLLED
	for (unsigned i = 0; i < POLY_LANES; i += 2, offset += POLY_BLOCK) {
		if (offset >= group.jobs->len)
			break;

		struct limbs next = limbs_absorb(h, by, words[i], words[i + 1]);
		vec at = vec_splat64(offset);

		h.l0 = vec_where_less64(at, lengths, next.l0, h.l0);
		h.l1 = vec_where_less64(at, lengths, next.l1, h.l1);
		h.l2 = vec_where_less64(at, lengths, next.l2, h.l2);
	}
	return h;
}

INLINE struct limbs absorb_associated(struct limbs h, const struct limb_multiplier *by,
				      struct poly_group group)
{
	vec words[POLY_LANES];

	UNROLLED
	for (unsigned lane = 0; lane < POLY_LANES; lane++)
		words[lane] = vec_load(poly_first_block(&group.jobs[group_member(group, lane)]));
	vec_transpose64(words);
	return limbs_absorb(h, by, words[0], words[1]);
}

INLINE vec associated_lengths(struct poly_group group)
{
	uint64_t lengths[POLY_LANES];

	if (!SALTED)
		return vec_splat64(0);
	UNROLLED
	for (unsigned lane = 0; lane < POLY_LANES; lane++)
		lengths[lane] = poly_associated_len(&group.jobs[group_member(group, lane)]);
	return vec_load(lengths);
}

/* Poly1305 part of the way through a group. */
struct group_sum {
	struct limbs h;
	struct limb_multiplier by;
	const uint8_t *texts[POLY_LANES];
	uint64_t lengths[POLY_LANES];
	struct poly_group group;
	uint32_t offset;
};

INLINE void group_begin(struct group_sum *sum, struct poly_group group)
{
	vec words[POLY_LANES];

	UNROLLED
	for (unsigned lane = 0; lane < POLY_LANES; lane++) {
		unsigned member = group_member(group, lane);

		sum->texts[lane] = group.jobs[member].text;
		sum->lengths[lane] = group.jobs[member].len;
		words[lane] = vec_load(&group.keys[member]);
	}
	vec_transpose64(words);
	sum->by = limb_multiplier_of(words[0], words[1]);
	sum->h = (struct limbs){ vec_splat64(0), vec_splat64(0), vec_splat64(0) };
	if (SALTED)
		sum->h = absorb_associated(sum->h, &sum->by, group);
	sum->group = group;
	sum->offset = 0;
}

/* A chunk is 64 bytes of every lane. */
INLINE bool group_has_chunk(const struct group_sum *sum)
{
	return sum->offset + CHACHA_BLOCK <= sum->lengths[POLY_LANES - 1];
}

/* The caller must absorb the chunk: four blocks, each as its low and its high words. */
INLINE void group_take_chunk(struct group_sum *sum, vec words[POLY_LANES], enum direction direction)
{
	const size_t ahead = sum->offset + POLY_PREFETCH_DISTANCE;
	vec rows[POLY_LANES];

	UNROLLED
	for (unsigned lane = 0; lane < POLY_LANES; lane++)
		rows[lane] = vec_load(sum->texts[lane] + sum->offset);
	if (direction == OPEN && ahead < sum->lengths[0] + CACHE_LINE) {
		UNROLLED
		for (unsigned lane = 0; lane < POLY_LANES; lane++)
			prefetch(sum->texts[lane], ahead);
	}
	vec_transpose64(rows);
	UNROLLED
	for (unsigned i = 0; i < POLY_LANES; i++)
		words[i] = rows[i];
	sum->offset += CHACHA_BLOCK;
}

/* Absorbs the rest, and writes or checks the group's tags. */
INLINE void group_finish(struct group_sum *sum, enum direction direction)
{
	const struct poly_group group = sum->group;
	const struct limb_multiplier by = sum->by;
	struct limbs h = sum->h;
	uint64_t sums[3][POLY_LANES];

	while (group_has_chunk(sum)) {
		vec words[POLY_LANES];

		group_take_chunk(sum, words, direction);
		UNROLLED
		for (unsigned i = 0; i < POLY_LANES; i += 2)
			h = limbs_absorb(h, &by, words[i], words[i + 1]);
	}
	for (uint32_t offset = sum->offset; offset < group.jobs->len; offset += CHACHA_BLOCK)
		h = absorb_ragged(h, &by, group, vec_load(sum->lengths), offset);
	limbs_store(limbs_absorb(h, &by, associated_lengths(group), vec_load(sum->lengths)), sums);
	for (unsigned lane = 0; lane < group.count; lane++) {
		struct poly_sum whole = { sums[0][lane], sums[1][lane], sums[2][lane] };

		poly_conclude(whole, &group.keys[lane], &group.jobs[lane], direction);
	}
}
