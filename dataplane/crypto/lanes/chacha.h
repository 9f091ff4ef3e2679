/* ChaCha20 (RFC 8439) on one block per lane: vector n holds word n of every lane's state. */
#pragma once

#include <string.h>

#include "crypto/lanes/plan.h"

enum {
	CHACHA_WORDS = 16,
	CHACHA_CONSTANT_WORDS = 4,
	CHACHA_KEY_WORDS = 8,
	CHACHA_DOUBLE_ROUNDS = 10,
	QUARTER_ROUND_OPERATIONS = 12,
	/* In a beat each quarter round does one operation. The last of the four begins 3 late. */
	BEATS_PER_ROUND = QUARTER_ROUND_OPERATIONS + 3,
};
/* The salt is as secret as the key that it follows, and is kept as its last word. */
enum { CHACHA_SECRET_WORDS = CHACHA_KEY_WORDS + SALTED };

struct chacha_keys {
	vec constants[CHACHA_CONSTANT_WORDS]; /* a load is cheaper than making them in each pass */
	vec words[CHACHA_SECRET_WORDS];
	const uint8_t *common; /* the key that every lane holds, if there is one */
};

INLINE void chacha_keys_start(struct chacha_keys *keys)
{
	static const uint32_t constants[] = { 0x61707865, 0x3320646e, 0x79622d32, 0x6b206574 };

	UNROLLED
	for (int i = 0; i < CHACHA_CONSTANT_WORDS; i++)
		keys->constants[i] = vec_splat32(constants[i]);
	keys->common = NULL;
}

INLINE void chacha_load_salts(struct chacha_keys *keys, const struct pass *pass)
{
	uint8_t *salts = (uint8_t *)&keys->words[CHACHA_SECRET_WORDS - 1];

	UNROLLED
	for (size_t lane = 0; lane < LANES; lane++)
		memcpy(salts + lane * AEAD_SALT_LEN, pass->key[lane] + AEAD_KEY_LEN, AEAD_SALT_LEN);
}

INLINE void chacha_load_keys(struct chacha_keys *keys, const struct pass *pass)
{
	if (!pass->one_key) {
		vec rows[LANES];

		if (SALTED)
			chacha_load_salts(keys, pass);
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			rows[lane] = vec_load_key(pass->key[lane]);
		vec_transpose32(rows);
		UNROLLED
		for (int i = 0; i < CHACHA_KEY_WORDS; i++)
			keys->words[i] = rows[i];
		keys->common = NULL;
	} else if (keys->common != pass->key[0]) {
		const uint8_t *key = pass->key[0];

		UNROLLED
		for (size_t i = 0; i < CHACHA_SECRET_WORDS; i++) {
			uint32_t word;

			memcpy(&word, key + i * sizeof(word), sizeof(word));
			keys->words[i] = vec_splat32(word);
		}
		keys->common = key;
	}
}

INLINE vec chacha_input(const struct chacha_keys *keys, const struct pass *pass, int word)
{
	switch (word) {
	case 0 ... 3:
		return keys->constants[word];
	case 4 ... 11:
		return keys->words[word - 4];
	case 12:
		return vec_load(pass->block);
	case 13:
		return SALTED ? keys->words[CHACHA_SECRET_WORDS - 1] : vec_splat32(0);
	case 14:
		return vec_load(pass->nonce_low);
	default:
		return vec_load(pass->nonce_high);
	}
}

INLINE void chacha_start(vec x[CHACHA_WORDS], struct chacha_keys *keys, const struct pass *pass)
{
	chacha_load_keys(keys, pass);
	UNROLLED
	for (int i = 0; i < CHACHA_WORDS; i++)
		x[i] = chacha_input(keys, pass, i);
}

/* One operation of a column's or a diagonal's quarter round. Word b is the last to be ready. */
INLINE void chacha_operation(vec x[CHACHA_WORDS], vec *x0, int diagonal, int quarter, int operation)
{
	const int a = (quarter + 3 * diagonal) % 4;
	const int b = 4 + quarter;
	const int c = 8 + (quarter + diagonal) % 4;
	const int d = 12 + (quarter + 2 * diagonal) % 4;
	const bool first_half = operation < QUARTER_ROUND_OPERATIONS / 2;

	if (operation < 0 || operation >= QUARTER_ROUND_OPERATIONS)
		return;
	switch (operation % (QUARTER_ROUND_OPERATIONS / 2)) {
	case 0:
		if (a > 0)
			x[a] = vec_pin(vec_add32(x[a], x[b]), a);
		break;
	case 1:
		/* Word 0 has a register only for this moment. */
		if (a == 0)
			x[0] = vec_park(x0, vec_add32(*x0, x[b]));
		x[d] = vec_pin(vec_xor(x[d], x[a]), d);
		break;
	case 2:
		x[d] = vec_pin(first_half ? vec_rotate32(x[d], 16) : vec_rotate32(x[d], 8), d);
		break;
	case 3:
		x[c] = vec_pin(vec_add32(x[c], x[d]), c);
		break;
	case 4:
		x[b] = vec_pin(vec_xor(x[b], x[c]), b);
		break;
	default:
		x[b] = vec_pin(first_half ? vec_rotate32(x[b], 12) : vec_rotate32(x[b], 7), b);
	}
}

