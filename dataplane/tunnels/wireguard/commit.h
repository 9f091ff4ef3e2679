/* WireGuard's part of the tx stage; see tunnels/protocol.h. */
#pragma once

#include "tunnels/protocol.h"
#include "tunnels/wireguard/drops.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/output.h"
#include "tunnels/wireguard/session.h"

static __rte_always_inline struct replay_window *wireguard_window_of(struct keypair *keypair)
{
	return &keypair->window;
}

static inline bool carried_data(struct run run)
{
	return run.bytes > run.packets * TRANSPORT_OVERHEAD;
}

/* Also of packets with no route: the silence then starts a handshake. */
static __rte_always_inline struct traffic *wireguard_note_sent(struct keypair *keypair,
							       struct run run, instant_t now)
{
	activity_sent(&keypair->peer->activity, carried_data(run), now);
	return &keypair->peer->sent;
}

/* Batches under way may have been compared with the old endpoint, so they are compared again. */
static inline void follow_peer(struct instance *instance, struct peer *peer,
			       const struct packet *packet)
{
	struct endpoint known = peer_endpoint(peer);

	if (endpoint_is_sender(&known, outer_ip(packet), outer_udp(packet)))
		return;

	struct endpoint sender = endpoint_of_sender(outer_ip(packet), outer_udp(packet));

	peer_set_endpoint(peer, &sender);
	learned_note(peer);
	atomic_thread_fence(memory_order_seq_cst);
	instance->tx.first_batch_after_roaming = peek(&instance->classify.batches);
}

static __rte_always_inline struct traffic *wireguard_note_received(struct worker *worker,
								   struct keypair *keypair,
								   struct run run, instant_t now)
{
	const struct packet *latest = run.latest;
	struct peer *peer = keypair->peer;
	struct instance *instance = worker->instance;

	if (unlikely(latest->has_roamed ||
		     peek(&instance->tx.batches) < instance->tx.first_batch_after_roaming))
		follow_peer(instance, peer, latest);
	if (unlikely(peek(&keypair->awaits_confirmation)) && session_confirm(keypair))
		wg_report(worker, peer, PEER_KEY_CONFIRMED);
	if (unlikely(keypair_is_about_to_expire(keypair, now)) && keypair == peek(&peer->sending))
		wg_report(worker, peer, PEER_WANTS_HANDSHAKE);
	activity_received(&peer->activity, carried_data(run), now);
	return &peer->received;
}

static __rte_always_inline void wireguard_prefetch_notes(const struct keypair *keypair)
{
	__builtin_prefetch(&keypair->peer->activity, 1);
}
