#include "pipeline/drops.h"

#include "interfaces/port.h"
#include "pipeline/buffers.h"
#include "policy/outside.h"
#include "routing/routes.h"

static const instant_t REFUSED_SOURCE_INTERVAL = 100;

/* Returns whether to keep a sample. */
static __rte_always_inline bool count_drop(struct counters *counters, enum drop reason,
					   instant_t now)
{
	count(&counters->drops[reason], 1);
	return sample_is_due(&counters->samples, reason, now);
}

static void name_peer(struct drop_sample *sample, const struct peer *peer)
{
	if (!peer)
		return;
	sample->tunnel = peer->tunnel->interface.id;
	memcpy(sample->public_key, peer->noise.public_key, KEY_LEN);
	sample->has_peer = true;
}

static void name_owner(struct drop_sample *sample, unsigned tunnel_id,
		       const struct address *address)
{
	const struct tunnel *tunnel = tunnel_by_id(tunnel_id);

	sample->tunnel = tunnel_id;
	if (tunnel)
		name_peer(sample, peer_by_id(prefix_lookup(&tunnel->allowed_ips, address->family,
							   address->bytes)));
}

/* For cleartext: the peer or tunnel that it was bound for or, failing that, came from. */
static void name_far_end(struct drop_sample *sample)
{
	if (!sample->has_protocol)
		return;

	const struct address *to = &sample->destination;
	route_t route = route_lookup(INSIDE, to->family, to->bytes);

	if (route & ROUTE_TO_PEER)
		name_peer(sample, peer_by_id(route & ~ROUTE_TO_PEER));
	else if (route & ROUTE_TO_TUNNEL)
		sample->tunnel = route & ROUTE_ID;
	else if (route_kind(route) == HOP_TUNNEL)
		name_owner(sample, next_hops[route].interface, to);
	else if (!is_port_id(sample->interface) && sample->interface != NO_INTERFACE)
		name_owner(sample, sample->interface, &sample->source);
}

/* For a packet on the outside. Nothing vouches for the session or SA that its `message` names. */
static void name_session(struct drop_sample *sample, const uint8_t *message)
{
	const struct address *to = &sample->destination;

	if (!message)
		return;

	bool is_inbound = is_own_address(OUTSIDE, to->family, to->bytes);
	uint16_t own_port = is_inbound ? sample->destination_port : sample->source_port;
	const struct tunnel *tunnel = tunnel_by_port(htobe16(own_port));

	if (sample->has_ports && tunnel &&
	    (is_inbound || is_own_address(OUTSIDE, to->family, sample->source.bytes))) {
		const struct transport_header *header = (const void *)message;
		const struct keypair *keypair = is_inbound && header->type == MESSAGE_TRANSPORT ?
							keypair_by_index(header->receiver) :
							NULL;

		sample->tunnel = tunnel->interface.id;
		if (keypair && keypair->peer->tunnel == tunnel)
			name_peer(sample, keypair->peer);
	} else if (is_inbound && (!sample->has_ports || own_port == IKE_BEHIND_NAT)) {
		const struct sa *sa = sa_by_spi(((const struct esp_header *)message)->spi);

		if (sa)
			sample->tunnel = sa->tunnel->interface.id;
	}
}

/* On one arm, only the gateway's own address tells a tunnel's outer packet from cleartext. */
static bool is_outer(const struct port *port, const struct address *end)
{
	return port && in_zone(&port->interface, OUTSIDE) &&
	       (!in_zone(&port->interface, INSIDE) ||
		is_own_address(OUTSIDE, end->family, end->bytes));
}

static void read_bytes_on(struct drop_sample *sample, const uint8_t *bytes, unsigned len)
{
	const struct port *port = port_by_id(sample->interface);
	bool is_frame = is_port_id(sample->interface) || sample->interface == NO_INTERFACE;
	const uint8_t *message =
		(is_frame ? sample_read_frame : sample_read_ip)(sample, bytes, len);

	if (is_outer(port, &sample->destination) || is_outer(port, &sample->source))
		name_session(sample, message);
	else
		name_far_end(sample);
}

static __rte_noinline __rte_cold void sample_bytes(struct counters *counters, const uint8_t *bytes,
						   unsigned len, unsigned interface_id,
						   enum drop reason, instant_t now)
{
	struct drop_sample sample = sample_on(interface_id, now);

