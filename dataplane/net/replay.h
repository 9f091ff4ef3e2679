/* The counters already received under a key: a ring of bit words (RFC 6479). Zeroed, it is empty.
 */
#pragma once

#include <rte_branch_prediction.h>
#include <rte_spinlock.h>
#include <stdint.h>

#include "base/drop.h"

enum { REPLAY_WORDS = 128, REPLAY_WINDOW = (REPLAY_WORDS - 1) * 64 };

struct replay_window {
	rte_spinlock_t lock; /* taken only if there are several pipeline instances */
	uint64_t highest;
	uint64_t seen[REPLAY_WORDS];
};

/* Only for a packet that has been authenticated. */
static inline enum drop replay_commit(struct replay_window *window, uint64_t counter)
{
	uint64_t word = counter / 64, bit = UINT64_C(1) << counter % 64;

	/* A new highest in the same word cannot have been seen. */
	if (likely(counter > window->highest && word == window->highest / 64)) {
		window->highest = counter;
		window->seen[word % REPLAY_WORDS] |= bit;
		return DROP_NONE;
	}
	if (counter > window->highest) {
		uint64_t ahead = word - window->highest / 64;

		for (uint64_t i = 0; i < ahead && i < REPLAY_WORDS; i++)
			window->seen[(word - i) % REPLAY_WORDS] = 0;
		window->highest = counter;
	} else if (window->highest - counter > REPLAY_WINDOW) {
		return DROP_TOO_OLD;
	}
	if (window->seen[word % REPLAY_WORDS] & bit)
		return DROP_REPLAYED;
	window->seen[word % REPLAY_WORDS] |= bit;
	return DROP_NONE;
}
