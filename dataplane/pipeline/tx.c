/*
 * The last stage, which meets batches in their original order. It commits the replay window, and
 * only then lets a packet have any effect: on the peer, on Linux, or on a port.
 */
#include <rte_jhash.h>

#include "pipeline/capture.h"
#include "pipeline/commit.h"
#include "pipeline/drops.h"
#include "pipeline/egress.h"
#include "pipeline/stages.h"

/* Linux tries three times, a second apart. */
static const instant_t NEIGHBOUR_WAIT = 3500, SOLICIT_INTERVAL = 250;

/* The stage's state for one batch: the frames gathered for each port. */
struct transmitter {
	struct worker *worker;
	instant_t now;
	uint64_t in_driver; /* TSC cycles */
	bool has_passed_back;
	uint32_t ports_used; /* a bit for each of `bursts` that has been started */
	struct burst {
		unsigned count;
		uint64_t bytes;
		uint64_t for_nic; /* a bit for each frame that the card is to seal */
		struct rte_mbuf *frames[BURST];
	} bursts[MAX_PORTS];
};

static_assert(BURST <= 64, "a burst's frames have a bit each");

/* Any other buffer may still have the flags of an earlier use, which the card would obey. */
static __rte_noinline void clear_other_flags(struct burst *burst)
{
	for (unsigned i = 0; i < burst->count; i++)
		if (!(burst->for_nic >> i & 1))
			burst->frames[i]->ol_flags = 0;
}

/* A port that cannot take a frame loses it. Waiting would stop all the others. */
static void flush(struct transmitter *transmitter, unsigned port)
{
	struct counters *counters = &transmitter->worker->counters;
	struct burst *burst = &transmitter->bursts[port];
	struct capture *capture = acquire(&ports[port].capture);
	unsigned instance = transmitter->worker->instance->index, sent;
	uint64_t start = rte_rdtsc();

	if (unlikely(ports[port].device->ipsec))
		clear_other_flags(burst);
	if (unlikely(capture))
		sent = capture_transmit(capture, &ports[port], instance, burst->frames,
					burst->count);
	else
		sent = port_transmit(&ports[port], instance, burst->frames, burst->count);
	transmitter->in_driver += rte_rdtsc() - start;
	for (unsigned i = sent; i < burst->count; i++) {
		burst->bytes -= burst->frames[i]->pkt_len;
		drop_on(counters, burst->frames[i], port, DROP_PORT_BLOCKED, transmitter->now);
	}
	count_traffic(&counters->interfaces[port].sent, sent, burst->bytes);
	transmitter->ports_used &= ~(1U << port);
}

static __rte_always_inline void transmit(struct transmitter *transmitter, unsigned port,
					 struct rte_mbuf *frame, unsigned len, bool is_for_nic)
{
	struct burst *burst = &transmitter->bursts[port];

	if (!(transmitter->ports_used & 1U << port)) {
		transmitter->ports_used |= 1U << port;
		burst->count = 0;
		burst->bytes = 0;
		burst->for_nic = 0;
	}
	if (is_for_nic)
		burst->for_nic |= 1ULL << burst->count;
	burst->bytes += len;
	burst->frames[burst->count++] = frame;
	if (burst->count == BURST)
		flush(transmitter, port);
}

static void solicit_now_and_then(struct transmitter *transmitter, const struct metadata *metadata,
				 uint32_t target)
{
	struct solicited *last =
		&transmitter->worker->instance->tx.solicited[target % SOLICITED_SLOTS];

	if ((last->target != target || transmitter->now >= last->at + SOLICIT_INTERVAL) &&
	    solicit(transmitter->worker, metadata->port, &metadata->neighbour))
		*last = (struct solicited){ target, transmitter->now };
}

static uint32_t hold_target_of(const struct metadata *metadata)
{
	uint32_t words[4]; /* the hash reads whole words, and an address is not aligned */

	memcpy(words, metadata->neighbour.bytes, sizeof words);
	return rte_jhash_32b(words, RTE_DIM(words), metadata->port) % HOLD_TARGETS;
}

static void send_or_hold(struct transmitter *transmitter, struct rte_mbuf *buffer)
{
	struct worker *worker = transmitter->worker;
	struct hold *hold = &worker->instance->tx.awaiting_neighbour;
	struct metadata *metadata = metadata_of(buffer);
	uint32_t target = hold_target_of(metadata);
	uint8_t *ip = buffer_bytes(buffer);
	struct egress egress;

	if (!hold_has(hold, target) &&
	    egress_resolve(worker, metadata->port, &metadata->neighbour, &egress)) {
		transmit(transmitter, metadata->port, buffer,
			 egress_frame(&egress, buffer, ip, ip_family(ip), buffer->data_len), false);
		return;
	}
	if (!metadata->deadline) {
		metadata->deadline = transmitter->now + NEIGHBOUR_WAIT;
		solicit_now_and_then(transmitter, metadata, target);
	}
	hold_add(hold, &worker->counters, (struct held){ buffer, target }, transmitter->now);
}

