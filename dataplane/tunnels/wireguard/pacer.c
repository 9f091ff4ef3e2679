#include "tunnels/wireguard/pacer.h"

#include "base/rate_limit.h"

static const struct rate PACE = { .per_second = INITIATIONS_PER_SECOND, .burst = INITIATION_BURST };

TAILQ_HEAD(pacer_queue, peer);

static struct pacer_queue urgent = TAILQ_HEAD_INITIALIZER(urgent);
static struct pacer_queue ordinary = TAILQ_HEAD_INITIALIZER(ordinary);

void pacer_cancel(struct peer *peer)
{
	if (peer->pacing.queue)
		TAILQ_REMOVE(peer->pacing.queue, peer, pacing.link);
	peer->pacing.queue = NULL;
}

void pacer_enqueue(struct peer *peer, bool is_urgent)
{
	struct pacer_queue *queue = is_urgent ? &urgent : &ordinary;

	if (peer->pacing.queue == queue)
		return;
	pacer_cancel(peer);
	peer->pacing.queue = queue;
	TAILQ_INSERT_TAIL(queue, peer, pacing.link);
}

bool pacer_is_empty(void)
{
	return TAILQ_EMPTY(&urgent) && TAILQ_EMPTY(&ordinary);
}

struct peer *pacer_dequeue(instant_t now)
{
	static struct bucket bucket;
	static bool last_was_urgent;

	if (pacer_is_empty() || !bucket_take(&bucket, PACE, now))
		return NULL;
	last_was_urgent = TAILQ_EMPTY(&ordinary) || (!last_was_urgent && !TAILQ_EMPTY(&urgent));

	struct peer *peer = TAILQ_FIRST(last_was_urgent ? &urgent : &ordinary);

	pacer_cancel(peer);
	return peer;
}
