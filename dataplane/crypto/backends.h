/* The back ends behind aead_select(). Each needs the CPU features that aead.c lists for it. */
#pragma once

#include "crypto/aead.h"

/*
 * Each vector back end has two loops. The interleaved one moves more work in between ChaCha20's
 * rounds, which gains only on a CPU that the rounds leave partly idle.
 */
enum aead_loop { IN_TURN, INTERLEAVED, AEAD_LOOPS };

extern const struct aead_backend aead_libsodium;
extern const struct aead_backend aead_avx2[AEAD_LOOPS];
extern const struct aead_backend aead_avx512[AEAD_LOOPS];
extern const struct aead_backend aead_avx512_ifma[AEAD_LOOPS];

/* Takes a back end's first loop. */
bool aead_cpu_runs(const struct aead_backend *backend);
bool aead_passes_known_answers(const struct aead_backend *backend);

/* Times both loops by `ticks`, for a few milliseconds at most, and returns the faster. */
const struct aead_backend *aead_race(const struct aead_backend loops[AEAD_LOOPS],
				     uint64_t (*ticks)(void));
