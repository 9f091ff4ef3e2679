#include "tunnels/wireguard/schedule.h"

static struct peer *heap[MAX_PEERS + 1]; /* from 1 */
static uint32_t last;

static instant_t time_at(uint32_t place)
{
	return heap[place]->timers.visit_at;
}

static void put(struct peer *peer, uint32_t place)
{
	heap[place] = peer;
	peer->timers.place = place;
}

/* Finds the peer its place, up or down from a hole. */
static void sift(struct peer *peer, uint32_t hole)
{
	instant_t at = peer->timers.visit_at;

	for (; hole > 1 && time_at(hole / 2) > at; hole /= 2)
		put(heap[hole / 2], hole);
	for (uint32_t child = 2 * hole; child <= last; hole = child, child *= 2) {
		if (child < last && time_at(child + 1) < time_at(child))
			child++;
		if (time_at(child) >= at)
			break;
		put(heap[child], hole);
	}
	put(peer, hole);
}

void schedule_visit(struct peer *peer, instant_t at)
{
	uint32_t place = peer->timers.place;

	peer->timers.visit_at = at;
	if (at != NEVER) {
		sift(peer, place ? place : ++last);
	} else if (place) {
		struct peer *moved = heap[last--];

		peer->timers.place = 0;
		if (moved != peer)
			sift(moved, place);
	}
}

struct peer *schedule_first(void)
{
	return last ? heap[1] : NULL;
}
