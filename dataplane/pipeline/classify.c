/*
 * The second stage: validates headers, finds each packet's key and reserves its nonce. Packets
 * that end here are dropped, held or punted; the others get a record in the batch.
 *
 *   classify_stage
 *     classify_inside_frames   cleartext: follow_route, send_to_far_end, add_to_encrypt
 *     classify_outside_frames  from the far ends: classify_outer, classify_message, add_to_decrypt
 *     classify_injected        from Linux, the control thread, another tunnel, or after waiting
 *
 * A packet that has gone the general way is followed by a run: the frames after it that are like
 * it, which need no look-up. Each function takes the buffer that it is given.
 */
#include "base/cache.h"
#include "packet/drops.h"
#include "packet/punt.h"
#include "pipeline/capture.h"
#include "pipeline/for_linux.h"
#include "pipeline/frames.h"
#include "pipeline/protocols.h"
#include "pipeline/stages.h"
#include "pipeline/vlan.h"

/* The stage's state for one batch. */
struct classifier {
	struct worker *worker;
	struct batch *batch;
	struct packet *next; /* the record to fill */
	instant_t now;
	struct sender sender;
	unsigned to_encrypt, to_decrypt; /* for the batch */
	bool has_siblings;

	/* Cleartext that is about to go to another pipeline instance. */
	struct instance *other_instance;
	struct rte_mbuf **leaving;
	unsigned leaving_count;

	/* The last destination from outside, if it was the gateway's. */
	struct address own_address;
	bool has_own_address;
};

/* How cleartext came to be here, so that it can be held and classified again. */
struct origin {
	enum injection injection;
	unsigned interface;
	instant_t deadline; /* 0 until it has been held */
};

/* For a frame that is still as its port received it. */
static __rte_noinline __rte_cold void discard(struct classifier *classifier, struct rte_mbuf *frame,
					      enum drop reason)
{
	drop_on(&classifier->worker->counters, frame, frame->port, reason, classifier->now);
}

static __rte_noinline __rte_cold void
discard_with_metadata(struct classifier *classifier, struct rte_mbuf *buffer, enum drop reason)
{
	drop_with_metadata(&classifier->worker->counters, buffer, reason, classifier->now);
}

static inline struct rte_mbuf *with_metadata(struct ip_packet packet, struct origin origin)
{
	buffer_select(packet.buffer, packet.ip, packet.len);
	*metadata_of(packet.buffer) = (struct metadata){ .injection = origin.injection,
							 .interface = origin.interface,
							 .deadline = origin.deadline };
	return packet.buffer;
}

static inline void refuse(struct classifier *classifier, struct ip_packet packet,
			  struct origin origin, enum drop reason, unsigned mtu)
{
	metadata_of(with_metadata(packet, origin))->mtu = mtu;
	reject(classifier->worker, packet.buffer, reason, classifier->now);
}

/* Records left once each frame of the burst has had one. */
static inline unsigned spare_records(const struct classifier *classifier)
{
	unsigned used = classifier->next - classifier->batch->packets;

	return used + BURST < BATCH_ROOM ? BATCH_ROOM - BURST - used : 1;
}

static __rte_noinline void leave_to_linux(struct classifier *classifier, struct ip_packet packet)
{
	enum drop reason = offer_to_linux(classifier->worker, packet, classifier->now);

	if (reason)
		discard(classifier, packet.buffer, reason);
}

// NOLINTBEGIN(misc-no-recursion): a frame comes round once more, without its priority tag
static void classify_unusual_frame(struct classifier *classifier, const struct trunk *trunk,
				   struct rte_mbuf *frame);

/* Returns false if the frame has been dealt with. */
static __rte_always_inline bool admit_frame(struct classifier *classifier,
					    const struct trunk *trunk, struct rte_mbuf *frame,
					    struct ip_packet *packet)
{
	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	enum family family = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) ? IPV4 : IPV6;

	if (unlikely(!is_usual_frame(trunk, frame, family))) {
		classify_unusual_frame(classifier, trunk, frame);
		return false;
	}
	*packet = (struct ip_packet){ frame, (uint8_t *)(ethernet + 1), 0, family };

	enum drop reason =
		ip_validate(packet->ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &packet->len);

	if (unlikely(reason))
		discard(classifier, frame, reason);
	return !reason;
}

