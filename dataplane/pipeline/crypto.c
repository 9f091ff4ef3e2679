/*
 * The third stage: encrypts or decrypts a batch in one call, then checks and routes each packet and
 * writes its headers. It changes nothing but the batch, so any number of threads may run it.
 * Whatever a decrypted packet is to bring about waits for the replay check, in the tx stage.
 *
 *   encrypt_batch   prepare_to_encrypt, the cipher, frame_encrypted
 *   decrypt_batch   prepare_to_decrypt, the cipher, admit_decrypted, deliver_decrypted
 */
#include "base/cache.h"
#include "net/mss.h"
#include "packet/framer.h"
#include "pipeline/protocols.h"
#include "pipeline/stages.h"

/* Packets that go to the cipher in one call. */
struct lot {
	struct packet *packets[BURST];
	union cipher_jobs jobs;
};

static __rte_always_inline void forward(struct framer *framer, struct packet *packet, route_t route,
					enum family family, unsigned len)
{
	uint8_t *ip = packet->bytes;

	if (has_egress(framer, route, family, ip_destination(ip, family)) &&
	    likely(len <= framer->mtu))
		finish_frame(framer, packet, ip, family, len);
	else if (len > framer->mtu && !ip_may_fragment(ip, family))
		set_aside(packet, ip, len, ACTION_REJECT, DROP_TOO_BIG)->mtu = framer->mtu;
	else
		leave_to_tx(framer, packet, ip, len, framer->mtu);
}

static __rte_always_inline void clamp_for(const struct interface *tunnel, uint8_t *ip,
					  enum family family, unsigned len)
{
	if (peek(&tunnel->clamps_mss))
		clamp_mss(ip, family, len, peek(&tunnel->mtu));
}

/* Returns whether the packet is still to go on. */
static __rte_always_inline bool passes(struct packet *packet, enum drop reason)
{
	if (unlikely(reason))
		decide(packet, ACTION_DROP, reason);
	return !reason;
}

static __rte_always_inline enum drop prepare_to_encrypt(protocol_t protocol, struct packet *packet)
{
	const struct interface *tunnel = OF(protocol, tunnel_of(packet->key));
	enum family family = ip_family(packet->bytes);

	/* For the outer headers. Another core may have written this buffer's last ones. */
	__builtin_prefetch(packet->bytes - RTE_CACHE_LINE_SIZE / 2, 1);
	if (likely(packet->len)) {
		packet->ecn = ip_ecn(packet->bytes, family);
		clamp_for(tunnel, packet->bytes, family, packet->len);
	}

	enum drop reason = OF(protocol, pad(packet, family, peek(&tunnel->mtu)));

	packet->message_len = packet->len + OF(protocol, overhead_of(packet->key));
	return reason;
}

static __rte_always_inline bool goes_raw(protocol_t protocol, const struct framer *framer)
{
	return OF(protocol, may_be_raw) && !framer->endpoint.port;
}

static __rte_always_inline void follow_key(protocol_t protocol, struct framer *framer,
					   const void *key)
{
	if (key == framer->key)
		return;
	framer->key = key;
	framer->local_port = OF(protocol, read_path(key, &framer->endpoint));
	route_endpoint(framer, goes_raw(protocol, framer) ? RAW_IP_PROTOCOL : IPPROTO_UDP);
}

static __rte_always_inline void frame_encrypted(protocol_t protocol, struct framer *framer,
						struct packet *packet)
{
	follow_key(protocol, framer, packet->key);
	packet->outcome = OUTCOME_ENCRYPTED;

	uint16_t id = OF(protocol, outer_id(packet->key, packet->counter));
	uint8_t *message = OF(protocol, write_header(packet));

	if (goes_raw(protocol, framer))
		send_encrypted(framer, packet, message, RAW_IP_PROTOCOL, id);
	else
		send_encrypted(framer, packet, message, IPPROTO_UDP, id);
}

static __rte_always_inline bool is_for(const struct packet *packet, protocol_t protocol,
				       enum action action)
{
	return packet->action == action && packet->protocol == protocol;
}

static __rte_always_inline void encrypt_batch(protocol_t protocol, struct worker *worker,
					      struct batch *batch)
{
	struct packet *packet = batch->packets, *end = packet + batch->packet_count;
	struct framer framer = { .worker = worker };
	const bool uses_nics = OF(protocol, uses_nics);
	struct lot lot;

