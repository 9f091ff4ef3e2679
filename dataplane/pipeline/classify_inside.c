/* Classifies cleartext: from inside ports, from Linux, from another peer, or after waiting. */
#include "pipeline/classify_inside.h"

/* Long enough for the third initiation to be answered. */
static const instant_t KEY_WAIT = 2 * (REKEY_TIMEOUT + REKEY_JITTER_MS) + SECONDS(1);

static __rte_always_inline void add_to_encrypt(struct classifier *classifier,
					       struct rte_mbuf *buffer, uint8_t *ip, unsigned len)
{
	add_packet(classifier, buffer, ip, len, ACTION_ENCRYPT)->keypair = classifier->keypair;
}

/* Makes the peer the classifier's own, if it has a key and nothing older is waiting for one. */
static __rte_always_inline bool choose_key(struct classifier *classifier, struct peer *peer)
{
	struct keypair *keypair = acquire(&peer->sending);

	if (unlikely(!keypair_can_send(keypair, classifier->now) ||
		     hold_has(&classifier->worker->instance->classify.awaiting_key, peer->id)))
		return false;
	if (unlikely(keypair_is_worn(keypair, classifier->now)))
		report(classifier->worker, peer, PEER_WANTS_HANDSHAKE);
	classifier->peer = peer;
	classifier->keypair = keypair;
	classifier->mtu = peek(&peer->tunnel->interface.mtu);
	return true;
}

static void await_key(struct classifier *classifier, struct ip_packet packet, struct origin origin,
		      struct peer *peer)
{
	struct worker *worker = classifier->worker;

	if (!peer_endpoint(peer).port) {
		refuse(classifier, packet, origin, DROP_NO_ENDPOINT, 0);
		return;
	}
	if (!origin.deadline)
		origin.deadline = classifier->now + KEY_WAIT;
	hold_add(&worker->instance->classify.awaiting_key, &worker->counters,
		 (struct held){ with_metadata(packet, origin), peer->id }, classifier->now);
	if (keypair_can_send(acquire(&peer->sending), classifier->now))
		instance_request_chores(worker->instance);
	else
		report(worker, peer, PEER_WANTS_HANDSHAKE);
}

static void encrypt_fragments(struct classifier *classifier, struct ip_packet packet,
			      struct origin origin)
{
	struct rte_mbuf *fragments[MAX_FRAGMENTS];
	unsigned made = fragment(&classifier->worker->counters, with_metadata(packet, origin),
				 classifier->mtu, fragments,
				 RTE_MIN(spare_records(classifier), (unsigned)MAX_FRAGMENTS));

	for (unsigned i = 0; i < made; i++)
		add_to_encrypt(classifier, fragments[i], buffer_bytes(fragments[i]),
			       fragments[i]->data_len);
}

static __rte_noinline void send_to_peer_slowly(struct classifier *classifier,
					       struct ip_packet packet, struct origin origin,
					       struct peer *peer)
{
	unsigned mtu = peer ? peek(&peer->tunnel->interface.mtu) : 0;

	if (!peer)
		refuse(classifier, packet, origin, DROP_NO_PEER, 0);
	else if (packet.len > mtu && !ip_may_fragment(packet.ip, packet.family))
		refuse(classifier, packet, origin, DROP_TOO_BIG, mtu);
	else if (!choose_key(classifier, peer))
		await_key(classifier, packet, origin, peer);
	else if (packet.len <= classifier->mtu)
		add_to_encrypt(classifier, packet.buffer, packet.ip, packet.len);
	else if (packet.len > mtu)
		encrypt_fragments(classifier, packet, origin);
	else /* the MTU shrank just now */
		refuse(classifier, packet, origin, DROP_TOO_BIG, classifier->mtu);
}

static __rte_always_inline void send_to_peer(struct classifier *classifier, struct ip_packet packet,
					     struct origin origin, uint32_t peer_id)
{
	struct peer *peer = peer_by_id(peer_id);

