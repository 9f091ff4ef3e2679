/*
 * The AEAD with scalar Poly1305 stitched into the vector ChaCha20, so that both run at once.
 * Poly1305 reads ciphertext: it trails ChaCha20 when sealing, and leads it when opening.
 */
#pragma once

#include "crypto/lanes/mac_cursor.h"
#include "crypto/lanes/workspace.h"

/*
 * A pass makes 4 Poly1305 blocks a lane, less for key lanes; these steps take 3.75. With more,
 * their chain would be longer than the rounds.
 */
enum { STEPS_PER_DOUBLE_ROUND = 3 * LANES / 8 };
/* The double rounds over which the lanes of a held pass are spread. */
enum { LANE_TURNS = 8 };

/* Between the rounds go Poly1305, prefetches, and the key stream of the `held` pass, if any. */
INLINE void stitched_rounds(vec x[CHACHA_WORDS], struct workspace *work, struct mac_cursor *cursor,
			    const struct pass *held, enum direction direction)
{
	/* Only turns below LANE_TURNS add key stream. A variable limit would take a register. */
	const size_t first = held ? 0 : LANE_TURNS;
	vec x0 = x[0];

	NOT_UNROLLED
	for (size_t turn = first; turn != first + CHACHA_DOUBLE_ROUNDS; turn++) {
		if (direction == OPEN)
			prefetch(cursor->next, POLY_PREFETCH_DISTANCE);
		UNROLLED
		for (int step = 0; step < STEPS_PER_DOUBLE_ROUND; step++) {
			if (step == 1 && __builtin_expect(turn < LANE_TURNS, true)) {
				UNROLLED
				for (size_t i = 0; i < LANES; i += LANE_TURNS)
					chacha_apply_lane(work->held, held, i + turn);
			}
			mac_step(cursor, &work->mac, direction);
			chacha_part(x, &x0, step, STEPS_PER_DOUBLE_ROUND);
		}
	}
	chacha_end_rounds(x, x0);
}

/* Lets Poly1305 have what a pass has brought: ciphertext when sealing, and keys when opening. */
INLINE void allow_after(struct workspace *work, const struct pass *pass, enum direction direction)
{
	const struct progress at = pass->after;

	if (direction == SEAL)
		mac_allow(&work->mac, at.done, at.offset);
	else /* Finishing a job begins the next, so that one's key must exist too. */
		mac_allow(&work->mac, at.keyed - (at.keyed < work->batch.end), 0);
}

/*
 * Adding key stream to misaligned text stalls, unless the next pass's rounds run meanwhile. That
 * delays Poly1305 by a pass, so a batch's first and last jobs, and short batches, do without.
 */
INLINE bool worth_holding(const struct workspace *work, const struct pass *pass)
{
	enum { LAST_JOBS = 3 };
	const struct aead_job *done = pass->after.done;

	return work->loop == INTERLEAVED && done > work->batch.jobs &&
	       work->batch.end - done > LAST_JOBS;
}

INLINE void stitched_crypt(struct workspace *work, struct aead_job *jobs, unsigned count,
			   enum direction direction)
{
	/* Even for the smallest packets, the keys to open with come from before the held pass. */
	const unsigned lead = direction == SEAL ? 1 : 3 * LANES / 2;
	struct batch *batch = &work->batch;
	struct mac_state *mac = &work->mac;
	struct mac_cursor cursor;

	note_stack(work);
	batch->jobs = jobs;
	batch->end = jobs + count;
	mac_start(&cursor, mac, batch);
	for (const struct pass *pass = first_pass(work, lead, direction), *held = NULL; pass;) {
		const struct pass *next = plan_ahead(work, pass, lead, direction);
		const struct progress *after = &pass->after;
		vec x[CHACHA_WORDS];

		chacha_start(x, &work->keys, pass);
		stitched_rounds(x, work, &cursor, held, direction);
		if (held)
			allow_after(work, held, direction);
		held = NULL;

		const struct aead_job *reached = after->done;

		if (direction == OPEN && reached + (after->offset > 0) > mac->limit) {
			chacha_hold(work->held, x, &work->keys, pass);
			chacha_apply_only(KEY_LANES, work->held, pass);
			allow_after(work, pass, OPEN);
			mac_reach(&cursor, mac, reached, after->offset, OPEN);
			chacha_apply_only(TEXT_LANES, work->held, pass);
		} else {
			if (direction == OPEN)
				mac_reach(&cursor, mac, reached, after->offset, OPEN);
			if (worth_holding(work, pass)) {
				chacha_hold(work->held, x, &work->keys, pass);
				held = pass;
			} else {
				chacha_apply(x, &work->keys, pass);
				allow_after(work, pass, direction);
			}
		}
		pass = next;
	}
	if (direction == SEAL)
		mac_reach(&cursor, mac, mac->end, 0, SEAL);
}

NOINLINE void stitched_seal_batch(struct workspace *work, struct aead_job *jobs, unsigned count)
{
	stitched_crypt(work, jobs, count, SEAL);
}

NOINLINE void stitched_open_batch(struct workspace *work, struct aead_job *jobs, unsigned count)
{
	stitched_crypt(work, jobs, count, OPEN);
}