/* Cleartext. */

/* In place: a record that is returned is built on the stack, and its copy stalls. */
static __rte_always_inline void record_to_encrypt(protocol_t protocol, struct packet *record,
						  void *key, struct ip_packet packet,
						  unsigned interface)
{
	*record = (struct packet){ packet.buffer,
				   packet.ip,
				   key,
				   .len = packet.len,
				   .interface = interface,
				   .action = ACTION_ENCRYPT,
				   .protocol = protocol };
}

/* Takes the records up to `end` into the batch, with nonces under the sender's key. */
static __rte_always_inline void number_records(protocol_t protocol, struct classifier *classifier,
					       struct packet *end)
{
	struct packet *record = classifier->next;
	uint64_t nonce = count_shared(OF(protocol, next_counter(classifier->sender.key)),
				      end - record, classifier->has_siblings);

	while (record < end)
		record++->counter = nonce++;
	classifier->next = end;
	classifier->to_encrypt |= 1U << protocol;
}

static __rte_always_inline void add_to_encrypt(protocol_t protocol, struct classifier *classifier,
					       struct ip_packet packet, unsigned interface)
{
	record_to_encrypt(protocol, classifier->next, classifier->sender.key, packet, interface);
	number_records(protocol, classifier, classifier->next + 1);
}

static void add_to_forward(struct classifier *classifier, struct ip_packet packet,
			   unsigned interface, route_t route, uint16_t hash)
{
	*classifier->next++ =
		(struct packet){ packet.buffer,		  packet.ip,	  .len = packet.len,
				 .interface = interface,  .route = route, .flow_hash = hash,
				 .action = ACTION_FORWARD };
	classifier->batch->has_forwards = true;
}

static void finish_hand_over(struct classifier *classifier)
{
	struct instance *instance = classifier->other_instance;
	unsigned taken = rte_ring_enqueue_burst(instance->handed_over, (void **)classifier->leaving,
						classifier->leaving_count, NULL);

	doorbell_ring(instance->rx_bell);
	while (taken < classifier->leaving_count)
		discard_with_metadata(classifier, classifier->leaving[taken++], DROP_LANE_FULL);
	classifier->leaving_count = 0;
}

/* Pipeline instances that shared a key would overtake each other by whole batches. */
static bool hand_over(struct classifier *classifier, struct ip_packet packet, struct origin origin,
		      route_t claim)
{
	struct instance *home = instances[(claim & ROUTE_ID) % instance_count];

	if (home == classifier->worker->instance)
		return false;
	if (classifier->leaving_count == BURST ||
	    (classifier->leaving_count && classifier->other_instance != home))
		finish_hand_over(classifier);
	classifier->other_instance = home;
	classifier->leaving[classifier->leaving_count++] = with_metadata(packet, origin);
	return true;
}

static void await_key(struct classifier *classifier, struct ip_packet packet, struct origin origin,
		      route_t claim)
{
	struct worker *worker = classifier->worker;

	if (!origin.deadline)
		origin.deadline = classifier->now + classifier->sender.patience;
	hold_add(&worker->instance->classify.awaiting_key, &worker->counters,
		 (struct held){ with_metadata(packet, origin), claim & ROUTE_ID }, classifier->now);
}

static void encrypt_fragments(protocol_t protocol, struct classifier *classifier,
			      struct ip_packet packet, struct origin origin)
{
	struct rte_mbuf *pieces[MAX_FRAGMENTS];
	unsigned made = fragment(&classifier->worker->counters, with_metadata(packet, origin),
				 classifier->sender.mtu, pieces,
				 RTE_MIN(spare_records(classifier), (unsigned)MAX_FRAGMENTS));

	for (unsigned i = 0; i < made; i++)
		add_to_encrypt(protocol, classifier,
			       (struct ip_packet){ pieces[i], buffer_bytes(pieces[i]),
						   pieces[i]->data_len, packet.family },
			       origin.interface);
}

/* For a packet that has no key for that reason, or else is over the MTU. */
static __rte_noinline void send_slowly(struct classifier *classifier, struct ip_packet packet,
				       struct origin origin, route_t claim, enum drop reason)
{
	unsigned mtu = classifier->sender.mtu;

