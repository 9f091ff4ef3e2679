/*
 * The third stage: encrypts or opens a batch in one call, then checks and routes each packet and
 * writes its headers. It changes nothing but the batch, so any number of threads may run it.
 * Whatever a decrypted packet is to bring about waits for the replay check, in the tx stage.
 *
 * This file has WireGuard, and crypto_esp.c has ESP.
 */
#include "net/mss.h"
#include "pipeline/framer.h"
#include "pipeline/stages.h"

static __rte_always_inline void prepare_to_encrypt(struct packet *packet)
{
	const struct tunnel *tunnel = packet->keypair->peer->tunnel;
	unsigned mtu = peek(&tunnel->interface.mtu), len = packet->len;
	enum family family = ip_family(packet->bytes);

	if (likely(len)) {
		packet->ecn = ip_ecn(packet->bytes, family);
		if (peek(&tunnel->clamps_mss))
			clamp_mss(packet->bytes, family, len, mtu);
	}
	memset(packet->bytes + len, 0, PADDING_MULTIPLE);
	packet->len = padded_length(len, mtu);
	packet->message_len = packet->len + TRANSPORT_OVERHEAD;
}

static __rte_always_inline void frame_encrypted(struct framer *framer, struct packet *packet)
{
	const struct keypair *keypair = packet->keypair;
	struct transport_header *header = (struct transport_header *)packet->bytes - 1;

	if (keypair->peer != framer->peer) {
		framer->peer = keypair->peer;
		peer_read_endpoint(keypair->peer, &framer->endpoint);
		framer->local_port = peek(&keypair->peer->tunnel->listen_port);
		route_endpoint(framer);
	}
	packet->outcome = OUTCOME_ENCRYPTED;
	*header = (struct transport_header){ MESSAGE_TRANSPORT, keypair->remote_index,
					     packet->counter };
	send_encrypted(framer, packet, (uint8_t *)header, IPPROTO_UDP,
		       packet->counter + keypair->remote_index);
}

/*
 * The tag covers the payload better than the UDP checksum does, but not the addresses. So the
 * checksum is looked at only when they would move the endpoint.
 */
static __rte_always_inline bool prepare_to_decrypt(struct framer *framer, struct packet *packet)
{
	const uint8_t *ip = outer_ip(packet);

	if (packet->keypair->peer != framer->peer) {
		framer->peer = packet->keypair->peer;
		peer_read_endpoint(framer->peer, &framer->endpoint);
	}
	packet->ecn = ip_ecn(ip, ip_family(ip));
	packet->has_roamed = !endpoint_is_sender(&framer->endpoint, ip, outer_udp(packet));
	if (likely(!packet->has_roamed) || udp_checksum_is_valid(ip, outer_udp(packet)))
		return true;
	decide(packet, ACTION_DROP, DROP_BAD_UDP_CHECKSUM);
	return false;
}

static __rte_always_inline enum drop check_inner(struct framer *framer, const struct packet *packet,
						 enum family family, unsigned *len)
{
	const struct peer *peer = packet->keypair->peer;
	const struct tunnel *tunnel = peer->tunnel;
	struct claimant sender = { ROUTE_TO_PEER | peer->id, &tunnel->interface,
				   &tunnel->allowed_ips };
	uint8_t *ip = packet->bytes;

	if (unlikely(ip_validate(ip, family, packet->len, len)))
		return DROP_BAD_INNER_PACKET;
	if (unlikely(!source_is_admitted(&framer->admitted, sender, family, ip_source(ip, family))))
		return DROP_SOURCE_NOT_ALLOWED;
	if (unlikely(packet->ecn % 2) && !ip_merge_ecn(ip, packet->ecn)) /* CE or ECT(1) */
		return DROP_ECN_CONFLICT;
	if (peek(&tunnel->clamps_mss))
		clamp_mss(ip, family, *len, peek(&tunnel->interface.mtu));
	return DROP_NONE;
}

static __rte_always_inline void route_decrypted(struct framer *framer, struct packet *packet,
						enum family family)
{
	unsigned len;
	enum drop reason = check_inner(framer, packet, family, &len);

	if (unlikely(reason))
		decide(packet, ACTION_DROP, reason);
	else
		deliver_decrypted(
			framer, packet,
			route_inside(framer, family, ip_destination(packet->bytes, family)), family,
			len);
}

static __rte_always_inline void finish_decrypted(struct framer *framer, struct packet *packet,
						 bool authentic)
{
	if (unlikely(!authentic)) {
		decide(packet, ACTION_DROP, DROP_BAD_TAG);
		return;
	}
	packet->outcome = OUTCOME_DECRYPTED;
	if (unlikely(!packet->len))
		decide(packet, ACTION_CONSUME, DROP_NONE);
	else if (ip_family(packet->bytes) == IPV4)
		route_decrypted(framer, packet, IPV4);
	else
		route_decrypted(framer, packet, IPV6);
}

static __rte_always_inline struct aead_job job_for(const struct packet *packet, const uint8_t *key)
{
	return (struct aead_job){ packet->bytes, key, packet->counter, .len = packet->len };
}

void crypto_stage(struct worker *worker, struct batch *batch)
{
	struct aead_job to_encrypt[BATCH_ROOM], to_decrypt[BURST];
	struct aead_job *encrypting = to_encrypt, *opening = to_decrypt;
	struct packet *end = batch->packets + batch->packet_count;
	struct framer framer = { .worker = worker };
	unsigned esp_count = 0;

	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_ENCRYPT) {
			prepare_to_encrypt(packet);
			*encrypting++ = job_for(packet, packet->keypair->keys.send);
		} else if (packet->action == ACTION_DECRYPT &&
			   prepare_to_decrypt(&framer, packet)) {
			__builtin_prefetch(&packet->keypair->keys.receive[KEY_LEN - 1]);
			*opening++ = job_for(packet, packet->keypair->keys.receive);
		} else {
			esp_count += packet->action == ACTION_ENCRYPT_ESP ||
				     packet->action == ACTION_DECRYPT_ESP;
		}
	}
	if (esp_count)
		crypto_stage_esp(worker, batch);
	if (esp_count == batch->packet_count)
		return;
	if (encrypting > to_encrypt)
		worker->aead->seal(to_encrypt, encrypting - to_encrypt);
	if (opening > to_decrypt)
		worker->aead->open(to_decrypt, opening - to_decrypt);

	framer.peer = NULL;
	opening = to_decrypt;
	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_ENCRYPT)
			frame_encrypted(&framer, packet);
		else if (packet->action == ACTION_DECRYPT)
			// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): each has had its job
			finish_decrypted(&framer, packet, opening++->authentic);
		else if (packet->action == ACTION_FORWARD)
			forward(&framer, packet, packet->route, ip_family(packet->bytes),
				packet->len);
	}
}
