/*
 * The keys of one session. The control thread makes a keypair and frees it through retire(); but
 * for the nonce, the window and the confirmation flag, it never changes in between.
 */
#pragma once

#include <stdalign.h>

#include "base/atomics.h"
#include "net/replay.h"
#include "tunnels/wireguard/noise.h"

/* Short of the protocol's limit by more than all threads can reserve at once. */
#define LAST_NONCE_RUN (UINT64_MAX - (UINT64_C(1) << 20))

struct keypair {
	struct peer *peer;
	instant_t created_at;
	uint32_t local_index, remote_index;
	bool is_initiator;
	/* A responder's, until data arrives under it. Cleared under the peer's lock. */
	_Atomic bool awaits_confirmation;
	struct transport_keys keys;

	/* The one source of nonces for this key. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t next_nonce;

	/* The tx stage's. */
	alignas(RTE_CACHE_LINE_SIZE) struct replay_window window;
};

static inline bool keypair_has_expired(const struct keypair *keypair, instant_t now)
{
	return now >= keypair->created_at + REJECT_AFTER_TIME;
}

static inline bool keypair_can_send(const struct keypair *keypair, instant_t now)
{
	return keypair && !keypair_has_expired(keypair, now) &&
	       peek(&keypair->next_nonce) < LAST_NONCE_RUN;
}

/* Whether sending under it should also start a handshake. */
static inline bool keypair_is_worn(const struct keypair *keypair, instant_t now)
{
	return (keypair->is_initiator && now >= keypair->created_at + REKEY_AFTER_TIME) ||
	       peek(&keypair->next_nonce) >= REKEY_AFTER_MESSAGES;
}

/* Whether receiving under it should. */
static inline bool keypair_is_about_to_expire(const struct keypair *keypair, instant_t now)
{
	return keypair->is_initiator && now >= keypair->created_at + REKEY_ON_RECEIVE_TIME;
}

/* A local index is random; its low bits are a slot that no other index has. */
enum { INDEX_SLOTS = 1 << 19 };

extern struct keypair *_Atomic keypairs_by_index[INDEX_SLOTS];

static inline struct keypair *keypair_by_index(uint32_t index)
{
	struct keypair *keypair = acquire(&keypairs_by_index[index % INDEX_SLOTS]);

	return keypair && keypair->local_index == index ? keypair : NULL;
}

/* The rest is for the control thread. */
uint32_t index_reserve(uint32_t peer_id);
void index_release(uint32_t index);
uint32_t index_owner(uint32_t index); /* the id of the peer that has its slot, or 0 */

/* Takes over a reserved index, and can be found by it at once. */
struct keypair *keypair_create(struct peer *peer, const struct transport_keys *keys,
			       uint32_t local_index, uint32_t remote_index, bool is_initiator,
			       instant_t now);
void keypair_retire(struct keypair *keypair); /* takes NULL too */