	if (mtu && packet.len > mtu && !ip_may_fragment(packet.ip, packet.family))
		refuse(classifier, packet, origin, DROP_TOO_BIG, mtu);
	else if (reason == DROP_HANDSHAKE_TIMEOUT)
		await_key(classifier, packet, origin, claim);
	else if (reason == DROP_NOT_CONFIGURED)
		discard_with_metadata(classifier, with_metadata(packet, origin), reason);
	else if (reason)
		refuse(classifier, packet, origin, reason, 0);
	else
		encrypt_fragments(protocol_of_claim(claim), classifier, packet, origin);
}

static __rte_always_inline void send_to_far_end(protocol_t protocol, struct classifier *classifier,
						struct ip_packet packet, struct origin origin,
						route_t claim)
{
	struct worker *worker = classifier->worker;
	unsigned arrival = origin.injection == INJECT_ROUTE ? origin.interface : 0;

	if (OF(protocol, has_narrow_window) && classifier->has_siblings &&
	    hand_over(classifier, packet, origin, claim))
		return;

	enum drop reason = OF(protocol, choose_key(worker, &classifier->sender, claim, packet,
						   arrival, classifier->now));

	if (likely(!reason && packet.len <= classifier->sender.mtu))
		add_to_encrypt(protocol, classifier, packet, origin.interface);
	else
		send_slowly(classifier, packet, origin, claim, reason);
}

static __rte_noinline void send_into_tunnel(struct classifier *classifier, struct ip_packet packet,
					    struct origin origin, unsigned tunnel_id)
{
	route_t claim =
		claim_in_tunnel(tunnel_id, packet.family, ip_destination(packet.ip, packet.family));

	SPECIALISED(send_to_far_end, protocol_of_claim(claim), classifier, packet, origin, claim);
}

static __rte_always_inline void follow_route(struct classifier *classifier, struct ip_packet packet,
					     struct origin origin, route_t route)
{
	uint16_t hash = 0;

	if (likely(route >= ROUTE_TO_TUNNEL)) {
		SPECIALISED(send_to_far_end, protocol_of_claim(route), classifier, packet, origin,
			    route);
		return;
	}
	if (unlikely(next_hops[route].kind == HOP_GROUP)) {
		hash = flow_hash(packet.ip, packet.len);
		route = group_member_for_flow(route, hash);
	}
	switch (next_hops[route].kind) {
	case HOP_PORT:
		add_to_forward(classifier, packet, origin.interface, route, hash);
		break;
	case HOP_TUNNEL:
		send_into_tunnel(classifier, packet, origin, next_hops[route].interface);
		break;
	case HOP_NONE:
		refuse(classifier, packet, origin, DROP_NO_ROUTE, 0);
		break;
	default:
		discard_with_metadata(classifier, with_metadata(packet, origin), DROP_BLACKHOLE);
	}
}

/* Every packet from an inside port passes here, or joins the run of one that has. */
static __rte_always_inline void classify_cleartext(struct classifier *classifier,
						   struct ip_packet packet, enum family family,
						   route_t route)
{
	struct origin origin = { INJECT_ROUTE, packet.buffer->port, 0 };
	enum hop_kind kind = route_kind(route);

	if (unlikely(kind == HOP_LOCAL || kind == HOP_BROADCAST))
		leave_to_linux(classifier, packet);
	else if (unlikely(!ip_is_forwardable(packet.ip, family)))
		discard(classifier, packet.buffer, DROP_UNROUTABLE_ADDRESS);
	else if (unlikely(!ip_lower_ttl(packet.ip, family)))
		refuse(classifier, packet, origin, DROP_TTL_EXPIRED, 0);
	else
		follow_route(classifier, packet, origin, route);
}

