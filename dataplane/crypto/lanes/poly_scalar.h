/*
 * Poly1305 in 64-bit limbs, on the integer units that ChaCha20 leaves idle. Needs BMI2.
 *
 * Bounds, with h = h0 + h1 2^64 + h2 2^128. Clamping gives r0, r1 < 2^60 and 4 | r1, so
 * r1 2^128 = s1 (mod p) for s1 = 5 r1 / 4 < 1.25 * 2^60. Between blocks h2 < 2^63 + 2, so
 * 5 (h2 >> 2) fits a word. Folding that in and adding a block leaves h2 <= 3 + 1 + 1 + 1 = 6. Then
 *   high(h0 r0) + high(h1 s1) + h2 s1 + 1 < (1 + 1.25 + 7.5) 2^60 + 1 < 2^64, and the next
 *   h2 = high(h0 r1) + high(h1 r0) + h2 r0 + 2 < (1 + 1 + 6) 2^60 + 2.
 *
 * The carry chains are assembly: compilers make twice the instructions of them, and may branch.
 */
#pragma once

#include <string.h>

#include "crypto/lanes/plan.h"

enum { POLY_BLOCK = 16 };

#define POLY_CLAMP_LOW UINT64_C(0x0ffffffc0fffffff)
#define POLY_CLAMP_HIGH UINT64_C(0x0ffffffc0ffffffc)

_Static_assert((int)POLY_BLOCK == (int)AEAD_ASSOCIATED_ROOM, "associated data is one padded block");

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

struct poly_sum {
	uint64_t h0, h1, h2;
};

struct poly_multiplier {
	uint64_t r0, r1, s1;
};

INLINE const uint8_t *poly_first_block(const struct aead_job *job)
{
	return SALTED ? job->text - AEAD_ASSOCIATED_ROOM : job->text;
}

INLINE uint64_t poly_associated_len(const struct aead_job *job)
{
	return SALTED ? job->associated_len : 0;
}

INLINE void poly_set_multiplier(struct poly_multiplier *r, const struct one_time_key *key)
{
	uint64_t r1 = key->r[1] & POLY_CLAMP_HIGH;

	r->r0 = key->r[0] & POLY_CLAMP_LOW;
	r->r1 = r1;
	r->s1 = r1 + (r1 >> 2);
}

/* h = (h + block + 2^128) r. The product is reduced only here, beside the next block's addition. */
INLINE void poly_absorb(struct poly_sum *h, const struct poly_multiplier *r, uint64_t low,
			uint64_t high)
{
	uint64_t factor;
	uint64_t t0;
	uint64_t t1;
	uint64_t t2;
	uint64_t t3;

	__asm__("mov %[h2], %[factor]\n\t"
		"shr $2, %[factor]\n\t"
		"and $3, %k[h2]\n\t"
		"lea (%[factor], %[factor], 4), %[factor]\n\t"
		"add %[low], %[h0]\n\t"
		"adc %[high], %[h1]\n\t"
		"adc $1, %[h2]\n\t"
		"add %[h0], %[factor]\n\t"
		"adc $0, %[h1]\n\t"
		"adc $0, %[h2]"
		: [h0] "+&r"(h->h0), [h1] "+&r"(h->h1), [h2] "+&r"(h->h2), [factor] "=&d"(factor)
		: [low] "rme"(low), [high] "rme"(high)
		: "cc");
	__asm__("mulx %[r0], %[h0], %[t0]\n\t" /* h0 r0 */
		"mulx %[r1], %[t1], %[t2]\n\t" /* h0 r1 */
		"mov %[h1], %[factor]\n\t"
		"mulx %[s1], %[h1], %[t3]\n\t" /* h1 s1 */
		"add %[h1], %[h0]\n\t"
		"adc %[t3], %[t0]\n\t"
		"mulx %[r0], %[h1], %[t3]\n\t" /* h1 r0 */
		"add %[t1], %[h1]\n\t"
		"adc %[t3], %[t2]\n\t"
		"mov %[s1], %[t1]\n\t"
		"imul %[h2], %[t1]\n\t" /* h2 s1 */
		"imul %[r0], %[h2]\n\t" /* h2 r0 */
		"add %[t1], %[t0]\n\t"
		"add %[t0], %[h1]\n\t"
		"adc %[t2], %[h2]"
		: [h0] "=&r"(h->h0), [h1] "+&r"(h->h1), [h2] "+&r"(h->h2), [factor] "+&d"(factor),
		  [t0] "=&r"(t0), [t1] "=&r"(t1), [t2] "=&r"(t2), [t3] "=&r"(t3)
		: [r0] "m"(r->r0), [r1] "m"(r->r1), [s1] "m"(r->s1)
		: "cc");
}

/* Writes the job's tag, or checks it. */
INLINE void poly_conclude(struct poly_sum h, const struct one_time_key *key, struct aead_job *job,
			  enum direction direction)
{
	unaligned_word *tag = (unaligned_word *)(job->text + job->len);
	uint64_t fold = 5 * (h.h2 >> 2);
	uint64_t t0;
	uint64_t t1;

	/* After the fold h < 2^130 + 2^64 < 2p, so h mod p is h + 5 - 2^130 if that is not
	 * negative. */
	h.h2 &= 3;
	__asm__("add %[fold], %[h0]\n\t"
		"adc $0, %[h1]\n\t"
		"adc $0, %[h2]\n\t"
		"mov %[h0], %[t0]\n\t"
		"mov %[h1], %[t1]\n\t"
		"add $5, %[t0]\n\t"
		"adc $0, %[t1]\n\t"
		"adc $0, %[h2]\n\t"
		"shr $2, %[h2]\n\t"
		"lea (%[h2], %[h2], 4), %[h2]\n\t"
		"add %[h2], %[h0]\n\t"
		"adc $0, %[h1]\n\t"
		"add %[s0], %[h0]\n\t"
		"adc %[s1], %[h1]"
		:
		[h0] "+&r"(h.h0), [h1] "+&r"(h.h1), [h2] "+&r"(h.h2), [t0] "=&r"(t0), [t1] "=&r"(t1)
		: [fold] "r"(fold), [s0] "m"(key->s[0]), [s1] "m"(key->s[1])
		: "cc");
	if (direction == SEAL) {
		tag[0] = h.h0;
		tag[1] = h.h1;
	} else {
		uint64_t difference = (tag[0] ^ h.h0) | (tag[1] ^ h.h1);

		job->authentic = difference == 0;
	}
}
