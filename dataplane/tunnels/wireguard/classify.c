#include "tunnels/wireguard/classify.h"

#include "tunnels/wireguard/drops.h"
#include "tunnels/wireguard/solicited.h"

/* Long enough for a response to the third initiation. */
static const instant_t KEY_WAIT = 2 * (REKEY_TIMEOUT + REKEY_JITTER_MS) + SECONDS(1);

enum drop wireguard_ask_for_key(struct worker *worker, struct sender *sender, struct peer *peer,
				instant_t now)
{
	*sender = (struct sender){ .patience = KEY_WAIT };
	if (!peer)
		return DROP_NO_PEER;
	sender->mtu = peek(&peer->tunnel->interface.mtu);
	if (!peer_endpoint(peer).port)
		return DROP_NO_ENDPOINT;
	if (keypair_can_send(acquire(&peer->sending), now))
		instance_request_chores(worker->instance);
	else
		wg_report(worker, peer, PEER_WANTS_HANDSHAKE);
	return DROP_HANDSHAKE_TIMEOUT;
}

enum drop wireguard_punt_handshake(struct worker *worker, struct rte_mbuf *buffer,
				   const uint8_t *ip, const struct udp_header *udp,
				   const struct tunnel *tunnel)
{
	const struct transport_header *message = (const void *)(udp + 1);
	unsigned udp_len = be16toh(udp->length);

	if (!is_handshake_message(message->type, udp_len - sizeof *udp))
		return DROP_BAD_MESSAGE;
	buffer_select(buffer, ip, (const uint8_t *)udp - ip + udp_len);
	metadata_of(buffer)->interface = tunnel->interface.id;
	if (!(solicited_claim(message) && punt(worker, PUNT_RESPONSE, buffer)) &&
	    !punt(worker, PUNT_HANDSHAKE, buffer))
		drop_handshake(&worker->counters, buffer, NULL, DROP_HANDSHAKE_QUEUE_FULL,
			       clock_now());
	return DROP_NONE;
}

static inline const struct peer *peer_of(route_t route)
{
	return route & ROUTE_TO_PEER ? peer_by_id(route & ~ROUTE_TO_PEER) : NULL;
}

void wireguard_prefetch_to_encrypt(const route_t *routes, unsigned route_count)
{
	for (unsigned i = 0; i < route_count; i++)
		__builtin_prefetch(peer_of(routes[i]));
	for (unsigned i = 0; i < route_count; i++) {
		const struct peer *peer = peer_of(routes[i]);
		const struct keypair *keypair = peer ? peek(&peer->sending) : NULL;

		if (keypair) {
			__builtin_prefetch(keypair);
			__builtin_prefetch(&keypair->next_nonce, 1);
		}
	}
}

/* Right for a transport message with no IP options; for anything else, harmlessly wrong. */
static inline uint32_t guess_receiver(const struct rte_mbuf *frame)
{
	const uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
	const struct udp_header *udp = (const void *)(ip + ip_fixed_header_len(ip_family(ip)));

	return ((const struct transport_header *)(udp + 1))->receiver;
}

void wireguard_prefetch_to_decrypt(struct rte_mbuf *const *frames, unsigned frame_count)
{
	struct keypair *_Atomic *slots[BURST];
	const struct keypair *keypairs[BURST];

	if (guess_receiver(frames[0]) == guess_receiver(frames[frame_count - 1]))
		return;
	for (unsigned i = 0; i < frame_count; i++) {
		slots[i] = &keypairs_by_index[guess_receiver(frames[i]) % INDEX_SLOTS];
		__builtin_prefetch(slots[i]);
	}
	for (unsigned i = 0; i < frame_count; i++) {
		keypairs[i] = acquire(slots[i]);
		if (keypairs[i])
			__builtin_prefetch(keypairs[i]);
	}
	for (unsigned i = 0; i < frame_count; i++)
		if (keypairs[i])
			__builtin_prefetch(keypairs[i]->peer);
}