/* A route is meaningless, but harmless, for a frame that will not be admitted. */
static void look_up_routes(struct rte_mbuf *const *frames, unsigned frame_count, route_t *routes)
{
	struct route_cache cache = { 0 };

	for (unsigned i = 0; i < frame_count; i++) {
		const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frames[i]);
		const uint8_t *ip = (const uint8_t *)(ethernet + 1);

		if (likely(ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
			routes[i] =
				route_lookup_cached(&cache, INSIDE, IPV4, ip_destination(ip, IPV4));
		else
			routes[i] = route_lookup(INSIDE, IPV6, ip_destination(ip, IPV6));
	}
}

/*
 * Takes frames while they are sound, and for the sender's far end and key; returns how many. This
 * is classify_cleartext() without its calls, so that all it needs stays in registers.
 */
static __rte_always_inline unsigned
encrypt_run_of(protocol_t protocol, struct classifier *classifier, const struct trunk *trunk,
	       struct rte_mbuf *const *frames, const route_t *routes, unsigned frame_count,
	       enum family family)
{
	const struct run_model usual = run_model_of(trunk);
	const struct sender sender = classifier->sender;
	struct packet *record = classifier->next;
	unsigned taken = 0, len;

	for (; taken < frame_count && routes[taken] == sender.claim; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;

		if (unlikely(!joins_run(usual, frame, family, &len) || len > sender.mtu ||
			     !ip_is_forwardable(ip, family) ||
			     !OF(protocol, carries(sender.key, ip, family, len)) ||
			     !ip_lower_ttl(ip, family)))
			break;
		record_to_encrypt(protocol, record++, sender.key,
				  (struct ip_packet){ frame, ip, len, family }, frame->port);
	}
	number_records(protocol, classifier, record);
	return taken;
}

/* Not inline: the many variables around it would push the run's out of the registers. */
static __rte_noinline unsigned encrypt_run(struct classifier *classifier, const struct trunk *trunk,
					   struct rte_mbuf *const *frames, const route_t *routes,
					   unsigned frame_count, enum family family)
{
	protocol_t protocol = protocol_of_claim(classifier->sender.claim);

	if (family == IPV4)
		return SPECIALISED(encrypt_run_of, protocol, classifier, trunk, frames, routes,
				   frame_count, IPV4);
	return SPECIALISED(encrypt_run_of, protocol, classifier, trunk, frames, routes, frame_count,
			   IPV6);
}

/* A NIC decrypts on any of its VLANs, so the inside routes could carry off a tunnel's cleartext. */
static __rte_noinline unsigned drop_decrypted_by_nic(struct classifier *classifier,
						     const struct trunk *trunk,
						     struct rte_mbuf *const *frames,
						     unsigned frame_count, struct rte_mbuf **kept)
{
	unsigned kept_count = 0;

	for (unsigned i = 0; i < frame_count; i++) {
		if (was_decrypted_by_nic(trunk, frames[i]))
			discard(classifier, frames[i], DROP_BAD_ESP);
		else
			kept[kept_count++] = frames[i];
	}
	return kept_count;
}

static __rte_noinline void classify_inside_frames(struct classifier *classifier,
						  const struct trunk *trunk,
						  struct rte_mbuf *const *frames,
						  unsigned frame_count)
{
	struct rte_mbuf *kept[BURST];
	route_t routes[BURST];

	if (unlikely(trunk->device->ipsec)) {
		frame_count = drop_decrypted_by_nic(classifier, trunk, frames, frame_count, kept);
		frames = kept;
	}
	look_up_routes(frames, frame_count, routes);
	if (frame_count > 1)
		protocols_prefetch_to_encrypt(routes, frame_count);
	for (unsigned i = 0; i < frame_count; i++) {
		struct ip_packet packet;
		unsigned next = i + 1;

		if (!admit_frame(classifier, trunk, frames[i], &packet))
			continue;
		if (packet.family == IPV4)
			classify_cleartext(classifier, packet, IPV4, routes[i]);
		else
			classify_cleartext(classifier, packet, IPV6, routes[i]);
		if (next < frame_count && routes[next] == classifier->sender.claim && routes[next])
			i += encrypt_run(classifier, trunk, frames + next, routes + next,
					 frame_count - next, packet.family);
	}
}

/* From outside. Nothing is forwarded: it is decrypted, punted or dropped. */

static __rte_always_inline enum drop add_to_decrypt(protocol_t protocol, struct packet *record,
						    const struct message *message, void *key,
						    unsigned tunnel_id)
{
	struct message_layout layout;
	enum drop reason = OF(protocol, read_header(key, message->bytes, message->len, &layout));

	if (unlikely(reason))
		return reason;
	*record = (struct packet){
		message->packet.buffer,
		message->bytes + layout.head_len,
		key,
		layout.counter,
		.len = layout.text_len,
		.message_len = message->len,
		.interface = tunnel_id,
		.outer_ip_offset = message->bytes - message->packet.ip + layout.head_len,
		.outer_udp_offset = message->udp ? sizeof *message->udp + layout.head_len : 0,
		.action = ACTION_DECRYPT,
		.protocol = protocol
	};
	return DROP_NONE;
}

static __rte_always_inline enum drop classify_message(protocol_t protocol,
						      struct classifier *classifier,
						      struct message *message, enum family family)
{
	struct ip_packet packet = message->packet;
	enum drop reason;
	void *key = NULL;

	if (message->udp) {
		reason = check_udp(packet, family, message->bytes - packet.ip);
		if (unlikely(reason))
			return reason;
		message->bytes += sizeof *message->udp;
		message->len = be16toh(message->udp->length) - sizeof *message->udp;
	}
	if (unlikely(OF(protocol, is_for_linux(message))))
		return offer_to_linux(classifier->worker, packet, classifier->now);
	if (unlikely(!is_host_address(family, ip_source(packet.ip, family))))
		return DROP_UNROUTABLE_ADDRESS;
	reason = OF(protocol, find_key(classifier->worker, message, classifier->now, &key));
	if (unlikely(reason || !key))
		return reason;
	reason = add_to_decrypt(protocol, classifier->next, message, key,
				OF(protocol, tunnel_of(key))->id);
	classifier->next += !reason;
	classifier->to_decrypt |= 1U << protocol;
	return reason;
}

/* For a whole packet to one of the gateway's outside addresses. */
static __rte_always_inline void classify_datagram(struct classifier *classifier,
						  struct ip_packet packet, enum family family,
						  struct transport transport)
{
	struct message message = { packet, .bytes = packet.ip + transport.offset,
				   .len = packet.len - transport.offset,
				   .ip_protocol = transport.protocol };

	if (transport.protocol == IPPROTO_UDP && message.len >= sizeof *message.udp)
		message.udp = (const void *)message.bytes;

	protocol_t protocol = protocol_of_message(&message);
	enum drop reason =
		protocol == NO_PROTOCOL ?
			offer_to_linux(classifier->worker, packet, classifier->now) :
			SPECIALISED(classify_message, protocol, classifier, &message, family);

	if (unlikely(reason))
		discard(classifier, packet.buffer, reason);
}

static __rte_noinline void classify_fragment(struct classifier *classifier, struct ip_packet packet,
					     struct transport transport)
{
	struct worker *worker = classifier->worker;

	packet.buffer = reassemble(&worker->instance->classify.reassembly, &worker->counters,
				   packet.buffer, packet.len, &transport, classifier->now);
	if (!packet.buffer)
		return;
	packet.ip = buffer_bytes(packet.buffer) + RTE_ETHER_HDR_LEN;
	packet.len = packet.buffer->data_len - RTE_ETHER_HDR_LEN;
	if (ip_find_transport(packet.ip, packet.family, packet.len, &transport) &&
	    !transport.is_fragment)
		classify_datagram(classifier, packet, packet.family, transport);
	else
		discard(classifier, packet.buffer, DROP_BAD_IP_HEADER);
}

static __rte_always_inline bool is_for_gateway(struct classifier *classifier, enum family family,
					       const uint8_t *destination)
{
	if (classifier->has_own_address && classifier->own_address.family == family &&
	    !memcmp(classifier->own_address.bytes, destination, address_size(family)))
		return true;
	classifier->own_address = address_from(family, destination);
	classifier->has_own_address = is_own_address(OUTSIDE, family, destination);
	return classifier->has_own_address;
}

static __rte_always_inline void classify_outer(struct classifier *classifier,
					       struct ip_packet packet, enum family family)
{
	struct transport transport;

	if (unlikely(!is_for_gateway(classifier, family, ip_destination(packet.ip, family))))
		leave_to_linux(classifier, packet);
	else if (unlikely(!ip_find_transport(packet.ip, family, packet.len, &transport)))
		discard(classifier, packet.buffer, DROP_BAD_IP_HEADER);
	else if (unlikely(transport.is_fragment))
		classify_fragment(classifier, packet, transport);
	else
		classify_datagram(classifier, packet, family, transport);
}

/*
 * Takes frames while they are sound data with the addresses, port and key of the last record's;
 * returns how many.
 */
static __rte_always_inline unsigned
decrypt_run_of(protocol_t protocol, struct classifier *classifier, const struct trunk *trunk,
	       struct rte_mbuf *const *frames, unsigned frame_count, enum family family,
	       bool is_in_udp)
{
	struct packet *record = classifier->next;
	const struct run_model usual = run_model_of(trunk);
	const struct packet model = record[-1];
	const unsigned udp_offset = ip_fixed_header_len(family);
	const unsigned offset = udp_offset + is_in_udp * sizeof(struct udp_header);
	const uint8_t *addresses = ip_source(outer_ip(&model), family);
	const uint16_t port = is_in_udp ? outer_udp(&model)->destination_port : 0;
	unsigned taken = 0, len;

	if (!OF(protocol, may_be_raw) && !is_in_udp)
		return 0;
	for (; taken < frame_count; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
		const struct udp_header *udp = (const void *)(ip + udp_offset);

		if (unlikely(!OF(protocol, names_key(model.key, ip + offset)) ||
			     !is_plain(ip, family, is_in_udp ? IPPROTO_UDP : RAW_IP_PROTOCOL) ||
			     !joins_run(usual, frame, family, &len) || len < offset ||
			     memcmp(ip_source(ip, family), addresses, 2 * address_size(family))))
			break;
		if (is_in_udp && unlikely(udp->destination_port != port || !udp->source_port ||
					  be16toh(udp->length) != len - udp_offset ||
					  (family == IPV6 && !udp->checksum)))
			break;

		struct message message = { { frame, ip, len, family },
					   is_in_udp ? udp : NULL,
					   ip + offset,
					   .len = len - offset };

		if (unlikely(
			    add_to_decrypt(protocol, record, &message, model.key, model.interface)))
			break;
		record++;
	}
	classifier->next = record;
	return taken;
}

static __rte_noinline unsigned decrypt_run(struct classifier *classifier, const struct trunk *trunk,
					   struct rte_mbuf *const *frames, unsigned frame_count)
{
	const struct packet *last = classifier->next - 1;
	protocol_t protocol = last->protocol;

	if (ip_family(outer_ip(last)) == IPV6)
		return SPECIALISED(decrypt_run_of, protocol, classifier, trunk, frames, frame_count,
				   IPV6, last->outer_udp_offset);
	if (last->outer_udp_offset)
		return SPECIALISED(decrypt_run_of, protocol, classifier, trunk, frames, frame_count,
				   IPV4, true);
	return SPECIALISED(decrypt_run_of, protocol, classifier, trunk, frames, frame_count, IPV4,
			   false);
}

/* A glance that spares the call when far ends take turns. It is harmless for any frame. */
static __rte_always_inline bool may_start_run(const struct packet *record,
					      const struct rte_mbuf *frame, enum family family)
{
	const uint8_t *message = buffer_bytes(frame) + RTE_ETHER_HDR_LEN +
				 ip_fixed_header_len(family) +
				 (record->outer_udp_offset ? sizeof(struct udp_header) : 0);

	return OF(record->protocol, names_key(record->key, message));
}

static __rte_noinline void classify_outside_frames(struct classifier *classifier,
						   const struct trunk *trunk,
						   struct rte_mbuf *const *frames,
						   unsigned frame_count)
{
	/* A NIC leaves frames in memory. Asked for together, their cache misses overlap. */
	for (unsigned i = 0; i < frame_count; i++)
		fetch_line(buffer_bytes(frames[i]));
	if (frame_count > 1)
		protocols_prefetch_to_decrypt(frames, frame_count);
	for (unsigned i = 0; i < frame_count; i++) {
		const struct packet *record = classifier->next;
		struct ip_packet packet;
		unsigned next = i + 1;

		if (!admit_frame(classifier, trunk, frames[i], &packet))
			continue;
		if (packet.family == IPV4)
			classify_outer(classifier, packet, IPV4);
		else
			classify_outer(classifier, packet, IPV6);
		if (classifier->next > record && next < frame_count &&
		    may_start_run(record, frames[next], packet.family))
			i += decrypt_run(classifier, trunk, frames + next, frame_count - next);
	}
}

/* Which of the two a frame is. */

/* The last destination on a one-armed port, and whether it is the gateway's in both zones. */
struct arm_destination {
	struct address address;
	bool is_known, is_own;
};

/*
 * On one arm, what is for the gateway may be a tunnel's; if not, it still reaches Linux as from
 * inside. The answer is meaningless, but harmless, for a frame that will not be admitted.
 */
static enum zone zone_on_one_arm(const struct rte_mbuf *frame, struct arm_destination *last)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);
	const uint8_t *ip = (const uint8_t *)(ethernet + 1);
	bool is_ipv4 = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
	enum family family = is_ipv4 ? IPV4 : IPV6;
	const uint8_t *destination = ip_destination(ip, family);

	if (!last->is_known || last->address.family != family ||
	    (is_ipv4 ? memcmp(last->address.bytes, destination, address_size(IPV4)) :
		       memcmp(last->address.bytes, destination, address_size(IPV6))) != 0)
		*last = (struct arm_destination){ address_from(family, destination), true,
						  is_own_address(OUTSIDE, family, destination) &&
							  is_own_address(INSIDE, family,
									 destination) };
	return last->is_own ? OUTSIDE : INSIDE;
}

