/* Keeps each word of ChaCha20's state in its own register. Needs `vec` and VEC_REGISTER. */
#pragma once

#include "crypto/vector/inline.h"

#define PIN_CASE(n) \
	case n: { \
		register vec pinned __asm__(VEC_REGISTER #n) = a; \
		__asm__ volatile("" : "+v"(pinned)); \
		return pinned; \
	}

/* Unaided, the compiler spills part of the state, which costs AVX2 a sixth of its speed. */
INLINE vec vec_pin(vec a, int number)
{
	/* clang-format off */
	switch (number) {
#ifndef EMULATED_INTRINSICS
	PIN_CASE(0) PIN_CASE(1) PIN_CASE(2) PIN_CASE(3) PIN_CASE(4) PIN_CASE(5)
	PIN_CASE(6) PIN_CASE(7) PIN_CASE(8) PIN_CASE(9) PIN_CASE(10)
	PIN_CASE(11) PIN_CASE(12) PIN_CASE(13) PIN_CASE(14) PIN_CASE(15)
#endif
	default:
		return a;
	}
	/* clang-format on */
}