	if (likely(peer && (peer == classifier->peer || choose_key(classifier, peer)) &&
		   packet.len <= classifier->mtu))
		add_to_encrypt(classifier, packet.buffer, packet.ip, packet.len);
	else
		send_to_peer_slowly(classifier, packet, origin, peer);
}

static void send_into_tunnel(struct classifier *classifier, struct ip_packet packet,
			     struct origin origin, unsigned interface_id)
{
	const uint8_t *destination = ip_destination(packet.ip, packet.family);
	const struct tunnel *tunnel = tunnel_by_id(interface_id);

	if (tunnel)
		send_to_peer(classifier, packet, origin,
			     prefix_lookup(&tunnel->allowed_ips, packet.family, destination));
	else
		send_into_esp_tunnel(classifier, packet, origin, esp_tunnel_by_id(interface_id));
}

static __rte_always_inline void follow_route(struct classifier *classifier, struct ip_packet packet,
					     struct origin origin, route_t route)
{
	struct packet *record;

	if (likely(route & ROUTE_TO_PEER)) {
		send_to_peer(classifier, packet, origin, route & ~ROUTE_TO_PEER);
		return;
	}
	if (route & ROUTE_TO_TUNNEL) {
		send_into_esp_tunnel(classifier, packet, origin,
				     esp_tunnel_by_id(route & ~ROUTE_TO_TUNNEL));
		return;
	}
	route = route_for_packet(route, packet.ip, packet.len);
	switch (next_hops[route].kind) {
	case HOP_PORT:
		record = add_packet(classifier, packet.buffer, packet.ip, packet.len,
				    ACTION_FORWARD);
		record->route = route;
		record->interface = origin.interface;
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

static __rte_always_inline void classify_cleartext(struct classifier *classifier,
						   struct ip_packet packet, enum family family,
						   route_t route)
{
	struct origin origin = { INJECT_ROUTE, packet.buffer->port, 0 };
	enum hop_kind kind = route_kind(route);

	if (unlikely(kind == HOP_LOCAL || kind == HOP_BROADCAST))
		offer_to_linux(classifier, packet);
	else if (unlikely(!ip_is_forwardable(packet.ip, family)))
		discard(classifier, packet.buffer, DROP_UNROUTABLE_ADDRESS);
	else if (unlikely(!ip_lower_ttl(packet.ip, family)))
		refuse(classifier, packet, origin, DROP_TTL_EXPIRED, 0);
	else
		follow_route(classifier, packet, origin, route);
}

static inline const struct peer *peer_of(route_t route)
{
	return route & ROUTE_TO_PEER ? peer_by_id(route & ~ROUTE_TO_PEER) : NULL;
}

/* With many peers, a peer and its keypair are cache misses. Those of a burst can overlap. */
static void prefetch_keys(const route_t *routes, unsigned route_count)
{
	if (route_count < 2 || routes[0] == routes[route_count - 1])
		return;
	for (unsigned i = 0; i < route_count; i++)
		__builtin_prefetch(peer_of(routes[i]));
	for (unsigned i = 0; i < route_count; i++) {
		const struct peer *peer = peer_of(routes[i]);
		const struct keypair *keypair = peer ? peek(&peer->sending) : NULL;

		if (keypair) {
			__builtin_prefetch(keypair);
			__builtin_prefetch(&keypair->next_nonce);
		}
	}
}

/* A route is meaningless, but harmless, for a frame that will not be admitted. */
static void look_up_routes(struct rte_mbuf *const *frames, unsigned frame_count, route_t *routes)
{
	uint64_t last_ipv4 = UINT64_MAX;
	route_t last_route = 0;

	for (unsigned i = 0; i < frame_count; i++) {
		const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frames[i]);
		const uint8_t *ip = (const uint8_t *)(ethernet + 1);
		uint32_t ipv4;

		if (ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
			routes[i] = route_lookup(INSIDE, IPV6, ip_destination(ip, IPV6));
			continue;
		}
		memcpy(&ipv4, ip_destination(ip, IPV4), sizeof ipv4);
		if (ipv4 != last_ipv4)
			last_route = route_lookup(INSIDE, IPV4, ip_destination(ip, IPV4));
		last_ipv4 = ipv4;
		routes[i] = last_route;
	}
}

/*
 * Takes frames while they are sound, and for the classifier's own peer; returns how many. This is
 * classify_cleartext() without its calls, so that all it needs stays in registers.
 */
static __rte_always_inline unsigned encrypt_run(struct classifier *classifier,
						const struct trunk *trunk,
						struct rte_mbuf *const *frames,
						const route_t *routes, unsigned frame_count,
						enum family family)
{
	if (!classifier->peer)
		return 0;

