/*
 * The vector operations for AVX-512; tests/plain_vector.h defines what each one means.
 * All are AVX-512F but for the two IFMA products.
 */
#pragma once

#ifndef EMULATED_INTRINSICS
#include <immintrin.h>
#endif
#include <stddef.h>
#include <stdint.h>

#include "crypto/vector/inline.h"

enum { LANES = 16 };
typedef __m512i vec;
#define VEC_REGISTER "zmm"

#include "crypto/vector/pin.h"

INLINE vec vec_park(vec *place, vec a)
{
	*place = vec_pin(a, 0);
	return *place;
}

INLINE void vec_wipe_registers(void)
{
#ifndef EMULATED_INTRINSICS
	/* VZEROALL stops at register 15. */
	_mm256_zeroall();
	__asm__ volatile(".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
			 "vpxord %%zmm\\n, %%zmm\\n, %%zmm\\n\n\t"
			 ".endr"
			 :
			 :
			 : "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
			   "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31");
#endif
}

INLINE vec vec_load(const void *from)
{
	return _mm512_loadu_si512(from);
}

INLINE vec vec_load_key(const void *from)
{
	return _mm512_broadcast_i64x4(_mm256_loadu_si256(from));
}

INLINE void vec_store(void *to, vec a)
{
	_mm512_storeu_si512(to, a);
}

INLINE vec vec_splat32(uint32_t value)
{
	return _mm512_set1_epi32((int)value);
}

INLINE vec vec_splat64(uint64_t value)
{
	return _mm512_set1_epi64((long long)value);
}

INLINE vec vec_add32(vec a, vec b)
{
	return _mm512_add_epi32(a, b);
}

INLINE vec vec_add64(vec a, vec b)
{
	return _mm512_add_epi64(a, b);
}

INLINE vec vec_and(vec a, vec b)
{
	return _mm512_and_si512(a, b);
}

INLINE vec vec_or(vec a, vec b)
{
	return _mm512_or_si512(a, b);
}

INLINE vec vec_xor(vec a, vec b)
{
	return _mm512_xor_si512(a, b);
}

/* Macros, since the counts must be literal even in an unoptimised build. */
#define vec_rotate32(a, bits) _mm512_rol_epi32(a, bits)
#define vec_left64(a, bits) _mm512_slli_epi64(a, bits)
#define vec_right64(a, bits) _mm512_srli_epi64(a, bits)

/* Transposes the 4 x 4 matrix of 128-bit quarters in every `stride`th row. */
INLINE void transpose_quarters(vec *rows, size_t stride)
{
	vec front01 = _mm512_shuffle_i32x4(rows[0], rows[stride], 0x44);
	vec back01 = _mm512_shuffle_i32x4(rows[0], rows[stride], 0xee);
	vec front23 = _mm512_shuffle_i32x4(rows[2 * stride], rows[3 * stride], 0x44);
	vec back23 = _mm512_shuffle_i32x4(rows[2 * stride], rows[3 * stride], 0xee);

	rows[0] = _mm512_shuffle_i32x4(front01, front23, 0x88);
	rows[stride] = _mm512_shuffle_i32x4(front01, front23, 0xdd);
	rows[2 * stride] = _mm512_shuffle_i32x4(back01, back23, 0x88);
	rows[3 * stride] = _mm512_shuffle_i32x4(back01, back23, 0xdd);
}

INLINE void vec_transpose32(vec rows[LANES])
{
	UNROLLED
	for (int i = 0; i < LANES; i += 4) {
		vec low01 = _mm512_unpacklo_epi32(rows[i], rows[i + 1]);
		vec high01 = _mm512_unpackhi_epi32(rows[i], rows[i + 1]);
		vec low23 = _mm512_unpacklo_epi32(rows[i + 2], rows[i + 3]);
		vec high23 = _mm512_unpackhi_epi32(rows[i + 2], rows[i + 3]);

		rows[i] = _mm512_unpacklo_epi64(low01, low23);
		rows[i + 1] = _mm512_unpackhi_epi64(low01, low23);
		rows[i + 2] = _mm512_unpacklo_epi64(high01, high23);
		rows[i + 3] = _mm512_unpackhi_epi64(high01, high23);
	}
	UNROLLED
	for (int i = 0; i < 4; i++)
		transpose_quarters(&rows[i], 4);
}

INLINE void vec_transpose64(vec rows[LANES / 2])
{
	UNROLLED
	for (int i = 0; i < LANES / 2; i += 2) {
		vec low = _mm512_unpacklo_epi64(rows[i], rows[i + 1]);

		rows[i + 1] = _mm512_unpackhi_epi64(rows[i], rows[i + 1]);
		rows[i] = low;
	}
	transpose_quarters(&rows[0], 2);
	transpose_quarters(&rows[1], 2);
}

INLINE vec vec_count_less32(vec count, vec a, vec b)
{
	return _mm512_mask_add_epi32(count, _mm512_cmpgt_epi32_mask(b, a), count, vec_splat32(1));
}

INLINE vec vec_where_less64(vec a, vec b, vec then, vec otherwise)
{
	return _mm512_mask_blend_epi64(_mm512_cmpgt_epi64_mask(b, a), otherwise, then);
}

#if defined(__AVX512IFMA__) || defined(EMULATED_INTRINSICS)
INLINE vec vec_add_product_low52(vec sum, vec a, vec b)
{
	return _mm512_madd52lo_epu64(sum, a, b);
}

INLINE vec vec_add_product_high52(vec sum, vec a, vec b)
{
	return _mm512_madd52hi_epu64(sum, a, b);
}
#endif