	while (packet < end) { /* fragments can make it more than one lot */
		unsigned size = 0;

		for (; packet < end && size < BURST; packet++) {
			if (unlikely(!is_for(packet, protocol, ACTION_ENCRYPT)) ||
			    !passes(packet, prepare_to_encrypt(protocol, packet)))
				continue;
			if (unlikely(uses_nics)) {
				follow_key(protocol, &framer, packet->key);
				if (OF(protocol, leave_to_nic(&framer, packet)))
					continue;
			}
			OF(protocol, add_job(&lot.jobs, size, packet, ACTION_ENCRYPT));
			lot.packets[size++] = packet;
		}
		if (size)
			OF(protocol, encrypt_jobs(worker, &lot.jobs, size));
		for (unsigned i = 0; i < size; i++)
			if (passes(lot.packets[i], OF(protocol, was_encrypted(&lot.jobs, i))))
				frame_encrypted(protocol, &framer, lot.packets[i]);
	}
}

/*
 * The tag covers the payload better than the UDP checksum does, but not the addresses. So the
 * checksum is looked at only when they would move the far end.
 */
static __rte_always_inline enum drop prepare_to_decrypt(protocol_t protocol, struct framer *framer,
							struct packet *packet)
{
	const uint8_t *ip = outer_ip(packet);
	const struct udp_header *udp = outer_udp(packet);

	packet->ecn = ip_ecn(ip, ip_family(ip));
	if (OF(protocol, may_be_raw) && !packet->outer_udp_offset)
		return DROP_NONE;
	if (packet->key != framer->key) {
		framer->key = packet->key;
		OF(protocol, read_path(packet->key, &framer->endpoint));
	}
	if (likely(endpoint_is_sender(&framer->endpoint, ip, udp)) || goes_raw(protocol, framer))
		return DROP_NONE;
	packet->has_roamed = true;
	return udp_checksum_is_valid(ip, udp) ? DROP_NONE : DROP_BAD_UDP_CHECKSUM;
}

/* For a decrypted packet that its tunnel's rules admit. */
static __rte_always_inline void deliver_decrypted(struct framer *framer, struct packet *packet,
						  route_t route, enum family family, unsigned len)
{
	uint8_t *ip = packet->bytes;
	enum hop_kind kind = likely(route && route == framer->route) ? HOP_PORT : route_kind(route);

	if (unlikely(kind == HOP_GROUP)) {
		route = group_member_for_flow(route, flow_hash_of(packet, len));
		kind = route_kind(route);
	}
	if (unlikely(kind == HOP_LOCAL || is_multicast(family, ip_destination(ip, family))))
		set_aside(packet, ip, len, ACTION_PUNT, DROP_NONE);
	else if (unlikely(!ip_is_forwardable(ip, family) || kind == HOP_BROADCAST))
		decide(packet, ACTION_DROP, DROP_UNROUTABLE_ADDRESS);
	else if (unlikely(!ip_lower_ttl(ip, family)))
		set_aside(packet, ip, len, ACTION_REJECT, DROP_TTL_EXPIRED);
	else if (likely(kind == HOP_PORT))
		forward(framer, packet, route, family, len);
	else if (kind == HOP_TUNNEL)
		set_aside(packet, ip, len, ACTION_SECOND_PASS, DROP_NONE);
	else if (kind == HOP_NONE)
		set_aside(packet, ip, len, ACTION_REJECT, DROP_NO_ROUTE);
	else
		decide(packet, ACTION_DROP, DROP_BLACKHOLE);
}

static __rte_always_inline enum drop admit_decrypted(protocol_t protocol, struct framer *framer,
						     struct packet *packet, enum family family,
						     unsigned room)
{
	const void *key = packet->key;
	const struct claimant sender = OF(protocol, claimant_of(key));
	uint8_t *ip = packet->bytes;
	enum drop reason = DROP_NONE;
	unsigned len;

	if (unlikely(ip_validate(ip, family, room, &len)))
		return DROP_BAD_INNER_PACKET;
	if (unlikely(!OF(protocol, carries(key, ip, family, len))))
		reason = DROP_SELECTOR_MISMATCH;
	else if (unlikely(!source_is_admitted(&framer->admitted, sender, family,
					      ip_source(ip, family))))
		reason = DROP_SOURCE_NOT_ALLOWED;
	if (unlikely(reason) && !OF(protocol, excuses(key, ip, len)))
		return reason;
	if (unlikely(packet->ecn % 2) && !ip_merge_ecn(ip, packet->ecn)) /* CE or ECT(1) */
		return DROP_ECN_CONFLICT;
	clamp_for(sender.tunnel, ip, family, len);

	/* From here on is the fused path, for an interface that has no feature with state. */
	route_t route =
		route_lookup_cached(&framer->routes, INSIDE, family, ip_destination(ip, family));

	if (likely(!OF(protocol, is_for_outside(key, route, ip, family))))
		deliver_decrypted(framer, packet, route, family, len);
	else if (outside_admits_from_tunnel(ip, len))
		set_aside(packet, ip, len, ACTION_PUNT, DROP_NONE);
	else
		return DROP_OUTSIDE_REFUSED;
	return DROP_NONE;
}