/*
 * One of `parts` equal parts of a double round, between which Poly1305 can run. Each quarter round
 * runs one operation behind the last, which spreads the shifts out. Word 0 lives in *x0, so that
 * AVX2 can keep it in memory and have a register left to rotate with.
 */
INLINE void chacha_part(vec x[CHACHA_WORDS], vec *x0, int part, int parts)
{
	const int beats = 2 * BEATS_PER_ROUND / parts;

	UNROLLED
	for (int i = 0; i < beats; i++) {
		const int beat = part * beats + i;

		UNROLLED
		for (int quarter = 0; quarter < 4; quarter++)
			chacha_operation(x, x0, beat / BEATS_PER_ROUND, quarter,
					 beat % BEATS_PER_ROUND - quarter);
	}
}

/* Pinning the words anew keeps the spills of the code that follows out of the rounds. */
INLINE void chacha_end_rounds(vec x[CHACHA_WORDS], vec x0)
{
	UNROLLED
	for (int i = 1; i < CHACHA_WORDS; i++)
		x[i] = vec_pin(x[i], i);
	x[0] = x0;
}

/*
 * A pass's key stream is CHACHA_WORDS vectors, called pieces. Piece n belongs to lane n % LANES,
 * and is vector n / LANES of that lane's block. This makes LANES of them from the state.
 */
INLINE void chacha_pieces(vec pieces[LANES], int first, const vec x[CHACHA_WORDS],
			  const struct chacha_keys *keys, const struct pass *pass)
{
	UNROLLED
	for (int i = 0; i < LANES; i++)
		pieces[i] = vec_add32(x[first + i], chacha_input(keys, pass, first + i));
	vec_transpose32(pieces);
}

INLINE void add_masked(uint8_t *text, const uint8_t *mask, vec piece)
{
	vec_store(text, vec_xor(vec_load(text), vec_and(piece, vec_load(mask))));
}

/* Adds the key stream to each lane's text. The upper words go first, as the rounds end on b. */
INLINE void chacha_apply(const vec x[CHACHA_WORDS], const struct chacha_keys *keys,
			 const struct pass *pass)
{
	UNROLLED
	for (int first = CHACHA_WORDS - LANES; first >= 0; first -= LANES) {
		const size_t offset = first * sizeof(uint32_t);
		vec pieces[LANES];

		chacha_pieces(pieces, first, x, keys, pass);
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			add_masked(pass->text[lane] + offset, pass->mask[lane] + offset,
				   pieces[lane]);
	}
}

/* Keeps the key stream, to be added later. */
INLINE void chacha_hold(vec held[CHACHA_WORDS], const vec x[CHACHA_WORDS],
			const struct chacha_keys *keys, const struct pass *pass)
{
	UNROLLED
	for (int first = CHACHA_WORDS - LANES; first >= 0; first -= LANES) {
		vec pieces[LANES];

		chacha_pieces(pieces, first, x, keys, pass);
		UNROLLED
		for (int i = 0; i < LANES; i++)
			held[first + i] = pieces[i];
	}
}

INLINE void chacha_apply_lane(const vec held[CHACHA_WORDS], const struct pass *pass, size_t lane)
{
	uint8_t *text = pass->text[lane];
	const uint8_t *mask = pass->mask[lane];

	UNROLLED
	for (size_t i = 0; i < CHACHA_WORDS / LANES; i++)
		add_masked(text + i * sizeof(vec), mask + i * sizeof(vec), held[i * LANES + lane]);
}

enum lane_kind { KEY_LANES, TEXT_LANES };

/* For a pass that both makes a one-time key and decrypts text which Poly1305 has yet to read. */
INLINE void chacha_apply_only(enum lane_kind kind, const vec held[CHACHA_WORDS],
			      const struct pass *pass)
{
	NOT_UNROLLED
	for (size_t lane = 0; lane < pass->used; lane++) {
		if ((pass->block[lane] == 0) == (kind == KEY_LANES))
			chacha_apply_lane(held, pass, lane);
	}
}
