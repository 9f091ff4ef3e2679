#include "packet/drops.h"

#include "interfaces/port.h"
#include "packet/buffers.h"
#include "routing/routes.h"

const struct namer *_Atomic namers[INTERFACE_KINDS];

static void name_by_clue(struct drop_sample *sample, struct clue clue)
{
	for (unsigned kind = 0; kind < INTERFACE_KINDS; kind++) {
		const struct namer *namer = acquire(&namers[kind]);

		if (namer && namer->name(sample, clue))
			return;
	}
}

static void name_owner(struct drop_sample *sample, unsigned tunnel_id,
		       const struct address *address)
{
	sample->tunnel = tunnel_id;
	name_by_clue(sample, (struct clue){ .behind = address });
}

/* For cleartext: the peer or tunnel that it was bound for or, failing that, came from. */
static void name_far_end(struct drop_sample *sample)
{
	if (!sample->has_protocol)
		return;

	const struct address *to = &sample->destination;
	route_t route = route_lookup(INSIDE, to->family, to->bytes);

	if (route & ROUTE_TO_PEER)
		name_by_clue(sample, (struct clue){ .claim = route });
	else if (route & ROUTE_TO_TUNNEL)
		sample->tunnel = route & ROUTE_ID;
	else if (route_kind(route) == HOP_TUNNEL)
		name_owner(sample, next_hops[route].interface, to);
	else if (!is_port_id(sample->interface) && sample->interface != NO_INTERFACE)
		name_owner(sample, sample->interface, &sample->source);
}

static void name_session(struct drop_sample *sample, const uint8_t *message)
{
	const struct address *to = &sample->destination;

	if (!message)
		return;

	bool is_inbound = is_own_address(OUTSIDE, to->family, to->bytes);

	if (is_inbound || is_own_address(OUTSIDE, to->family, sample->source.bytes))
		name_by_clue(sample, (struct clue){ .message = message, .is_inbound = is_inbound });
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
		name_by_clue(&sample, (struct clue){ .claim = metadata->claim });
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

void name_endpoint(struct drop_sample *sample, const struct endpoint *endpoint)
{
	sample->destination = address_from(endpoint->family, endpoint->remote);
	sample->destination_port = be16toh(endpoint->port);
	sample->protocol = endpoint->port ? IPPROTO_UDP : IPPROTO_ESP;
	sample->has_destination = sample->has_protocol = true;
	sample->has_ports = endpoint->port;
}

void count_unsent(struct counters *counters, unsigned tunnel_id, const struct endpoint *to,
		  enum drop reason)
{
	struct drop_sample sample = sample_on(NO_INTERFACE, clock_now());

	if (!count_drop(counters, reason, sample.at))
		return;
	sample.tunnel = tunnel_id;
	if (to)
		name_endpoint(&sample, to);
	samples_add(&counters->samples, reason, &sample);
}
