/* The vector operations for AVX2. tests/plain_vector.h defines what each one means. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#include "crypto/vector/inline.h"

enum { LANES = 8 };
typedef __m256i vec;
#define VEC_REGISTER "ymm"

#include "crypto/vector/pin.h"

INLINE vec vec_park(vec *place, vec a)
{
	*place = a;
	__asm__ volatile("" : "+m"(*place));
	return a;
}

INLINE void vec_wipe_registers(void)
{
	_mm256_zeroall();
}

INLINE vec vec_load(const void *from)
{
	return _mm256_loadu_si256(from);
}

INLINE vec vec_load_key(const void *from)
{
	return vec_load(from);
}

INLINE void vec_store(void *to, vec a)
{
	_mm256_storeu_si256(to, a);
}

INLINE vec vec_splat32(uint32_t value)
{
	return _mm256_set1_epi32((int)value);
}

INLINE vec vec_splat64(uint64_t value)
{
	return _mm256_set1_epi64x((long long)value);
}

INLINE vec vec_add32(vec a, vec b)
{
	return _mm256_add_epi32(a, b);
}

INLINE vec vec_add64(vec a, vec b)
{
	return _mm256_add_epi64(a, b);
}

INLINE vec vec_and(vec a, vec b)
{
	return _mm256_and_si256(a, b);
}

INLINE vec vec_xor(vec a, vec b)
{
	return _mm256_xor_si256(a, b);
}

INLINE vec rotate_bytes(vec a, int bits)
{
	const vec by_16 = _mm256_setr_epi8(2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13, 2,
					   3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);
	const vec by_8 = _mm256_setr_epi8(3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14, 3,
					  0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);

	return _mm256_shuffle_epi8(a, bits == 16 ? by_16 : by_8);
}

/* Assembly, as the compiler adds a move when only one register is free. */
#define rotate_bits(a, bits) \
	({ \
		vec rotated = (a); \
		vec low; \
		__asm__("vpsrld %3, %0, %1\n\t" \
			"vpslld %2, %0, %0\n\t" \
			"vpor %1, %0, %0" \
			: "+x"(rotated), "=&x"(low) \
			: "n"(bits), "n"(32 - (bits))); \
		rotated; \
	})

/* A macro, since the count must be literal even in an unoptimised build. */
#define vec_rotate32(a, bits) ((bits) % 8 == 0 ? rotate_bytes(a, bits) : rotate_bits(a, bits))

INLINE void vec_transpose32(vec rows[LANES])
{
	vec quads[LANES];

	UNROLLED
	for (int i = 0; i < LANES; i += 4) {
		vec low01 = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
		vec high01 = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
		vec low23 = _mm256_unpacklo_epi32(rows[i + 2], rows[i + 3]);
		vec high23 = _mm256_unpackhi_epi32(rows[i + 2], rows[i + 3]);

		quads[i] = _mm256_unpacklo_epi64(low01, low23);
		quads[i + 1] = _mm256_unpackhi_epi64(low01, low23);
		quads[i + 2] = _mm256_unpacklo_epi64(high01, high23);
		quads[i + 3] = _mm256_unpackhi_epi64(high01, high23);
	}
	UNROLLED
	for (int i = 0; i < 4; i++) {
		rows[i] = _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20);
		rows[i + 4] = _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31);
	}
}
