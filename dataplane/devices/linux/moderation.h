/*
 * A receive queue's counterpart of a NIC's interrupt moderation. A thread that keeps up with a
 * stream of full-size frames takes them a few at a time, which leaves little to join when they go
 * out, and pays for a wake-up and a system call each time. So while such a stream lasts, a queue
 * that has been emptied is left alone for a moment.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	MODERATION_PAUSE_US = 100,
	MODERATION_WINDOW_US = 1000,
	MODERATION_MAX_GAP_US = 20, /* between bulk frames, on average: 0.6 Gbit/s */
};

/* Times are in microseconds. Zeroed, it has seen no stream. */
struct moderation {
	uint64_t window_start, pause_end;
	uint32_t bulk_frames; /* in this window */
	bool has_stream;      /* in the last */
};

static inline bool moderation_is_pausing(const struct moderation *moderation, uint64_t now)
{
	return now < moderation->pause_end;
}

/* After frames were taken. A super-frame has been gathered already, and is not counted as bulk. */
static inline void moderation_note(struct moderation *moderation, uint32_t bulk_frames,
				   bool is_emptied, uint64_t now)
{
	uint64_t elapsed = now - moderation->window_start;

	moderation->bulk_frames += bulk_frames;
	if (elapsed >= MODERATION_WINDOW_US) {
		moderation->has_stream = moderation->bulk_frames > elapsed / MODERATION_MAX_GAP_US;
		moderation->window_start = now;
		moderation->bulk_frames = 0;
	}
	if (moderation->has_stream && is_emptied)
		moderation->pause_end = now + MODERATION_PAUSE_US;
}
