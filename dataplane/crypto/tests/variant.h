/* The 16-lane logic, built over each header of vector operations, with its insides exposed. */
#pragma once

#include "crypto/backends.h"

/* Writes the tags of up to eight jobs, the longest first, under chosen one-time keys. */
typedef void tag_function(struct aead_job *jobs, const uint8_t (*keys)[32], unsigned count);

struct variant {
	tag_function *scalar_tags;
	tag_function *ifma_tags;
};

#define JOINED(variant, what) variant##_##what
#define NAME_IN(variant, what) JOINED(variant, what)

/* These expand NAME_IN() before the name is pasted into others. */
#define DEFINE_VARIANT_CALLS(prefix, path) DEFINE_CALLS(prefix, path)
#define DEFINE_VARIANT_BACK_END(loops, path) DEFINE_BACK_END(loops, #path, path)

/* All need BMI2, and the last AVX-512 with IFMA. */
extern const struct variant plain_variant, simde_variant, native_variant;
extern const struct aead_backend plain_stitched[AEAD_LOOPS], plain_grouped[AEAD_LOOPS];
extern const struct aead_backend simde_stitched[AEAD_LOOPS], simde_grouped[AEAD_LOOPS];
