/*
 * From a NIC the text arrives cold, so whoever reads it first asks for it ahead: ChaCha20 when
 * sealing, Poly1305 when opening. A few lines at a time and with no loop over a packet, since a
 * burst of prefetches stalls, and mixed lengths would mispredict.
 */
#pragma once

#include <stddef.h>

#include "crypto/aead.h"

enum { CACHE_LINE = 64, POLY_PREFETCH_DISTANCE = 6 * CACHE_LINE };

INLINE void prefetch(const uint8_t *text, size_t offset)
{
	/* The address may lie beyond the buffer, which pointer arithmetic must not. */
	__builtin_prefetch((const void *)((uintptr_t)text + offset), 1);
}

/* All of a small packet, and the lines of a longer one that the others here miss. */
INLINE void prefetch_ends(const struct aead_job *job)
{
	prefetch(job->text, 0);
	prefetch(job->text, job->len + AEAD_TAG_LEN - 1);
}

/* What a pass can take of `len` bytes, but for the first line. */
INLINE void prefetch_run(const uint8_t *text, uint32_t len)
{
	enum { LINES_AT_ONCE = 4 };

	UNROLLED
	for (size_t line = 0; line < LANES; line++) {
		if (line % LINES_AT_ONCE == 0 && line * CACHE_LINE >= len)
			break;
		prefetch(text, line * CACHE_LINE + CACHE_LINE - 1);
	}
}

/* What Poly1305 reads before its own prefetches arrive. */
INLINE void prefetch_head(const struct aead_job *job)
{
	const size_t stride = job->len > CACHE_LINE ? CACHE_LINE : 0;

	UNROLLED
	for (size_t line = 1; line < POLY_PREFETCH_DISTANCE / CACHE_LINE; line++)
		prefetch(job->text, line * stride);
}
