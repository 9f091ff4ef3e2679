#include "packet/punt.h"

#include "interfaces/port.h"
#include "packet/buffers.h"
#include "packet/drops.h"

/* For each port and packet thread. They keep the control thread free for handshakes. */
static const struct rate DISCOVERY_RATE = { .per_second = 5000, .burst = 512 };
static const struct rate INSIDE_RATE = { .per_second = 100000, .burst = 1024 };
static const struct rate OUTSIDE_RATE = { .per_second = 5000, .burst = 256 };
static const struct rate ICMP_ERROR_RATE = { .per_second = 1000, .burst = 100 };

/*
 * A zone's ports together get as much as so many would, and leave part of the queue free. A little
 * of each port's is exempt from both, so that floods on other VLANs cannot starve its ARP.
 */
enum { PORTS_AT_FULL_RATE = 4, RESERVED_PLACES = PUNT_QUEUE_SIZE / 8 };
static const struct rate ASSURED_RATE = { .per_second = 10, .burst = 8 };

bool punt(struct worker *worker, enum punt kind, struct rte_mbuf *buffer)
{
	worker->has_punted = true;
	return rte_ring_enqueue(punt_queues.buffers[kind], buffer) == 0;
}

static enum zone zone_of(unsigned interface_id)
{
	const struct port *port = port_by_id(interface_id);

	return port && port->interface.zones == ONLY_OUTSIDE ? OUTSIDE : INSIDE;
}

static bool punt_limited(struct worker *worker, enum punt kind, struct rte_mbuf *buffer,
			 struct rate rate, instant_t now)
{
	struct punt_limits *limits = &worker->limits[kind];
	unsigned id = metadata_of(buffer)->interface, slot = is_port_id(id) ? id : PORT_IDS;
	struct rate of_zone = { PORTS_AT_FULL_RATE * rate.per_second,
				PORTS_AT_FULL_RATE * rate.burst };

	if (!bucket_take(&limits->of_port[slot].most, rate, now))
		return false;
	if (!bucket_take(&limits->of_port[slot].assured, ASSURED_RATE, now) &&
	    (rte_ring_free_count(punt_queues.buffers[kind]) <= RESERVED_PLACES ||
	     !bucket_take(&limits->of_zone[zone_of(id)], of_zone, now)))
		return false;
	return punt(worker, kind, buffer);
}

void punt_to_linux(struct worker *worker, struct rte_mbuf *buffer, enum punt kind,
		   unsigned interface_id, instant_t now)
{
	struct rate rate = zone_of(interface_id) == OUTSIDE ? OUTSIDE_RATE : INSIDE_RATE;

	metadata_of(buffer)->interface = interface_id;
	if (!punt_limited(worker, kind, buffer, kind == PUNT_DISCOVERY ? DISCOVERY_RATE : rate,
			  now))
		drop_on(&worker->counters, buffer, metadata_of(buffer)->interface,
			DROP_TWIN_RATE_LIMITED, now);
}

void reject(struct worker *worker, struct rte_mbuf *ip_packet, enum drop reason, instant_t now)
{
	count_drop_with_metadata(&worker->counters, ip_packet, reason, now);
	metadata_of(ip_packet)->reason = reason;
	if (!punt_limited(worker, reason == DROP_TOO_BIG ? PUNT_TOO_BIG : PUNT_REJECTED, ip_packet,
			  ICMP_ERROR_RATE, now))
		rte_pktmbuf_free(ip_packet);
}

bool solicit(struct worker *worker, unsigned port, const struct address *neighbour)
{
	struct solicitation request = { .neighbour = *neighbour, .port = port };

	worker->has_punted = true;
	return rte_ring_enqueue_elem(punt_queues.solicitations, &request, sizeof request) == 0;
}

void queue_peer(struct worker *worker, uint32_t id)
{
	worker->has_punted = true;
	rte_ring_enqueue_elem(punt_queues.peer_ids, &id, sizeof id);
}