/* However its VLANs are interleaved, a burst becomes two lists, each in its original order. */
static __rte_noinline void classify_by_zone(struct classifier *classifier,
					    const struct trunk *trunk,
					    struct rte_mbuf *const *frames, unsigned frame_count)
{
	struct rte_mbuf *inside[BURST], *outside[BURST];
	unsigned inside_count = 0, outside_count = 0;
	struct arm_destination last = { 0 };

	for (unsigned i = 0; i < frame_count; i++) {
		enum zones zones = port_of_frame(frames[i])->interface.zones;
		bool is_outside = zones == BOTH_ZONES ?
					  zone_on_one_arm(frames[i], &last) == OUTSIDE :
					  zones == ONLY_OUTSIDE;

		/* Without a branch, which the interleaving would defeat. */
		inside[inside_count] = outside[outside_count] = frames[i];
		inside_count += !is_outside;
		outside_count += is_outside;
	}
	if (inside_count)
		classify_inside_frames(classifier, trunk, inside, inside_count);
	if (outside_count)
		classify_outside_frames(classifier, trunk, outside, outside_count);
}

/* On a device whose only port is untagged, the rx stage leaves tags on. */
static enum drop classify_tagged_frame(struct classifier *classifier, const struct trunk *trunk,
				       struct rte_mbuf *frame)
{
	unsigned vlan;
	enum drop reason = vlan_read(frame, &vlan);

