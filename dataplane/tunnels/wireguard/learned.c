#include "tunnels/wireguard/learned.h"

#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/timers.h"

enum { WORD_BITS = 64, WORDS = PEER_IDS / WORD_BITS };

static _Atomic uint64_t noted[WORDS]; /* a bit for each peer id */

/* The word that is being reported. It goes round, so that restless peers hide no others. */
static struct {
	unsigned word;
	uint64_t bits;
} taken;

void learned_note(const struct peer *peer)
{
	atomic_fetch_or(&noted[peer->id / WORD_BITS], UINT64_C(1) << peer->id % WORD_BITS);
}

bool learned_has_news(void)
{
	for (unsigned word = 0; word < WORDS; word++)
		if (peek(&noted[word]))
			return true;
	return taken.bits;
}

struct peer *learned_take_news(void)
{
	for (unsigned words_left = WORDS; taken.bits || words_left;) {
		if (!taken.bits) {
			taken.word = (taken.word + 1) % WORDS;
			taken.bits = atomic_exchange(&noted[taken.word], 0);
			words_left--;
			continue;
		}

		struct peer *peer =
			peer_by_id(taken.word * WORD_BITS + __builtin_ctzll(taken.bits));

		taken.bits &= taken.bits - 1;
		/* The id may have passed to a peer that has proved nothing. */
		if (peer && peer->last_handshake_unix_ms)
			return peer;
	}
	return NULL;
}

struct endpoint learned_endpoint(const struct peer *peer)
{
	struct endpoint known = peer_endpoint(peer);

	return endpoint_has_same_remote(&known, &peer->configured) ? (struct endpoint){ 0 } : known;
}

static void move_to_configured(struct peer *peer)
{
	struct endpoint configured = peer->configured;

	if (configured.port)
		handshake_choose_source(&configured);
	peer_set_endpoint(peer, &configured);
}

void learned_restore(struct peer *peer, struct endpoint endpoint)
{
	if (peer->last_handshake_unix_ms)
		return;
	peer->restored = endpoint;
	peer->restored_attempts = 0;
	if (!endpoint.port) {
		move_to_configured(peer);
		return;
	}
	peer_set_endpoint(peer, &endpoint);
	timers_start_initiating(peer);
}

void learned_try_next(struct peer *peer)
{
	struct endpoint restored = peer->restored;

	/* A NAT lets in only the address that the peer contacted, but that may no longer work. */
	if (peer->restored_attempts++ % 2 == 0) {
		peer_set_endpoint(peer, &restored);
	} else if (peer->configured.port) {
		move_to_configured(peer);
	} else {
		handshake_choose_source(&restored);
		peer_set_endpoint(peer, &restored);
	}
}
