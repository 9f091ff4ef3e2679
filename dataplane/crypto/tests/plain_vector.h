/* The 16-lane vector operations in plain C: their definition, and a way to run them anywhere. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "crypto/vector/inline.h"

enum { LANES = 16 };

typedef union {
	uint32_t u32[LANES];
	uint64_t u64[LANES / 2];
} vec;

/* Defines an operation that gives each lane i of the result the value of `expression`. */
#define LANEWISE(name, lanes, expression, ...) \
	static __attribute__((noinline, unused)) vec name(__VA_ARGS__) \
	{ \
		vec result; \
		for (size_t i = 0; i < sizeof(vec) / sizeof(result.lanes[0]); i++) \
			result.lanes[i] = (expression); \
		return result; \
	}

LANEWISE(vec_splat32, u32, value, uint32_t value)
LANEWISE(vec_splat64, u64, value, uint64_t value)
LANEWISE(vec_add32, u32, a.u32[i] + b.u32[i], vec a, vec b)
LANEWISE(vec_add64, u64, a.u64[i] + b.u64[i], vec a, vec b)
LANEWISE(vec_and, u64, (a.u64[i] & b.u64[i]), vec a, vec b)
LANEWISE(vec_or, u64, a.u64[i] | b.u64[i], vec a, vec b)
LANEWISE(vec_xor, u64, a.u64[i] ^ b.u64[i], vec a, vec b)
LANEWISE(vec_rotate32, u32, a.u32[i] << bits | a.u32[i] >> (32 - bits), vec a, int bits)
LANEWISE(vec_left64, u64, a.u64[i] << bits, vec a, int bits)
LANEWISE(vec_right64, u64, a.u64[i] >> bits, vec a, int bits)

/* The comparisons are signed, and only ever of lengths. */
LANEWISE(vec_count_less32, u32, count.u32[i] + ((int32_t)a.u32[i] < (int32_t)b.u32[i]), vec count,
	 vec a, vec b)
LANEWISE(vec_where_less64, u64,
	 (int64_t)a.u64[i] < (int64_t)b.u64[i] ? then.u64[i] : otherwise.u64[i], vec a, vec b,
	 vec then, vec otherwise)

#define LOW_52 ((UINT64_C(1) << 52) - 1)

static inline unsigned __int128 product52(uint64_t a, uint64_t b)
{
	return (unsigned __int128)(a & LOW_52) * (b & LOW_52);
}

LANEWISE(vec_add_product_low52, u64,
	 sum.u64[i] + (uint64_t)(product52(a.u64[i], b.u64[i]) & LOW_52), vec sum, vec a, vec b)
LANEWISE(vec_add_product_high52, u64, sum.u64[i] + (uint64_t)(product52(a.u64[i], b.u64[i]) >> 52),
	 vec sum, vec a, vec b)

/* A hint: this value belongs in the register of that number. */
INLINE vec vec_pin(vec a, int number)
{
	return a;
}

/* An assignment, with a hint: this value belongs in memory if registers are short. */
INLINE vec vec_park(vec *place, vec a)
{
	*place = a;
	return a;
}

/* Zeroes every vector register of the instruction set. Plain C has none. */
INLINE void vec_wipe_registers(void)
{
}

static inline vec vec_load(const void *from)
{
	vec a;

	memcpy(&a, from, sizeof(a));
	return a;
}

/* Reads 32 bytes. The rest of the result is unspecified. */
static inline vec vec_load_key(const void *from)
{
	vec a = vec_splat32(0xdeadbeef);

	memcpy(&a, from, 32);
	return a;
}

static inline void vec_store(void *to, vec a)
{
	memcpy(to, &a, sizeof(a));
}

static __attribute__((noinline)) void vec_transpose32(vec rows[LANES])
{
	vec before[LANES];

	memcpy(before, rows, sizeof(before));
	for (int row = 0; row < LANES; row++) {
		for (int lane = 0; lane < LANES; lane++)
			rows[row].u32[lane] = before[lane].u32[row];
	}
}

static __attribute__((noinline)) void vec_transpose64(vec rows[LANES / 2])
{
	vec before[LANES / 2];

	memcpy(before, rows, sizeof(before));
	for (int row = 0; row < LANES / 2; row++) {
		for (int lane = 0; lane < LANES / 2; lane++)
			rows[row].u64[lane] = before[lane].u64[row];
	}
}