static void send_slowly(struct transmitter *transmitter, struct rte_mbuf *buffer)
{
	struct rte_mbuf *pieces[MAX_FRAGMENTS] = { buffer };
	unsigned mtu = metadata_of(buffer)->mtu, piece_count = 1;

	if (buffer->data_len > mtu)
		piece_count = fragment(&transmitter->worker->counters, buffer, mtu, pieces,
				       MAX_FRAGMENTS);
	for (unsigned i = 0; i < piece_count; i++)
		send_or_hold(transmitter, pieces[i]);
}

static void retry_packets_awaiting_neighbours(struct transmitter *transmitter, bool has_chores)
{
	struct worker *worker = transmitter->worker;
	struct instance *instance = worker->instance;
	uint64_t arrivals = acquire(&neighbour_arrivals);
	struct held all[HOLD_ROOM];

	if (!has_chores && arrivals % 2 == 0 && arrivals == instance->tx.neighbour_arrivals)
		return;
	instance->tx.neighbour_arrivals = arrivals;

	unsigned held_count = hold_take_all(&instance->tx.awaiting_neighbour, all);

	for (unsigned i = 0; i < held_count; i++) {
		struct rte_mbuf *buffer = all[i].buffer;
		const struct metadata *metadata = metadata_of(buffer);

		if (transmitter->now < metadata->deadline) {
			/* Linux may have forgotten the neighbour since it was last asked. */
			if (has_chores)
				solicit_now_and_then(transmitter, metadata, all[i].target);
			send_or_hold(transmitter, buffer);
		} else if (ports[metadata->port].interface.zone == INSIDE) {
			reject(worker, buffer, DROP_NEIGHBOUR_TIMEOUT, transmitter->now);
		} else {
			drop_with_metadata(&worker->counters, buffer, DROP_NEIGHBOUR_TIMEOUT,
					   transmitter->now);
		}
	}
}

static __rte_noinline void dispose(struct transmitter *transmitter, const struct packet *packet)
{
	struct worker *worker = transmitter->worker;

	switch (packet->action) {
	case ACTION_TRANSMIT_BY_NIC:
		transmit(transmitter, packet->port, packet->buffer, packet->len, true);
		break;
	case ACTION_SEND_SLOWLY:
		send_slowly(transmitter, packet->buffer);
		break;
	case ACTION_PUNT:
		punt_to_linux(worker, packet->buffer, PUNT_FOR_LINUX, packet->interface,
			      transmitter->now);
		break;
	case ACTION_SECOND_PASS: /* waiting for room here could wait for this very stage */
		if (rte_ring_sp_enqueue(worker->instance->second_pass, packet->buffer) != 0)
			drop_with_metadata(&worker->counters, packet->buffer, DROP_SECOND_PASS_FULL,
					   transmitter->now);
		transmitter->has_passed_back = true;
		break;
	case ACTION_CONSUME:
		consume(&worker->counters, packet->buffer);
		break;
	case ACTION_REJECT:
		reject(worker, packet->buffer, packet->reason, transmitter->now);
		break;
	default:
		drop_record(&worker->counters, packet, transmitter->now);
	}
}

void tx_stage(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;
	struct instance *instance = worker->instance;
	struct transmitter transmitter;

	transmitter.worker = worker;
	transmitter.now = batch->now;
	transmitter.in_driver = 0;
	transmitter.has_passed_back = false;
	transmitter.ports_used = 0;
	commit_batch(worker, batch);
	capture_tunnels(batch, DIRECTION_RECEIVED);
	if (unlikely(peek(&instance->tx.awaiting_neighbour.count)))
		retry_packets_awaiting_neighbours(&transmitter, batch->has_chores);
	for (const struct packet *packet = batch->packets; packet < end; packet++) {
		if (likely(packet->action == ACTION_TRANSMIT))
			transmit(&transmitter, packet->port, packet->buffer, packet->len, false);
		else
			dispose(&transmitter, packet);
	}
	while (transmitter.ports_used)
		flush(&transmitter, __builtin_ctz(transmitter.ports_used));
	if (batch->packet_count) /* only then is the stage charged */
		count(&worker->meters.stages[STAGE_TX].driver, transmitter.in_driver);
	if (unlikely(transmitter.has_passed_back))
		doorbell_ring(instance->rx_bell);
	publish(&instance->tx.batches, peek(&instance->tx.batches) + 1);
}
