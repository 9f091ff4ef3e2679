/* Classifies what comes from outside. Nothing is forwarded: it is decrypted, diverted or dropped.
 */
#include "pipeline/classify.h"
#include "routing/routes.h"

static __rte_always_inline enum drop classify_transport(struct classifier *classifier,
							struct ip_packet packet,
							const struct tunnel *tunnel,
							struct udp_header *udp, unsigned len)
{
	struct transport_header *header = (void *)(udp + 1);
	struct keypair *keypair = keypair_by_index(header->receiver);

	if (unlikely(!keypair || keypair->peer->tunnel != tunnel))
		return DROP_UNKNOWN_SESSION;
	if (unlikely(keypair_has_expired(keypair, classifier->now)))
		return DROP_KEY_EXPIRED;
	if (unlikely(header->counter >= REJECT_AFTER_MESSAGES))
		return DROP_TOO_OLD;

	struct packet *record = add_packet(classifier, packet.buffer, (uint8_t *)(header + 1),
					   len - TRANSPORT_OVERHEAD, ACTION_DECRYPT);

	record->keypair = keypair;
	record->counter = header->counter;
	record->message_len = len;
	record->interface = tunnel->interface.id;
	record->outer_header_len = (uint8_t *)udp - packet.ip;
	return DROP_NONE;
}

static __rte_always_inline enum drop classify_message(struct classifier *classifier,
						      struct ip_packet packet, enum family family,
						      const struct tunnel *tunnel, unsigned offset)
{
	struct udp_header *udp = (void *)(packet.ip + offset);
	unsigned udp_len = be16toh(udp->length), len = udp_len - sizeof *udp;
	uint32_t type = ((const struct transport_header *)(udp + 1))->type;
	enum drop reason = check_udp(packet, family, offset);

	if (unlikely(reason))
		return reason;
	if (unlikely(!is_host_address(family, ip_source(packet.ip, family))))
		return DROP_UNROUTABLE_ADDRESS;
	if (likely(type == MESSAGE_TRANSPORT && len >= TRANSPORT_OVERHEAD))
		return classify_transport(classifier, packet, tunnel, udp, len);
	if (!is_handshake_message(type, len))
		return DROP_BAD_MESSAGE;
	buffer_select(packet.buffer, packet.ip, offset + udp_len);
	punt_handshake(classifier->worker, packet.buffer, tunnel, udp + 1);
	return DROP_NONE;
}

/* For a whole packet to one of the gateway's outside addresses. */
static __rte_always_inline void classify_datagram(struct classifier *classifier,
						  struct ip_packet packet, enum family family,
						  struct transport transport)
{
	const struct udp_header *udp = (const void *)(packet.ip + transport.offset);
	bool is_udp =
		transport.protocol == IPPROTO_UDP && packet.len - transport.offset >= sizeof *udp;
	const struct tunnel *tunnel = is_udp ? tunnel_by_port(udp->destination_port) : NULL;

	if (!tunnel) {
		classify_esp_or_offer(classifier, packet, transport);
		return;
	}

	enum drop reason = classify_message(classifier, packet, family, tunnel, transport.offset);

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
		offer_to_linux(classifier, packet);
	else if (unlikely(!ip_find_transport(packet.ip, family, packet.len, &transport)))
		discard(classifier, packet.buffer, DROP_BAD_IP_HEADER);
	else if (unlikely(transport.is_fragment))
		classify_fragment(classifier, packet, transport);
	else
		classify_datagram(classifier, packet, family, transport);
}

/* Right for a transport message with no IP options; for anything else, harmlessly wrong. */
static inline uint32_t guess_receiver(const struct rte_mbuf *frame)
{
	const uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
	const struct udp_header *udp = (const void *)(ip + ip_fixed_header_len(ip_family(ip)));

	return ((const struct transport_header *)(udp + 1))->receiver;
}

/*
 * With many peers, an index, its keypair and its peer are three cache misses in a row. Each step is
 * taken for the whole burst, so that the misses overlap.
 */
static void prefetch_sessions(struct rte_mbuf *const *frames, unsigned frame_count)
{
	struct keypair *_Atomic *slots[BURST];
	const struct keypair *keypairs[BURST];

	if (frame_count < 2 || guess_receiver(frames[0]) == guess_receiver(frames[frame_count - 1]))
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

/*
 * Takes frames while they are sound transport messages with the addresses, port and key of the last
 * record's; returns how many. They need no look-up, and all else stays in registers.
 */
static __rte_always_inline unsigned decrypt_run(struct classifier *classifier,
						const struct trunk *trunk,
						struct rte_mbuf *const *frames,
						unsigned frame_count, enum family family)
{
	struct packet *record = classifier->next;
	const struct packet model = record[-1];
	const unsigned offset = ip_fixed_header_len(family);
	const uint8_t *addresses = ip_source(outer_ip(&model), family);
	const uint16_t listen_port = outer_udp(&model)->destination_port;
	const uint32_t receiver = model.keypair->local_index;
	unsigned taken = 0, len;

	for (; taken < frame_count; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
		struct udp_header *udp = (void *)(ip + offset);
		struct transport_header *header = (void *)(udp + 1);

		if (header->receiver != receiver ||
		    unlikely(!is_usual_frame(trunk, frame, family) ||
			     !is_plain(ip, family, IPPROTO_UDP) ||
			     ip_validate(ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &len) ||
			     len < offset + sizeof *udp + TRANSPORT_OVERHEAD ||

			     memcmp(ip_source(ip, family), addresses, 2 * address_size(family)) ||
			     udp->destination_port != listen_port || !udp->source_port ||
			     be16toh(udp->length) != len - offset ||
			     (family == IPV6 && !udp->checksum) ||
			     header->type != MESSAGE_TRANSPORT ||
			     header->counter >= REJECT_AFTER_MESSAGES))
			break;
		len -= offset + sizeof *udp;
		*record++ = (struct packet){ frame,
					     (uint8_t *)(header + 1),
					     { model.keypair },
					     header->counter,
					     .len = len - TRANSPORT_OVERHEAD,
					     .message_len = len,
					     .interface = model.interface,
					     .outer_header_len = offset,
					     .action = ACTION_DECRYPT };
	}
	classifier->next = record;
	return taken;
}

void classify_outside_frames(struct classifier *classifier, const struct trunk *trunk,
			     struct rte_mbuf *const *frames, unsigned frame_count)
{
	prefetch_sessions(frames, frame_count);
	for (unsigned i = 0; i < frame_count; i++) {
		const struct packet *record = classifier->next;
		struct rte_mbuf *const *rest = frames + i + 1;
		unsigned rest_count = frame_count - i - 1;
		struct ip_packet packet;

		if (!admit_frame(classifier, trunk, frames[i], &packet))
			continue;
		if (packet.family == IPV4)
			classify_outer(classifier, packet, IPV4);
		else
			classify_outer(classifier, packet, IPV6);
		if (classifier->next == record || !rest_count)
			continue;
		if (record->action == ACTION_DECRYPT_ESP)
			i += esp_decrypt_run(classifier, trunk, rest, rest_count);
		else if (guess_receiver(*rest) == record->keypair->local_index)
			i += packet.family == IPV4 ?
				     decrypt_run(classifier, trunk, rest, rest_count, IPV4) :
				     decrypt_run(classifier, trunk, rest, rest_count, IPV6);
	}
}
