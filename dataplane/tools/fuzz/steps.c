#include "tools/fuzz/steps.h"

enum { MOST_STEPS = 24, MOST_BYTES = 1 << 17, STRETCHES_FROM = 128, REPEATS_SHIFT = 5 };

struct header {
	uint8_t call, choice, flags, len, stretch;
};

/* Enough for a run, for a whole burst, and for a queue of handshakes that counts as load. */
static const unsigned REPEATS[] = { 1, 1, 1, 1, 2, 9, 70, 200 };

void play_steps(step_call *const *calls, unsigned call_count, const uint8_t *input, size_t len)
{
	static uint8_t room[2 * STEP_ROOM];
	const uint8_t *end = input + len;
	size_t played_bytes = 0;

	for (unsigned i = 0; i < MOST_STEPS && input + sizeof(struct header) <= end; i++) {
		struct header header = *(const struct header *)input;
		const uint8_t *own = input + sizeof header;
		unsigned own_len = RTE_MIN(header.len, end - own);
		unsigned zeros = header.stretch < STRETCHES_FROM ?
					 0 :
					 (header.stretch - STRETCHES_FROM) * 128;
		struct step step = { header.choice, header.flags, 0, own_len + zeros,
				     room + STEP_ROOM };

		for (; step.round < REPEATS[header.flags >> REPEATS_SHIFT]; step.round++) {
			played_bytes += step.len + 64;
			if (played_bytes > MOST_BYTES)
				return;
			memset(mempcpy(step.bytes, own, own_len), 0, zeros + 256);
			calls[header.call % call_count](&step);
		}
		if (!(header.flags & JOINS_NEXT))
			site_settle();
		input = own + own_len;
	}
}
