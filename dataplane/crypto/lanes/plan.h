/*
 * Deals the ChaCha20 blocks of a batch to lanes. A lane takes any block of any packet, with that
 * packet's key and nonce, so only the last pass of a batch can have idle lanes.
 *
 * A job's block 0 is its one-time Poly1305 key. It is dealt `lead` jobs ahead of the job's text.
 * With a lead of 1, and Kn for the key of job n:
 *
 *     pass 0: K0 K1 0 0 0 K2 1 1    pass 1: 1 1 1 K3 2 3 3 3
 *
 * Like the rest of this folder, it is included after a header of vector operations. A file that
 * first defines SALTED as 1 gets the salted calls of aead.h, so the plain ones pay nothing for
 * them.
 */
#pragma once

#include <stddef.h>

#include "crypto/aead.h"
#include "crypto/lanes/prefetch.h"

#ifndef SALTED
#define SALTED 0
#endif

enum {
	CHACHA_BLOCK = 64,
	/* Longer batches are cut up, which bounds the stack. */
	MAX_JOBS = 64,
};

_Static_assert((int)CHACHA_BLOCK <= (int)AEAD_SLACK, "a last block is read and written whole");

enum direction { SEAL, OPEN };

/* Poly1305 takes the first 32 bytes. */
struct one_time_key {
	_Alignas(CHACHA_BLOCK) uint64_t r[2];
	uint64_t s[2];
};

struct progress {
	const struct aead_job *keyed; /* the jobs before this one have their one-time key */
	const struct aead_job *done;  /* those before this one are wholly through ChaCha20 */
	uint32_t offset;	      /* and so are this many of its own bytes */
};

/* Most arrays are twice as long as needed, so that a whole vector can be stored at any lane. */
struct pass {
	_Alignas(sizeof(vec)) uint32_t block[2 * LANES];
	uint32_t nonce_low[2 * LANES];
	uint32_t nonce_high[2 * LANES];
	uint8_t *text[2 * LANES];
	const uint8_t *key[2 * LANES];
	const uint8_t *mask[LANES]; /* ones over the bytes of the block that are text */
	bool one_key;
	uint8_t used; /* lanes; the others are idle */
	struct progress after;
};

struct batch {
	struct aead_job *jobs;
	const struct aead_job *end;
	struct one_time_key keys[MAX_JOBS];
	_Alignas(CHACHA_BLOCK) uint8_t idle_text[CHACHA_BLOCK]; /* never changed */
};

/* The 64 bytes at the result are all ones but for the last `unused`. */
INLINE const uint8_t *text_mask(size_t unused)
{
	static const _Alignas(CHACHA_BLOCK)
		uint8_t masks[2 * CHACHA_BLOCK] = { [0 ... CHACHA_BLOCK - 1] = 0xff };

	return masks + unused;
}

INLINE void deal_block(struct pass *pass, size_t lane, const struct aead_job *job, uint32_t block,
		       uint8_t *text)
{
	pass->block[lane] = block;
	pass->nonce_low[lane] = (uint32_t)job->counter;
	pass->nonce_high[lane] = (uint32_t)(job->counter >> 32);
	pass->text[lane] = text;
	pass->key[lane] = job->key;
}

/* Deals consecutive blocks to this lane and to all that follow it. */
INLINE void deal_run(struct pass *pass, size_t lane, const struct aead_job *job, uint32_t block,
		     const uint8_t *text)
{
	static const uint32_t blocks[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	static const uint64_t offsets[] = { 0,	 64,  128, 192, 256, 320, 384, 448,
					    512, 576, 640, 704, 768, 832, 896, 960 };
	vec texts = vec_splat64((uintptr_t)text);
	vec keys = vec_splat64((uintptr_t)job->key);

	vec_store(&pass->block[lane], vec_add32(vec_splat32(block), vec_load(blocks)));
	vec_store(&pass->nonce_low[lane], vec_splat32((uint32_t)job->counter));
	vec_store(&pass->nonce_high[lane], vec_splat32((uint32_t)(job->counter >> 32)));
	UNROLLED
	for (size_t i = 0; i < LANES; i += LANES / 2) {
		vec_store(&pass->text[lane + i], vec_add64(texts, vec_load(&offsets[i])));
		vec_store(&pass->key[lane + i], keys);
	}
}

INLINE uint8_t *clear_key(struct one_time_key *key)
{
	UNROLLED
	for (size_t i = 0; i < sizeof(*key); i += sizeof(vec))
		vec_store((uint8_t *)key + i, vec_splat32(0));
	return (uint8_t *)key;
}

/* Deals the text of job at->done from `offset` on, as far as it fits. Returns the next lane. */
INLINE size_t deal_text(struct pass *pass, size_t lane, struct progress *at, uint32_t offset,
			enum direction direction)
{
	const struct aead_job *job = at->done;
	const uint32_t left = job->len - offset;
	const uint32_t block = offset / CHACHA_BLOCK + 1;

	if (left <= CHACHA_BLOCK) {
		deal_block(pass, lane++, job, block, job->text + offset);
	} else {
		const uint32_t room = (LANES - lane) * CHACHA_BLOCK;

		if (direction == SEAL)
			prefetch_run(job->text + offset, left);
		deal_run(pass, lane, job, block, job->text + offset);
		if (left > room) {
			at->offset = offset + room;
			return LANES;
		}
		lane += (left + CHACHA_BLOCK - 1) / CHACHA_BLOCK;
	}
	pass->mask[lane - 1] = text_mask(-left % CHACHA_BLOCK);
	at->done++;
	return lane;
}

/* Plans the pass that starts from `from`, which must be short of the batch's end. */
INLINE void plan_pass(struct pass *pass, struct batch *batch, struct progress from, size_t lead,
		      enum direction direction)
{
	const struct aead_job *const end = batch->end;
	const uintptr_t first_key = (uintptr_t)from.done->key;
	struct progress at = { from.keyed, from.done, 0 };
	uintptr_t other_keys = 0;
	size_t lane = 0;

	vec_store(pass->mask, vec_splat64((uintptr_t)text_mask(0)));
	vec_store(pass->mask + LANES / 2, vec_splat64((uintptr_t)text_mask(0)));
	if (from.offset > 0)
		lane = deal_text(pass, 0, &at, from.offset, direction);
	while (lane < LANES) {
		if ((size_t)(at.keyed - at.done) <= lead && at.keyed < end) {
			const struct aead_job *job = at.keyed++;

			prefetch_ends(job);
			if (direction == OPEN)
				prefetch_head(job);
			other_keys |= (uintptr_t)job->key ^ first_key;
			/* The key stream, added to zeros, is the key. */
			deal_block(pass, lane++, job, 0,
				   clear_key(&batch->keys[job - batch->jobs]));
		} else if (at.done == end) {
			break;
		} else if (at.done->len == 0) {
			at.done++;
		} else {
			other_keys |= (uintptr_t)at.done->key ^ first_key;
			lane = deal_text(pass, lane, &at, 0, direction);
		}
	}
	/* An empty job needs no lane, so it must not cause another pass. */
	while (at.keyed == end && at.done < end && at.done->len == 0)
		at.done++;
	pass->used = (uint8_t)lane;
	NOT_UNROLLED
	for (; lane < LANES; lane++) {
		deal_block(pass, lane, end - 1, 0, batch->idle_text);
		pass->mask[lane] = text_mask(CHACHA_BLOCK);
	}
	pass->one_key = other_keys == 0;
	pass->after = at;
}