	read_bytes_on(&sample, bytes, len);
	samples_add(&counters->samples, reason, &sample);
}

void count_drop_on(struct counters *counters, const uint8_t *bytes, unsigned len,
		   unsigned interface_id, enum drop reason, instant_t now)
{
	if (count_drop(counters, reason, now))
		sample_bytes(counters, bytes, len, interface_id, reason, now);
}

void drop_on(struct counters *counters, struct rte_mbuf *buffer, unsigned interface_id,
	     enum drop reason, instant_t now)
{
	if (count_drop(counters, reason, now))
		sample_bytes(counters, buffer_bytes(buffer), buffer->data_len, interface_id, reason,
			     now);
	rte_pktmbuf_free(buffer);
}

void drop_on_device(struct counters *counters, struct rte_mbuf *frame, unsigned device_index,
		    enum drop reason, instant_t now)
{
	if (count_drop(counters, reason, now)) {
		struct drop_sample sample = sample_on(NO_INTERFACE, now);

		sample.device = device_index;
		sample.has_device = true;
		sample_read_frame(&sample, buffer_bytes(frame), frame->data_len);
		samples_add(&counters->samples, reason, &sample);
	}
	rte_pktmbuf_free(frame);
}

void drop_frames(struct counters *counters, struct rte_mbuf **frames, unsigned frame_count,
		 enum drop reason)
{
	if (!frame_count)
		return;
	count_drop_on(counters, buffer_bytes(frames[0]), frames[0]->data_len, frames[0]->port,
		      reason, clock_now());
	count(&counters->drops[reason], frame_count - 1);
	rte_pktmbuf_free_bulk(frames, frame_count);
}

bool is_leaving_outside(struct rte_mbuf *buffer)
{
	const struct metadata *metadata = metadata_of(buffer);
	const uint8_t *ip = buffer_bytes(buffer);

	if (is_unspecified(metadata->neighbour.family, metadata->neighbour.bytes))
		return false;

	struct address source = address_from(ip_family(ip), ip_source(ip, ip_family(ip)));

	return is_outer(port_by_id(metadata->port), &source);
}

/* The metadata of the gateway's own ICMP error names no interface, which reads as the first port.
 */
static bool is_own_error(const struct drop_sample *sample)
{
	const struct port *first = port_by_id(0);

	return sample->interface == 0 &&
	       (!first || !in_zone(&first->interface, INSIDE) ||
		is_own_address(INSIDE, sample->source.family, sample->source.bytes));
}

static __rte_noinline __rte_cold void sample_with_metadata(struct counters *counters,
							   struct rte_mbuf *buffer,
							   enum drop reason, instant_t now)
{
	const struct metadata *metadata = metadata_of(buffer);
	const uint8_t *bytes = buffer_bytes(buffer);
	struct drop_sample sample = sample_on(metadata->interface, now);

	if (is_leaving_outside(buffer) || metadata->injection == INJECT_SEND_OUTER) {
		sample.interface = is_leaving_outside(buffer) ? metadata->port : NO_INTERFACE;
		name_session(&sample, sample_read_ip(&sample, bytes, buffer->data_len));
	} else if (metadata->injection == INJECT_SEND_FRAME) {
		read_bytes_on(&sample, bytes, buffer->data_len);
	} else if (metadata->injection == INJECT_KEEPALIVE) {
		sample.interface = NO_INTERFACE;
		name_peer(&sample, peer_by_id(metadata->peer_id));
	} else if (metadata->injection == INJECT_INTO_TUNNEL) {
		sample_read_ip(&sample, bytes, buffer->data_len);
		name_owner(&sample, metadata->interface, &sample.destination);
	} else {
		sample_read_ip(&sample, bytes, buffer->data_len);
		if (is_own_error(&sample))
			sample.interface = NO_INTERFACE;
		name_far_end(&sample);
	}
	samples_add(&counters->samples, reason, &sample);
}

void count_drop_with_metadata(struct counters *counters, struct rte_mbuf *buffer, enum drop reason,
			      instant_t now)
{
	if (count_drop(counters, reason, now))
		sample_with_metadata(counters, buffer, reason, now);
}

void drop_with_metadata(struct counters *counters, struct rte_mbuf *buffer, enum drop reason,
			instant_t now)
{
	count_drop_with_metadata(counters, buffer, reason, now);
	rte_pktmbuf_free(buffer);
}

