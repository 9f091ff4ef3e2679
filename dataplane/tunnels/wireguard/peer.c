#include "tunnels/wireguard/peer.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/memory.h"
#include "base/reclaim.h"
#include "routing/routes.h"
#include "tunnels/wireguard/allowed_ips.h"
#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/pacer.h"
#include "tunnels/wireguard/schedule.h"
#include "tunnels/wireguard/session.h"
#include "tunnels/wireguard/timers.h"

struct peer *_Atomic peers[PEER_IDS + INTERFACE_IDS];

static struct id_pool ids = { .end = PEER_IDS };
static unsigned peer_count;

void peer_lock(struct peer *peer)
{
	while (atomic_fetch_or(&peer->lock, 1) % 2)
		sched_yield();
	atomic_thread_fence(memory_order_release);
}

void peer_unlock(struct peer *peer)
{
	publish(&peer->lock, peek(&peer->lock) + 1);
}

void peer_set_endpoint(struct peer *peer, const struct endpoint *endpoint)
{
	uint64_t words[ENDPOINT_WORDS];

	memcpy(words, endpoint, sizeof words);
	peer_lock(peer);
	for (unsigned i = 0; i < ENDPOINT_WORDS; i++)
		poke(&peer->endpoint[i], words[i]);
	peer_unlock(peer);
}

int peer_compare(const void *a, const void *b)
{
	const struct peer *first = a, *second = b;

	return memcmp(first->noise.public_key, second->noise.public_key, KEY_LEN);
}

struct peer *peer_find(const struct tunnel *tunnel, const uint8_t public_key[KEY_LEN])
{
	struct peer like;

	memcpy(like.noise.public_key, public_key, KEY_LEN);
	return set_find(&tunnel->peers, &like);
}

static struct peer *create(struct tunnel *tunnel, const uint8_t public_key[KEY_LEN])
{
	uint32_t id = peer_count < MAX_PEERS ? id_take(&ids) : 0;

	if (!id)
		return NULL;

	struct peer *peer = allocate_aligned(sizeof *peer);

	peer->tunnel = tunnel;
	peer->id = id;
	memcpy(peer->noise.public_key, public_key, KEY_LEN);
	set_add(&tunnel->peers, peer);
	tunnel->peer_count++;
	peer_count++;
	publish(&peers[id], peer);
	return peer;
}

static void configure_endpoint(struct peer *peer, struct endpoint given)
{
	struct endpoint known = peer_endpoint(peer);
	bool was_called = peer->configured.port;

	peer->configured = given;
	/* With none, a peer stays where its session is, or where it last initiated from. */
	if (!given.port && (!was_called || peer->current || peer->next))
		return;
	/* The same endpoint again keeps the address that the peer contacted. */
	if (endpoint_has_same_remote(&given, &known))
		return;
	if (given.port)
		handshake_choose_source(&given);
	peer_set_endpoint(peer, &given);
	poke(&peer->activity.last_packet, 0); /* a persistent keepalive goes there at once */
}

struct peer *peer_set(struct tunnel *tunnel, const struct peer_config *config, struct error *error)
{
	struct peer *peer = peer_find(tunnel, config->public_key);

	if (!peer)
		peer = create(tunnel, config->public_key);
	if (!peer) {
		fail(error, "There is no room for another peer: the limit is %d.", MAX_PEERS);
		return NULL;
	}

	if (config->resets_endpoint ||
	    (config->endpoint.port &&
	     memcmp(&config->endpoint, &peer->configured, sizeof peer->configured) != 0))
		configure_endpoint(peer, config->endpoint);
	if (sodium_memcmp(peer->noise.preshared_key, config->preshared_key, KEY_LEN) != 0) {
		memcpy(peer->noise.preshared_key, config->preshared_key, KEY_LEN);
		timers_reset(peer);
	}
	peer->timers.persistent_keepalive = config->persistent_keepalive;
	allowed_ips_replace(peer, config->allowed_ips);
	schedule_visit(peer, 0);
	return peer;
}

void peers_renew_sources(void)
{
	for (uint32_t id = 1; id <= ids.highest; id++) {
		struct peer *peer = peer_by_id(id);
		struct endpoint endpoint = peer ? peer_endpoint(peer) : (struct endpoint){ 0 };

		if (endpoint.port && !is_own_address(OUTSIDE, endpoint.family, endpoint.local)) {
			handshake_choose_source(&endpoint);
			peer_set_endpoint(peer, &endpoint);
		}
	}
}

static void destroy(void *peer)
{
	sodium_memzero(peer, sizeof(struct peer));
	free(peer);
}

void peer_remove(struct peer *peer)
{
	allowed_ips_replace(peer, (struct prefix_list){ 0 });
	publish(&peers[peer->id], NULL);
	handshake_abandon(peer);
	session_erase_all(peer);
	pacer_cancel(peer);
	schedule_visit(peer, NEVER);
	set_remove(&peer->tunnel->peers, peer);
	peer->tunnel->peer_count--;
	peer_count--;
	id_retire(&ids, peer->id);
	retire(peer, destroy);
}