	if (reason || vlan != UNTAGGED)
		return reason ? reason : DROP_UNKNOWN_VLAN;
	vlan_strip(frame);
	classify_by_zone(classifier, trunk, &frame, 1);
	return DROP_NONE;
}

/* For every frame that is not an IP packet for the device's MAC. */
static __rte_noinline void classify_unusual_frame(struct classifier *classifier,
						  const struct trunk *trunk, struct rte_mbuf *frame)
{
	enum drop reason;

	if (frame->pkt_len < RTE_ETHER_HDR_LEN)
		reason = DROP_FRAME_TRUNCATED;
	else if (frame->pkt_len > max_frame_len)
		reason = DROP_FRAME_TOO_LONG;
	else if (is_tagged(buffer_bytes(frame)))
		reason = classify_tagged_frame(classifier, trunk, frame);
	else if (was_decrypted_by_nic(trunk, frame)) /* one arm would give it to Linux */
		reason = DROP_BAD_ESP;
	else
		reason = offer_other_frame(classifier->worker, trunk, frame, classifier->now);
	if (reason)
		discard(classifier, frame, reason);
}

// NOLINTEND(misc-no-recursion)

static void classify_received_frames(struct classifier *classifier, const struct batch *batch)
{
	const struct trunk *trunk = &trunks[batch->source];
	enum zones zones = port_of_frame(batch->frames[0])->interface.zones;

	if (batch->is_mixed || zones == BOTH_ZONES)
		classify_by_zone(classifier, trunk, batch->frames, batch->frame_count);
	else if (zones == ONLY_INSIDE)
		classify_inside_frames(classifier, trunk, batch->frames, batch->frame_count);
	else
		classify_outside_frames(classifier, trunk, batch->frames, batch->frame_count);
}