static __rte_always_inline void finish_decrypted(protocol_t protocol, struct framer *framer,
						 struct packet *packet, bool is_authentic)
{
	struct inner inner = { 0 };

	if (!passes(packet, is_authentic ? DROP_NONE : DROP_BAD_TAG))
		return;
	packet->outcome = OUTCOME_DECRYPTED;
	if (!passes(packet, OF(protocol, unpad(packet, &inner))))
		return;
	if (unlikely(inner.is_empty))
		decide(packet, ACTION_CONSUME, DROP_NONE);
	else if (inner.family == IPV4)
		passes(packet, admit_decrypted(protocol, framer, packet, IPV4, inner.room));
	else
		passes(packet, admit_decrypted(protocol, framer, packet, IPV6, inner.room));
}

/* Finishes the packets that a NIC has decrypted, and leaves the others as they are. */
static __rte_noinline void take_from_nic(protocol_t protocol, struct framer *framer,
					 struct batch *batch)
{
	for (unsigned i = 0; i < batch->packet_count; i++) {
		struct packet *packet = &batch->packets[i];
		enum nic_verdict verdict = is_for(packet, protocol, ACTION_DECRYPT) ?
						   OF(protocol, nic_verdict(batch, packet)) :
						   NIC_UNTOUCHED;

		if (verdict != NIC_UNTOUCHED &&
		    passes(packet, prepare_to_decrypt(protocol, framer, packet)))
			finish_decrypted(protocol, framer, packet, verdict == NIC_AUTHENTIC);
	}
}

/* A batch has no more packets to decrypt than it had frames. */
static __rte_always_inline void decrypt_batch(protocol_t protocol, struct worker *worker,
					      struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;
	struct framer framer = { .worker = worker };
	unsigned size = 0;
	struct lot lot;

	if (unlikely(OF(protocol, uses_nics)))
		take_from_nic(protocol, &framer, batch);
	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (unlikely(!is_for(packet, protocol, ACTION_DECRYPT)) ||
		    !passes(packet, prepare_to_decrypt(protocol, &framer, packet)))
			continue;
		OF(protocol, add_job(&lot.jobs, size, packet, ACTION_DECRYPT));
		lot.packets[size++] = packet;
	}
	if (size)
		OF(protocol, decrypt_jobs(worker, &lot.jobs, size));
	for (unsigned i = 0; i < size; i++)
		finish_decrypted(protocol, &framer, lot.packets[i],
				 OF(protocol, was_decrypted(&lot.jobs, i)));
}

static __rte_noinline void forward_batch(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;
	struct framer framer = { .worker = worker };

	for (struct packet *packet = batch->packets; packet < end; packet++)
		if (packet->action == ACTION_FORWARD)
			forward(&framer, packet, packet->route, ip_family(packet->bytes),
				packet->len);
}

static __rte_noinline void encrypt_all(protocol_t protocol, struct worker *worker,
				       struct batch *batch)
{
	SPECIALISED(encrypt_batch, protocol, worker, batch);
}

static __rte_noinline void decrypt_all(protocol_t protocol, struct worker *worker,
				       struct batch *batch)
{
	SPECIALISED(decrypt_batch, protocol, worker, batch);
}

void crypto_stage(struct worker *worker, struct batch *batch)
{
	/* A NIC or another core wrote these lines last. Asked for together, the misses overlap. */
	for (unsigned i = 0; i < batch->packet_count; i++) {
		const struct packet *packet = &batch->packets[i];

		__builtin_prefetch(packet->bytes, 1);
		fetch_line(packet->bytes + packet->len + AEAD_TAG_LEN - 1);
	}
	for (unsigned left = batch->to_encrypt; left; left &= left - 1)
		encrypt_all(__builtin_ctz(left), worker, batch);
	for (unsigned left = batch->to_decrypt; left; left &= left - 1)
		decrypt_all(__builtin_ctz(left), worker, batch);
	if (batch->has_forwards)
		forward_batch(worker, batch);
}