void drop_handshake(struct counters *counters, struct rte_mbuf *ip_packet, const struct peer *peer,
		    enum drop reason, instant_t now)
{
	if (count_drop(counters, reason, now)) {
		struct drop_sample sample = sample_on(metadata_of(ip_packet)->interface, now);

		sample.tunnel = sample.interface;
		sample_read_ip(&sample, buffer_bytes(ip_packet), ip_packet->data_len);
		name_peer(&sample, peer);
		samples_add(&counters->samples, reason, &sample);
	}
	rte_pktmbuf_free(ip_packet);
}

static void name_endpoint(struct drop_sample *sample, const struct endpoint *endpoint)
{
	sample->destination = address_from(endpoint->family, endpoint->remote);
	sample->destination_port = be16toh(endpoint->port);
	sample->protocol = endpoint->port ? IPPROTO_UDP : IPPROTO_ESP;
	sample->has_destination = sample->has_protocol = true;
	sample->has_ports = endpoint->port;
}

void count_unsent(struct counters *counters, const struct tunnel *tunnel, const struct endpoint *to,
		  enum drop reason)
{
	struct drop_sample sample = sample_on(NO_INTERFACE, clock_now());

	if (!count_drop(counters, reason, sample.at))
		return;
	if (tunnel)
		sample.tunnel = tunnel->interface.id;
	if (to)
		name_endpoint(&sample, to);
	samples_add(&counters->samples, reason, &sample);
}

/* Only then is the decrypted text authentic, an IP packet, and the cause of the drop. */
static bool blames_inner_packet(const struct packet *packet)
{
	return packet->outcome != OUTCOME_NONE && packet->reason != DROP_REPLAYED &&
	       packet->reason != DROP_TOO_OLD && packet->reason != DROP_BAD_INNER_PACKET &&
	       packet->reason != DROP_BAD_PADDING;
}

static void read_received(struct drop_sample *sample, const struct packet *packet, bool is_esp)
{
	const uint8_t *outer = is_esp ? esp_outer_ip(packet) : outer_ip(packet);

	sample->interface = sample->tunnel = packet->interface;
	if (!is_esp)
		name_peer(sample, packet->keypair->peer);
	if (blames_inner_packet(packet))
		sample_read_ip(sample, packet->bytes, packet->len);
	else
		sample_read_ip(sample, outer, packet->outer_header_len + sizeof(struct udp_header));
}

static __rte_noinline __rte_cold void sample_record(struct counters *counters,
						    const struct packet *packet, instant_t now)
{
	struct drop_sample sample = sample_on(NO_INTERFACE, now);

	if (packet->outer_header_len) {
		/* Without its tunnel, nothing tells a keypair from an SA. */
		const struct interface *tunnel = interface_by_id(packet->interface);

		if (tunnel)
			read_received(&sample, packet, tunnel->kind == KIND_ESP);
	} else if (packet->outcome == OUTCOME_ENCRYPTED) {
		struct endpoint endpoint = peer_endpoint(packet->keypair->peer);

		name_peer(&sample, packet->keypair->peer);
		name_endpoint(&sample, &endpoint);
	} else { /* ESP to send; its bytes may be cleartext, ciphertext or some of each */
		sample.tunnel = packet->sa->tunnel->interface.id;
		name_endpoint(&sample, &acquire(&packet->sa->path)->endpoint);
	}
	samples_add(&counters->samples, packet->reason, &sample);
}

/* A reason's few samples may all be other peers', so each peer keeps its own. */
static __rte_noinline __rte_cold void note_refused_source(const struct packet *packet,
							  instant_t now)
{
	struct peer *peer = packet->keypair->peer;
	enum family family = ip_family(packet->bytes);
	struct address source = address_from(family, ip_source(packet->bytes, family));

	seqlock_write(peer->refused_source, &source, sizeof source);
	publish(&peer->source_refused_at, now);
}

void drop_record(struct counters *counters, const struct packet *packet, instant_t now)
{
	if (packet->reason == DROP_SOURCE_NOT_ALLOWED && packet->outcome == OUTCOME_DECRYPTED &&
	    now >= peek(&packet->keypair->peer->source_refused_at) + REFUSED_SOURCE_INTERVAL)
		note_refused_source(packet, now);
	if (count_drop(counters, packet->reason, now))
		sample_record(counters, packet, now);
	rte_pktmbuf_free(packet->buffer);
}