/* Injected packets. */

static void classify_keepalive(struct classifier *classifier, struct rte_mbuf *buffer)
{
	struct ip_packet empty = { buffer, buffer_bytes(buffer), 0, IPV4 };
	route_t claim = metadata_of(buffer)->claim;
	protocol_t protocol = protocol_of_claim(claim);

	/* Without a key there is nothing to keep alive; behind held packets, those will do. */
	if (OF(protocol, choose_key(classifier->worker, &classifier->sender, claim, empty, 0,
				    classifier->now)))
		consume(&classifier->worker->counters, buffer);
	else
		add_to_encrypt(protocol, classifier, empty, 0);
}

static void classify_outer_packet(struct classifier *classifier, struct ip_packet packet)
{
	route_t route = route_between(OUTSIDE, packet.family, ip_source(packet.ip, packet.family),
				      ip_destination(packet.ip, packet.family));

	if (route_kind(route) == HOP_PORT)
		add_to_forward(classifier, packet, 0, route, 0);
	else
		discard_with_metadata(classifier, packet.buffer, DROP_NO_ROUTE);
}

static void classify_injected(struct classifier *classifier, struct rte_mbuf *buffer)
{
	const struct metadata *metadata = metadata_of(buffer);
	uint8_t *bytes = buffer_bytes(buffer);
	struct ip_packet packet = { buffer, bytes, buffer->data_len, ip_family(bytes) };
	struct origin origin = { metadata->injection, metadata->interface, metadata->deadline };

	switch (origin.injection) {
	case INJECT_ROUTE:
		follow_route(
			classifier, packet, origin,
			route_lookup(INSIDE, packet.family, ip_destination(bytes, packet.family)));
		break;
	case INJECT_INTO_TUNNEL:
		send_into_tunnel(classifier, packet, origin, metadata->interface);
		break;
	case INJECT_KEEPALIVE:
		classify_keepalive(classifier, buffer);
		break;
	case INJECT_SEND_OUTER:
		classify_outer_packet(classifier, packet);
		break;
	case INJECT_SEND_FRAME:
		if (port_remains(metadata->interface, metadata->port_generation))
			*classifier->next++ =
				(struct packet){ buffer, bytes + RTE_ETHER_HDR_LEN,
						 .len = packet.len, .port = metadata->interface,
						 .action = ACTION_TRANSMIT };
		else
			discard_with_metadata(classifier, buffer, DROP_NOT_CONFIGURED);
		break;
	}
}

