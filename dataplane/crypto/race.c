/* Chooses between a back end's loops by what this CPU does with them, on public data. */
#include <stdlib.h>

#include "crypto/backends.h"

enum { JOBS = 64, LONGEST = 1424, HEATS = 9 };

struct track {
	struct aead_job jobs[JOBS];
	/* The text lies as behind a frame's headers: its alignment is part of the cost. */
	struct {
		_Alignas(64) uint8_t headers[58];
		uint8_t text[LONGEST + AEAD_TAG_LEN + AEAD_SLACK];
	} packets[JOBS];
};

static void prepare(struct track *track)
{
	static const uint8_t key[AEAD_KEY_LEN];
	static const uint32_t lengths[] = { LONGEST, 48, LONGEST, 576 };

	*track = (struct track){ 0 };
	for (unsigned i = 0; i < JOBS; i++) {
		track->jobs[i] =
			(struct aead_job){ track->packets[i].text, key, i, .len = lengths[i % 4] };
	}
}

const struct aead_backend *aead_race(const struct aead_backend loops[AEAD_LOOPS],
				     uint64_t (*ticks)(void))
{
	struct track *track = aligned_alloc(_Alignof(struct track), sizeof(*track));
	unsigned interleaved_wins = 0;

	if (!track)
		return &loops[IN_TURN];
	prepare(track);
	/* An interrupt or a change of clock rate spoils one heat, and the majority decides. */
	for (unsigned heat = 0; heat < HEATS; heat++) {
		uint64_t times[AEAD_LOOPS];

		for (unsigned turn = 0; turn < AEAD_LOOPS; turn++) {
			const unsigned loop = (heat + turn) % AEAD_LOOPS;
			const uint64_t start = ticks();

			loops[loop].seal(track->jobs, JOBS);
			loops[loop].open(track->jobs, JOBS);
			times[loop] = ticks() - start;
		}
		interleaved_wins += times[INTERLEAVED] < times[IN_TURN];
	}
	free(track);
	return &loops[interleaved_wins > HEATS / 2 ? INTERLEAVED : IN_TURN];
}
