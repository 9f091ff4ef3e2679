/*
 * The third stage: seals or opens a batch in one call, then checks and routes each packet and
 * writes its headers. It changes nothing but the batch, so any number of threads may run it.
 * Whatever an opened packet is to bring about waits for the replay check, in the tx stage.
 *
 * This file has WireGuard, and crypto_esp.c has ESP.
 */
#include "pipeline/framer.h"
#include "pipeline/stages.h"
#include "routing/mss.h"

static __rte_always_inline void prepare_to_seal(struct packet *packet)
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

static __rte_always_inline void frame_sealed(struct framer *framer, struct packet *packet)
{
	const struct keypair *keypair = packet->keypair;
	struct transport_header *header = (struct transport_header *)packet->bytes - 1;

	if (keypair->peer != framer->peer) {
		framer->peer = keypair->peer;
		peer_read_endpoint(keypair->peer, &framer->endpoint);
		framer->local_port = peek(&keypair->peer->tunnel->listen_port);
		route_endpoint(framer);
	}
	packet->outcome = OUTCOME_SEALED;
	*header = (struct transport_header){ MESSAGE_TRANSPORT, keypair->remote_index,
					     packet->counter };
	send_sealed(framer, packet, (uint8_t *)header, IPPROTO_UDP,
		    packet->counter + keypair->remote_index);
}

/*
 * The tag covers the payload better than the UDP checksum does, but not the addresses. So the
 * checksum is looked at only when they would move the endpoint.
 */
static __rte_always_inline bool prepare_to_open(struct framer *framer, struct packet *packet)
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

static __rte_always_inline void route_opened(struct framer *framer, struct packet *packet,
					     enum family family)
{
	unsigned len;
	enum drop reason = check_inner(framer, packet, family, &len);

	if (unlikely(reason))
		decide(packet, ACTION_DROP, reason);
	else
		deliver_opened(framer, packet,
			       route_inside(framer, family, ip_destination(packet->bytes, family)),
			       family, len);
}

static __rte_always_inline void finish_opened(struct framer *framer, struct packet *packet,
					      bool authentic)
{
	if (unlikely(!authentic)) {
		decide(packet, ACTION_DROP, DROP_BAD_TAG);
		return;
	}
	packet->outcome = OUTCOME_OPENED;
	if (unlikely(!packet->len))
		decide(packet, ACTION_CONSUME, DROP_NONE);
	else if (ip_family(packet->bytes) == IPV4)
		route_opened(framer, packet, IPV4);
	else
		route_opened(framer, packet, IPV6);
}

static __rte_always_inline struct aead_job job_for(const struct packet *packet, const uint8_t *key)
{
	return (struct aead_job){ packet->bytes, key, packet->counter, .len = packet->len };
}

void crypto_stage(struct worker *worker, struct batch *batch)
{
	struct aead_job to_seal[BATCH_ROOM], to_open[BURST];
	struct aead_job *sealing = to_seal, *opening = to_open;
	struct packet *end = batch->packets + batch->packet_count;
	struct framer framer = { .worker = worker };
	unsigned esp_count = 0;

	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_SEAL) {
			prepare_to_seal(packet);
			*sealing++ = job_for(packet, packet->keypair->keys.send);
		} else if (packet->action == ACTION_OPEN && prepare_to_open(&framer, packet)) {
			__builtin_prefetch(&packet->keypair->keys.receive[KEY_LEN - 1]);
			*opening++ = job_for(packet, packet->keypair->keys.receive);
		} else {
			esp_count += packet->action == ACTION_SEAL_ESP ||
				     packet->action == ACTION_OPEN_ESP;
		}
	}
	if (esp_count)
		crypto_stage_esp(worker, batch);
	if (esp_count == batch->packet_count)
		return;
	if (sealing > to_seal)
		worker->aead->seal(to_seal, sealing - to_seal);
	if (opening > to_open)
		worker->aead->open(to_open, opening - to_open);

	framer.peer = NULL;
	opening = to_open;
	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_SEAL)
			frame_sealed(&framer, packet);
		else if (packet->action == ACTION_OPEN)
			// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): each has had its job
			finish_opened(&framer, packet, opening++->authentic);
		else if (packet->action == ACTION_FORWARD)
			forward(&framer, packet, packet->route, ip_family(packet->bytes),
				packet->len);
	}
}