static __rte_noinline void retry_packets_awaiting_keys(struct classifier *classifier)
{
	struct worker *worker = classifier->worker;
	struct hold *hold = &worker->instance->classify.awaiting_key;
	struct held all[HOLD_ROOM];
	unsigned held_count = hold_take_all(hold, all), i = 0;

	for (; i < held_count && spare_records(classifier) > BATCH_ROOM / 2; i++) {
		if (metadata_of(all[i].buffer)->deadline <= classifier->now)
			discard_with_metadata(classifier, all[i].buffer, DROP_HANDSHAKE_TIMEOUT);
		else
			classify_injected(classifier, all[i].buffer);
	}
	if (i < held_count)
		instance_request_chores(worker->instance);
	for (; i < held_count; i++)
		hold_add(hold, &worker->counters, all[i], classifier->now);
	classifier->sender.claim = 0; /* it may have packets in the hold again */
}

void classify_stage(struct worker *worker, struct batch *batch)
{
	struct rte_mbuf *leaving[BURST];
	struct instance *instance = worker->instance;
	struct classifier classifier = { worker,
					 batch,
					 batch->packets,
					 .now = batch->now,
					 .has_siblings = instance->has_siblings,
					 .leaving = leaving };

	batch->has_forwards = false;
	if (unlikely(batch->has_chores)) {
		reassembly_expire(&instance->classify.reassembly, &worker->counters, batch->now);
		retry_packets_awaiting_keys(&classifier);
	}
	if (batch->source == SOURCE_INJECTED)
		for (unsigned i = 0; i < batch->frame_count; i++)
			classify_injected(&classifier, batch->frames[i]);
	else if (batch->frame_count)
		classify_received_frames(&classifier, batch);
	if (unlikely(classifier.leaving_count))
		finish_hand_over(&classifier);
	batch->packet_count = classifier.next - batch->packets;
	batch->to_encrypt = classifier.to_encrypt;
	batch->to_decrypt = classifier.to_decrypt;
	capture_tunnels(batch, DIRECTION_SENT);
	publish(&instance->classify.batches, peek(&instance->classify.batches) + 1);
}
