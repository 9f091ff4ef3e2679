/*
 * Walks scalar Poly1305 through a batch in small steps, which fit between ChaCha20's rounds.
 * A step absorbs one whole block, or finishes a job and begins the next, or waits.
 */
#pragma once

#include "crypto/lanes/chacha.h"
#include "crypto/lanes/poly_scalar.h"

/* What every step changes; it stays in registers. */
struct mac_cursor {
	struct poly_sum sum;
	const uint8_t *next;
};

/* The rest, which stays in memory. */
struct mac_state {
	struct poly_multiplier multiplier;
	const uint8_t *stop; /* the end of the job's whole blocks that may be read */
	struct aead_job *job;
	const struct one_time_key *key;
	/* Jobs before this one may be finished. It has its key, and `readable` bytes to offer. */
	const struct aead_job *limit;
	uint32_t readable;
	const struct aead_job *end;
};

INLINE void mac_set_stop(struct mac_state *mac, const struct aead_job *job)
{
	mac->stop = job->text + (job < mac->limit ? job->len & -POLY_BLOCK : mac->readable);
}

INLINE void mac_begin_job(struct mac_cursor *cursor, struct mac_state *mac, struct aead_job *job,
			  const struct one_time_key *key)
{
	mac->job = job;
	mac->key = key;
	if (job == mac->end) {
		cursor->next = mac->stop;
		return;
	}
	poly_set_multiplier(&mac->multiplier, key);
	mac_set_stop(mac, job);
	*cursor = (struct mac_cursor){ .next = poly_first_block(job) };
}

/* Until mac_allow() is called, every step waits. */
INLINE void mac_start(struct mac_cursor *cursor, struct mac_state *mac, const struct batch *batch)
{
	*cursor = (struct mac_cursor){ .next = poly_first_block(batch->jobs) };
	mac->stop = cursor->next;
	mac->job = batch->jobs;
	mac->key = batch->keys;
	mac->limit = batch->jobs;
	mac->end = batch->end;
}

INLINE void mac_allow(struct mac_state *mac, const struct aead_job *limit, uint32_t readable)
{
	mac->limit = limit;
	mac->readable = readable;
	if (mac->job != mac->end) {
		poly_set_multiplier(&mac->multiplier, mac->key);
		mac_set_stop(mac, mac->job);
	}
}

INLINE void mac_absorb_block(struct mac_cursor *cursor, const struct mac_state *mac)
{
	const unaligned_word *words = (const unaligned_word *)cursor->next;

	poly_absorb(&cursor->sum, &mac->multiplier, words[0], words[1]);
	cursor->next += POLY_BLOCK;
}

INLINE void mac_finish_job(struct mac_cursor *cursor, struct mac_state *mac,
			   enum direction direction)
{
	struct aead_job *job = mac->job;
	uint32_t tail = job->len % POLY_BLOCK;

	if (tail > 0) {
		const unaligned_word *words = (const unaligned_word *)cursor->next;
		const unaligned_word *mask = (const unaligned_word *)text_mask(CHACHA_BLOCK - tail);

		poly_absorb(&cursor->sum, &mac->multiplier, words[0] & mask[0], words[1] & mask[1]);
	}
	poly_absorb(&cursor->sum, &mac->multiplier, poly_associated_len(job), job->len);
	poly_conclude(cursor->sum, mac->key, job, direction);
	mac_begin_job(cursor, mac, job + 1, mac->key + 1);
}

INLINE void mac_step(struct mac_cursor *cursor, struct mac_state *mac, enum direction direction)
{
	if (__builtin_expect(cursor->next < mac->stop, true))
		mac_absorb_block(cursor, mac);
	else if (mac->job < mac->limit)
		mac_finish_job(cursor, mac, direction);
	/* Or the compiler keeps a limb in MULX's register, and moves it out and back in each step.
	 */
	__asm__ volatile("" ::: "rdx");
}

/* Steps until the jobs before `job` are finished, and `offset` bytes of that one are absorbed. */
INLINE void mac_reach(struct mac_cursor *cursor, struct mac_state *mac, const struct aead_job *job,
		      uint32_t offset, enum direction direction)
{
	while (mac->job < job) {
		while (cursor->next < mac->stop)
			mac_absorb_block(cursor, mac);
		mac_finish_job(cursor, mac, direction);
	}
	if (offset > 0 && mac->job == job) {
		while (cursor->next < job->text + offset)
			mac_absorb_block(cursor, mac);
	}
}
