#include "tunnels/wireguard/session.h"

bool session_confirm(struct keypair *keypair)
{
	struct peer *peer = keypair->peer;

	peer_lock(peer);

	bool confirmed = atomic_exchange(&keypair->awaits_confirmation, false);

	if (confirmed)
		publish(&peer->sending, keypair);
	peer_unlock(peer);
	return confirmed;
}

static void replace(struct keypair **place, struct keypair *keypair)
{
	keypair_retire(*place);
	*place = keypair;
}

static void make_current(struct peer *peer, struct keypair *keypair)
{
	if (peer->current)
		replace(&peer->previous, peer->current);
	peer->current = keypair;
}

void session_settle(struct peer *peer)
{
	if (peer->next && peer->next == acquire(&peer->sending)) {
		make_current(peer, peer->next);
		peer->next = NULL;
	}
}

/*
 * After this only the control thread changes `sending`, though `next` still decrypts packets.
 * Returns whether `next` was still awaiting confirmation.
 */
static bool stop_awaiting(struct peer *peer)
{
	peer_lock(peer);

	bool awaited = peer->next && atomic_exchange(&peer->next->awaits_confirmation, false);

	peer_unlock(peer);
	session_settle(peer);
	return awaited;
}

void session_add(struct peer *peer, struct keypair *keypair)
{
	bool next_is_unconfirmed = stop_awaiting(peer);

	if (keypair->is_initiator) {
		publish(&peer->sending, keypair);
		make_current(peer, keypair);
		return;
	}
	if (next_is_unconfirmed)
		keypair_retire(peer->next);
	else if (peer->next)
		replace(&peer->crossed, peer->next);
	peer->next = keypair;
}

static void erase_if_expired(struct keypair **place, instant_t now)
{
	if (*place && keypair_has_expired(*place, now))
		replace(place, NULL);
}

void session_erase_expired(struct peer *peer, instant_t now)
{
	if (peer->next && keypair_has_expired(peer->next, now))
		stop_awaiting(peer);
	erase_if_expired(&peer->next, now);
	erase_if_expired(&peer->crossed, now);
	erase_if_expired(&peer->previous, now);
}

void session_erase_all(struct peer *peer)
{
	stop_awaiting(peer);
	publish(&peer->sending, NULL);
	replace(&peer->previous, NULL);
	replace(&peer->current, NULL);
	replace(&peer->next, NULL);
	replace(&peer->crossed, NULL);
}
