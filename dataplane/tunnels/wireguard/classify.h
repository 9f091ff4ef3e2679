/* WireGuard's part of the classify stage; see tunnels/protocol.h. */
#pragma once

#include "tunnels/protocol.h"
#include "tunnels/wireguard/output.h"

static_assert((int)PEER_IDS <= (int)HOLD_TARGETS, "a peer's id is its target");

static const bool wireguard_may_be_raw = false, wireguard_has_narrow_window = false;

/* For a peer, or NULL, that has no key or has older packets waiting for one. */
enum drop wireguard_ask_for_key(struct worker *worker, struct sender *sender, struct peer *peer,
				instant_t now);

/* For any message but a transport message. */
enum drop wireguard_punt_handshake(struct worker *worker, struct rte_mbuf *buffer,
				   const uint8_t *ip, const struct udp_header *udp,
				   const struct tunnel *tunnel);

/* With many peers, each look-up is a chain of cache misses. Those of a burst can overlap. */
void wireguard_prefetch_to_encrypt(const route_t *routes, unsigned route_count);
void wireguard_prefetch_to_decrypt(struct rte_mbuf *const *frames, unsigned frame_count);

static __rte_always_inline enum drop wireguard_choose_key(struct worker *worker,
							  struct sender *sender, route_t claim,
							  struct ip_packet packet, unsigned arrival,
							  instant_t now)
{
	if (claim == sender->claim)
		return DROP_NONE;

	struct peer *peer = peer_by_id(claim & ROUTE_ID);
	struct keypair *keypair = likely(peer) ? acquire(&peer->sending) : NULL;

	/* A keepalive is not worth a handshake. */
	if (unlikely(!keypair_can_send(keypair, now) ||
		     hold_has(&worker->instance->classify.awaiting_key, peer->id)))
		return wireguard_ask_for_key(worker, sender, packet.len ? peer : NULL, now);
	if (unlikely(keypair_is_worn(keypair, now)))
		wg_report(worker, peer, PEER_WANTS_HANDSHAKE);
	sender->claim = claim;
	sender->key = keypair;
	sender->mtu = peek(&peer->tunnel->interface.mtu);
	return DROP_NONE;
}

/* The route that found the peer is all the check there is. */
#define wireguard_carries(...) true

static __rte_always_inline _Atomic uint64_t *wireguard_next_counter(struct keypair *keypair)
{
	return &keypair->next_nonce;
}

static __rte_always_inline bool wireguard_recognises(struct message *message)
{
	message->listener = message->udp ? tunnel_by_port(message->udp->destination_port) : NULL;
	return message->listener;
}

#define wireguard_is_for_linux(message) false

static __rte_always_inline enum drop
wireguard_find_key(struct worker *worker, const struct message *message, instant_t now, void **key)
{
	const struct transport_header *header = (const void *)message->bytes;

	if (unlikely(header->type != MESSAGE_TRANSPORT || message->len < TRANSPORT_OVERHEAD))
		return wireguard_punt_handshake(worker, message->packet.buffer, message->packet.ip,
						message->udp, message->listener);

	struct keypair *keypair = *key = keypair_by_index(header->receiver);

	if (unlikely(!keypair || keypair->peer->tunnel != message->listener))
		return DROP_UNKNOWN_SESSION;
	return unlikely(keypair_has_expired(keypair, now)) ? DROP_KEY_EXPIRED : DROP_NONE;
}

static __rte_always_inline bool wireguard_names_key(const struct keypair *keypair,
						    const uint8_t *message)
{
	const struct transport_header *header = (const void *)message;

	return header->receiver == keypair->local_index && header->type == MESSAGE_TRANSPORT;
}

static __rte_always_inline enum drop wireguard_read_header(const struct keypair *keypair,
							   const uint8_t *message, unsigned len,
							   struct message_layout *layout)
{
	const struct transport_header *header = (const void *)message;

	*layout = (struct message_layout){ header->counter, sizeof *header,
					   len - TRANSPORT_OVERHEAD };
	if (unlikely(len < TRANSPORT_OVERHEAD))
		return DROP_BAD_MESSAGE;
	return unlikely(layout->counter >= REJECT_AFTER_MESSAGES) ? DROP_TOO_OLD : DROP_NONE;
}

/* At a glance, for load shedding. */
static inline bool wireguard_is_handshake(const struct udp_header *udp)
{
	uint32_t type = ((const struct transport_header *)(udp + 1))->type;

	return type - MESSAGE_INITIATION <= MESSAGE_COOKIE_REPLY - MESSAGE_INITIATION &&
	       tunnel_by_port(udp->destination_port);
}
