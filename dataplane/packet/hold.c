#include "packet/hold.h"

#include "packet/drops.h"

static struct held take_oldest(struct hold *hold)
{
	struct held oldest = hold->queue[hold->first];

	hold->first = (hold->first + 1) % HOLD_ROOM;
	poke(&hold->count, peek(&hold->count) - 1);
	hold->waiting[oldest.target]--;
	return oldest;
}

void hold_add(struct hold *hold, struct counters *counters, struct held held, instant_t now)
{
	if (hold->waiting[held.target] >= hold->limit_per_target) {
		drop_with_metadata(counters, held.buffer, hold->when_full, now);
		return;
	}
	if (peek(&hold->count) == HOLD_ROOM)
		drop_with_metadata(counters, take_oldest(hold).buffer, hold->when_full, now);

	unsigned before = peek(&hold->count);

	hold->queue[(hold->first + before) % HOLD_ROOM] = held;
	poke(&hold->count, before + 1);
	note_fill(&hold->peak, before + 1);
	hold->waiting[held.target]++;
}

unsigned hold_take_all(struct hold *hold, struct held all[HOLD_ROOM])
{
	unsigned count = peek(&hold->count);

	for (unsigned i = 0; i < count; i++)
		all[i] = take_oldest(hold);
	return count;
}
