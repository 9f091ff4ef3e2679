#include "tunnels/wireguard/timers.h"

#include <sodium.h>
#include <sys/param.h>

#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/output.h"
#include "tunnels/wireguard/pacer.h"
#include "tunnels/wireguard/schedule.h"
#include "tunnels/wireguard/session.h"

#define ERASE_AFTER_TIME (3 * REJECT_AFTER_TIME)

static instant_t after(instant_t stamp, instant_t delay)
{
	return stamp ? stamp + delay : NEVER;
}

static instant_t keepalive_due(const struct peer *peer)
{
	instant_t interval = SECONDS(peer->timers.persistent_keepalive);
	instant_t last_packet = peek(&peer->activity.last_packet);
	instant_t owed = after(peek(&peer->activity.unacknowledged_since), KEEPALIVE_TIMEOUT);

	if (!interval)
		return owed;
	return last_packet ? MIN(owed, last_packet + interval) : 0;
}

static instant_t answer_due(const struct peer *peer)
{
	return after(peek(&peer->activity.unanswered_since), KEEPALIVE_TIMEOUT + REKEY_TIMEOUT);
}

static instant_t next_visit(const struct peer *peer, instant_t now)
{
	const struct peer_timers *timers = &peer->timers;
	instant_t at = MIN(keepalive_due(peer), answer_due(peer));

	at = MIN(at, MIN(after(timers->retry_at, 0), after(timers->erase_at, 0)));
	return peer->current || peer->next ? MIN(at, now + KEEPALIVE_TIMEOUT) : at;
}

static void start_initiating(struct peer *peer, instant_t now)
{
	struct peer_timers *timers = &peer->timers;

	if (!timers->retry_at)
		timers->retry_at = MAX(now, timers->last_handshake_sent + REKEY_TIMEOUT);
	if (!timers->give_up_at)
		timers->give_up_at = MAX(now, timers->retry_at) + REKEY_ATTEMPT_TIME;
}

static void stop_initiating(struct peer *peer)
{
	peer->timers.retry_at = peer->timers.give_up_at = 0;
	pacer_cancel(peer);
	handshake_abandon(peer);
	atomic_fetch_and(&peer->events, ~PEER_WANTS_HANDSHAKE);
}

static void await_turn_or_give_up(struct peer *peer, instant_t now)
{
	if (!peer_endpoint(peer).port || now > peer->timers.give_up_at) {
		stop_initiating(peer);
		return;
	}
	peer->timers.retry_at = NEVER; /* until its turn */
	pacer_enqueue(peer, peer->current || (peek(&peer->events) & PEER_WANTS_HANDSHAKE));
}

static void take_turn(struct peer *peer, instant_t now)
{
	struct peer_timers *timers = &peer->timers;

	if (timers->last_handshake_sent + REKEY_TIMEOUT > now) {
		/* We have just responded to the peer; let that handshake finish. */
		timers->retry_at = timers->last_handshake_sent + REKEY_TIMEOUT;
	} else {
		handshake_initiate(peer, now);
		timers->retry_at = now + REKEY_TIMEOUT + randombytes_uniform(REKEY_JITTER_MS + 1);
	}
	schedule_visit(peer, MIN(timers->visit_at, timers->retry_at));
}

static void weigh_request_to_initiate(struct peer *peer, instant_t now)
{
	struct peer_timers *timers = &peer->timers;

	if (timers->must_initiate && !keypair_can_send(acquire(&peer->sending), now)) {
		start_initiating(peer, now);
		timers->give_up_at = MAX(timers->give_up_at, now + REKEY_ATTEMPT_TIME);
	}
	timers->must_initiate = false;
}

/* A packet thread may have raised the wish just before the last handshake completed. */
static void weigh_wish_for_handshake(struct peer *peer, instant_t now)
{
	const struct keypair *keypair = acquire(&peer->sending);

	if (!(peek(&peer->events) & PEER_WANTS_HANDSHAKE))
		return;
	if (!keypair_can_send(keypair, now) || keypair_is_worn(keypair, now))
		start_initiating(peer, now);
	else
		atomic_fetch_and(&peer->events, ~PEER_WANTS_HANDSHAKE);
}

static void send_keepalive(struct peer *peer, instant_t now)
{
	activity_sent(&peer->activity, false, now);
	if (keypair_can_send(acquire(&peer->sending), now))
		wg_send_keepalive(peer);
	else
		start_initiating(peer, now);
}

static void visit(struct peer *peer, instant_t now)
{
	struct peer_timers *timers = &peer->timers;

	if (now >= after(timers->erase_at, 0)) {
		timers->erase_at = 0;
		session_erase_all(peer);
	}
	session_erase_expired(peer, now);
	weigh_request_to_initiate(peer, now);
	weigh_wish_for_handshake(peer, now);
	if (now >= answer_due(peer)) {
		poke(&peer->activity.unanswered_since, 0);
		start_initiating(peer, now);
	}
	if (now >= keepalive_due(peer))
		send_keepalive(peer, now);
	/* One that is waiting may have become urgent. */
	if (now >= after(timers->retry_at, 0) || peer->pacing.queue)
		await_turn_or_give_up(peer, now);
	schedule_visit(peer, next_visit(peer, now));
}

static instant_t first_visit(void)
{
	const struct peer *peer = schedule_first();

	return peer ? peer->timers.visit_at : NEVER;
}

instant_t timers_run(instant_t now, unsigned limit)
{
	for (unsigned left = limit; left && first_visit() <= now; left--)
		visit(schedule_first(), now);
	for (unsigned left = limit; left; left--) {
		struct peer *peer = pacer_dequeue(now);

		if (!peer)
			return MIN(first_visit(), pacer_is_empty() ? NEVER : now + 1);
		take_turn(peer, now);
	}
	return now;
}

void timers_handle_events(struct peer *peer)
{
	uint32_t events = atomic_fetch_and(&peer->events, ~(PEER_QUEUED | PEER_KEY_CONFIRMED));

	/* With no key, the session was erased while this news was on its way. */
	if ((events & PEER_KEY_CONFIRMED) && acquire(&peer->sending)) {
		session_settle(peer);
		timers_handshake_complete(peer);
	}
	schedule_visit(peer, 0);
}

void timers_session_derived(struct peer *peer, instant_t now)
{
	peer->timers.erase_at = now + ERASE_AFTER_TIME;
	schedule_visit(peer, 0);
}

void timers_handshake_complete(struct peer *peer)
{
	stop_initiating(peer);
	peer->last_handshake_unix_ms = clock_unix_ms();
	peer->restored = (struct endpoint){ 0 };
	learned_note(peer);
	handshake_counters.completed++;
	release_held_packets();
}

void timers_start_initiating(struct peer *peer)
{
	peer->timers.must_initiate = true;
	schedule_visit(peer, 0);
}

void timers_reset(struct peer *peer)
{
	if (peer->current || peer->next || peer->timers.retry_at)
		timers_start_initiating(peer);
	stop_initiating(peer);
	session_erase_all(peer);
	peer->timers.erase_at = peer->timers.last_handshake_sent = 0;
	peer->handshake_fault = DROP_NONE;
	poke(&peer->activity.last_packet, 0);
	schedule_visit(peer, 0);
}
