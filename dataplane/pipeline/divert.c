#include "pipeline/divert.h"

#include "pipeline/buffers.h"
#include "pipeline/drops.h"
#include "wireguard/solicited.h"

/* For each port and packet thread. They keep the control thread free for handshakes. */
static const struct rate DISCOVERY_RATE = { .per_second = 5000, .burst = 512 };
static const struct rate INSIDE_RATE = { .per_second = 100000, .burst = 1024 };
static const struct rate OUTSIDE_RATE = { .per_second = 5000, .burst = 256 };
static const struct rate ICMP_ERROR_RATE = { .per_second = 1000, .burst = 100 };

static bool post(struct worker *worker, enum mail kind, struct rte_mbuf *buffer)
{
	worker->has_mailed = true;
	return rte_ring_enqueue(mailbox.buffers[kind], buffer) == 0;
}

static bool post_limited(struct worker *worker, enum mail kind, struct rte_mbuf *buffer,
			 struct rate rate, instant_t now)
{
	unsigned slot = RTE_MIN(note_of(buffer)->interface, MAX_PORTS);

	return bucket_take(&worker->limits[kind][slot], rate, now) && post(worker, kind, buffer);
}

void divert_to_twin(struct worker *worker, struct rte_mbuf *buffer, enum mail kind,
		    unsigned interface_id, instant_t now)
{
	bool is_outside =
		interface_id < MAX_PORTS && interface_by_id(interface_id)->zone == OUTSIDE;
	struct rate rate = is_outside ? OUTSIDE_RATE : INSIDE_RATE;

	note_of(buffer)->interface = interface_id;
	if (!post_limited(worker, kind, buffer, kind == MAIL_DISCOVERY ? DISCOVERY_RATE : rate,
			  now))
		drop_on(&worker->counters, buffer, note_of(buffer)->interface,
			DROP_TWIN_RATE_LIMITED, now);
}

void divert_handshake(struct worker *worker, struct rte_mbuf *ip_packet,
		      const struct tunnel *tunnel, const void *message)
{
	note_of(ip_packet)->interface = tunnel->interface.id;
	if (solicited_claim(message) && post(worker, MAIL_RESPONSE, ip_packet))
		return;
	if (!post(worker, MAIL_HANDSHAKE, ip_packet))
		drop_handshake(&worker->counters, ip_packet, NULL, DROP_HANDSHAKE_QUEUE_FULL,
			       clock_now());
}

void reject(struct worker *worker, struct rte_mbuf *ip_packet, enum drop reason, instant_t now)
{
	count_noted_drop(&worker->counters, ip_packet, reason, now);
	note_of(ip_packet)->reason = reason;
	if (!post_limited(worker, reason == DROP_TOO_BIG ? MAIL_TOO_BIG : MAIL_REJECTED, ip_packet,
			  ICMP_ERROR_RATE, now))
		rte_pktmbuf_free(ip_packet);
}

bool solicit(struct worker *worker, unsigned port, const struct address *neighbour)
{
	struct solicitation request = { .neighbour = *neighbour, .port = port };

	worker->has_mailed = true;
	return rte_ring_enqueue_elem(mailbox.solicitations, &request, sizeof request) == 0;
}

void queue_peer(struct worker *worker, const struct peer *peer)
{
	uint32_t id = peer->id;

	worker->has_mailed = true;
	rte_ring_enqueue_elem(mailbox.peer_ids, &id, sizeof id);
}