	route_t route = ROUTE_TO_PEER | classifier->peer->id;
	struct keypair *keypair = classifier->keypair;
	struct packet *record = classifier->next;
	unsigned mtu = classifier->mtu, taken = 0, len;

	for (; taken < frame_count && routes[taken] == route; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;

		if (unlikely(!joins_run(trunk, frame, family, mtu, &len) ||
			     !ip_lower_ttl(ip, family)))
			break;
		*record++ = (struct packet){
			frame, ip, { keypair }, .len = len, .action = ACTION_ENCRYPT
		};
	}
	classifier->next = record;
	return taken;
}

/* Apart from its caller, whose many variables would push the run's out of the registers. */
static __rte_noinline unsigned wireguard_encrypt_run(struct classifier *classifier,
						     const struct trunk *trunk,
						     struct rte_mbuf *const *frames,
						     const route_t *routes, unsigned frame_count,
						     enum family family)
{
	return family == IPV4 ? encrypt_run(classifier, trunk, frames, routes, frame_count, IPV4) :
				encrypt_run(classifier, trunk, frames, routes, frame_count, IPV6);
}

void classify_inside_frames(struct classifier *classifier, const struct trunk *trunk,
			    struct rte_mbuf *const *frames, unsigned frame_count)
{
	route_t routes[BURST];

	look_up_routes(frames, frame_count, routes);
	prefetch_keys(routes, frame_count);
	for (unsigned i = 0; i < frame_count; i++) {
		struct ip_packet packet;
		unsigned next = i + 1;

		if (!admit_frame(classifier, trunk, frames[i], &packet))
			continue;
		if (packet.family == IPV4)
			classify_cleartext(classifier, packet, IPV4, routes[i]);
		else
			classify_cleartext(classifier, packet, IPV6, routes[i]);
		if (routes[i] < ROUTE_TO_TUNNEL || next == frame_count || routes[next] != routes[i])
			continue;
		i += (routes[i] & ROUTE_TO_PEER ? wireguard_encrypt_run : esp_encrypt_run)(
			classifier, trunk, frames + next, routes + next, frame_count - next,
			packet.family);
	}
}

static void classify_keepalive(struct classifier *classifier, struct rte_mbuf *buffer)
{
	struct peer *peer = peer_by_id(metadata_of(buffer)->peer_id);

	/* Without a key there is nothing to keep alive; behind held packets, those will do. */
	if (peer && choose_key(classifier, peer))
		add_to_encrypt(classifier, buffer, buffer_bytes(buffer), 0);
	else
		consume(&classifier->worker->counters, buffer);
}

static void classify_outer_packet(struct classifier *classifier, struct ip_packet packet)
{
	route_t route = route_between(OUTSIDE, packet.family, ip_source(packet.ip, packet.family),
				      ip_destination(packet.ip, packet.family));

	if (route_kind(route) == HOP_PORT)
		add_packet(classifier, packet.buffer, packet.ip, packet.len, ACTION_FORWARD)
			->route = route;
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
			add_packet(classifier, buffer, bytes, packet.len, ACTION_TRANSMIT)->port =
				metadata->interface;
		else
			discard_with_metadata(classifier, buffer, DROP_NOT_CONFIGURED);
		break;
	}
}

void classify_injected_packets(struct classifier *classifier)
{
	for (unsigned i = 0; i < classifier->batch->frame_count; i++)
		classify_injected(classifier, classifier->batch->frames[i]);
}

void retry_packets_awaiting_keys(struct classifier *classifier)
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
	classifier->peer = NULL; /* it may have packets in the hold again */
}
