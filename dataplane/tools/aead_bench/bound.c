/* Only arithmetic counts: no load, store, transposition, mask, branch or bookkeeping. */
#include "tools/aead_bench/bound.h"

#include <stddef.h>

#include "tools/aead_bench/now.h"

enum {
	/* One more makes the one-time key. */
	CHACHA_BLOCKS = (BOUND_LEN + 63) / 64 + 1,
	/* One more holds the lengths. */
	POLY_BLOCKS = (BOUND_LEN + 15) / 16 + 1,
	/* 4 additions, 4 XORs and 4 rotations. In AVX2, two of those are 2 shifts and an OR. */
	AVX512_QUARTER_ROUND = 12,
	AVX2_QUARTER_ROUND = 16,
	/* The instructions of poly_absorb(), for one block. */
	SCALAR_POLY = POLY_BLOCKS * 25,
	/* limbs_absorb(), for 8 blocks: 10 to split and add them, 18 products, 14 to carry. */
	IFMA_POLY_STEP = 42,
};

/* 80 quarter rounds; then each of the 16 words is added to its input, and XORed with the text. */
#define CHACHA(quarter_round, lanes) ((80.0 * (quarter_round) + 2 * 16) * CHACHA_BLOCKS / (lanes))

enum { TURNS = 2000, ADDITIONS_PER_TURN = 96 };

/* Defines a function that times independent vector additions, with `beside` after each. */
/* clang-format off */
#define RATE(name, mm, beside, operations_each) \
	static double name(void) \
	{ \
		const double start = now_ns(); \
		size_t turns = TURNS; \
		__asm__ volatile(".p2align 6\n" \
				 "1: .rept %c[repeats]\n" \
				 ".irp n, 8,9,10,11,12,13\n" \
				 "vpaddd %%" mm "0, %%" mm "1, %%" mm "\\n\n" \
				 beside "\n" \
				 ".endr\n" \
				 ".endr\n" \
				 "dec %[turns]\n" \
				 "jnz 1b\n" \
				 "vzeroupper" \
				 : [turns] "+r"(turns) \
				 : [repeats] "n"(ADDITIONS_PER_TURN / 6) \
				 : "cc", "r8", "r9", "r10", "r11", "r12", "r13", \
				   "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13"); \
		return (operations_each) * TURNS * ADDITIONS_PER_TURN / (now_ns() - start); \
	}
/* clang-format on */

/* Six registers take turns, which is as many as any core has integer units. */
#define SCALAR_ADDITION "add %[turns], %%r\\n"

RATE(avx2_vector_rate, "ymm", "", 1)
RATE(avx2_mixed_rate, "ymm", SCALAR_ADDITION, 2)
RATE(avx512_vector_rate, "zmm", "", 1)
RATE(avx512_mixed_rate, "zmm", SCALAR_ADDITION, 2)

const struct bound no_bounds[] = { { 0 } };

/* Scalar Poly1305 needs no vector unit, but shares the core's issue width with ChaCha20. */
const struct bound avx2_bounds[] = {
	{ "vector issue", CHACHA(AVX2_QUARTER_ROUND, 8), avx2_vector_rate },
	{ "total issue", CHACHA(AVX2_QUARTER_ROUND, 8) + SCALAR_POLY, avx2_mixed_rate },
	{ 0 },
};

const struct bound avx512_bounds[] = {
	{ "vector issue", CHACHA(AVX512_QUARTER_ROUND, 16), avx512_vector_rate },
	{ "total issue", CHACHA(AVX512_QUARTER_ROUND, 16) + SCALAR_POLY, avx512_mixed_rate },
	{ 0 },
};

const struct bound avx512_ifma_bounds[] = {
	{ "vector issue", CHACHA(AVX512_QUARTER_ROUND, 16) + IFMA_POLY_STEP *POLY_BLOCKS / 8.0,
	  avx512_vector_rate },
	{ 0 },
};
