/*
 * The last stage, which meets batches in their original order. It commits the replay window, and
 * only then lets a packet have any effect: on the peer, on Linux, or on a port.
 *
 *   commit_batch    replay windows, and what each run of packets means for its key
 *   transmit_run    gathers a burst for each device; flush tags it and sends it
 *   dispose         whatever is no finished frame
 */
#include <rte_jhash.h>

#include "base/lock.h"
#include "packet/drops.h"
#include "packet/egress.h"
#include "pipeline/capture.h"
#include "pipeline/drop_record.h"
#include "pipeline/protocols.h"
#include "pipeline/stages.h"
#include "pipeline/vlan.h"

/* Linux tries three times, a second apart. */
static const instant_t NEIGHBOUR_WAIT = 3500, SOLICIT_INTERVAL = 250;

enum { RUNS_AHEAD = 8 };

/* The stage's state for one batch: the frames gathered for each device. */
struct transmitter {
	struct worker *worker;
	instant_t now;
	uint64_t in_driver; /* TSC cycles */
	bool has_passed_back;
	uint32_t trunks_used; /* a bit for each of `bursts` that has been started */
	struct burst {
		unsigned count, run_count;
		uint64_t for_nic; /* a bit for each frame that the NIC is to encrypt */
		struct rte_mbuf *frames[BURST];
		/* Frames in a row for one port. They end where the next run starts. */
		struct port_run {
			uint32_t bytes;
			uint16_t port;
			uint8_t end;
			bool is_captured;
		} runs[BURST];
	} bursts[MAX_DEVICES];
};

static_assert(BURST <= 64, "a burst's frames have a bit each");

static __rte_always_inline void add_to_run(struct run *run, const struct packet *packet)
{
	run->packets++;
	run->bytes += packet->message_len;
	run->latest = packet;
}

static __rte_always_inline void count_run(struct worker *worker, struct traffic *of_far_end,
					  struct traffic *of_tunnel, struct run run)
{
	bool is_shared = worker->instance->has_siblings;

	count_shared(&of_far_end->packets, run.packets, is_shared);
	count_shared(&of_far_end->bytes, run.bytes, is_shared);
	count_traffic(of_tunnel, run.packets, run.bytes);
}

static __rte_always_inline bool continues_run(const struct packet *packet, const struct packet *end,
					      const void *key, enum outcome outcome)
{
	return packet < end && packet->key == key && packet->outcome == outcome;
}

/* These two take the run that starts at `packet`, and return the packet after it. */
static __rte_always_inline struct packet *commit_encrypted(protocol_t protocol,
							   struct worker *worker,
							   struct packet *packet,
							   const struct packet *end, instant_t now)
{
	void *key = packet->key;
	struct run run = { 0 }, lost = { 0 };

	do {
		add_to_run(&run, packet);
		if (unlikely(packet->action == ACTION_DROP))
			add_to_run(&lost, packet);
	} while (continues_run(++packet, end, key, OUTCOME_ENCRYPTED));

	struct traffic *of_far_end = OF(protocol, note_sent(key, run, now));

	run.packets -= lost.packets;
	run.bytes -= lost.bytes;
	count_run(worker, of_far_end,
		  &worker->counters.interfaces[OF(protocol, tunnel_of(key))->id].sent, run);
	return packet;
}

static __rte_always_inline struct packet *commit_decrypted(protocol_t protocol,
							   struct worker *worker,
							   struct packet *packet,
							   const struct packet *end, instant_t now)
{
	void *key = packet->key;
	struct replay_window *window = OF(protocol, window_of(key));
	bool is_shared = worker->instance->has_siblings;
	struct run run = { 0 };

	if (is_shared)
		lock_politely(&window->lock);
	do {
		enum drop reason = replay_commit(window, packet->counter);

		if (unlikely(reason))
			decide(packet, ACTION_DROP, reason);
		else
			add_to_run(&run, packet);
	} while (continues_run(++packet, end, key, OUTCOME_DECRYPTED));
	run.highest = window->highest;
	if (is_shared)
		rte_spinlock_unlock(&window->lock);
	if (likely(run.latest))
		count_run(worker, OF(protocol, note_received(worker, key, run, now)),
			  &worker->counters.interfaces[run.latest->interface].received, run);
	return packet;
}

static __rte_always_inline void prefetch_to_commit(protocol_t protocol, const struct packet *packet)
{
	const struct replay_window *window = OF(protocol, window_of(packet->key));

	OF(protocol, prefetch_notes(packet->key));
	if (packet->outcome == OUTCOME_DECRYPTED) {
		__builtin_prefetch(window, 1);
		__builtin_prefetch(&window->seen[packet->counter / 64 % REPLAY_WORDS], 1);
	}
}

/* Turns the batch's replays into drops, and credits the other packets to their far ends. */
static __rte_noinline void commit_batch(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;

	for (struct packet *packet = batch->packets; packet < end;) {
		/* With many far ends, each run is one packet, whose state is not in the cache. */
		if (packet + RUNS_AHEAD < end && packet[RUNS_AHEAD].outcome != OUTCOME_NONE)
			SPECIALISED(prefetch_to_commit, packet[RUNS_AHEAD].protocol,
				    packet + RUNS_AHEAD);
		if (packet->outcome == OUTCOME_ENCRYPTED)
			packet = SPECIALISED(commit_encrypted, packet->protocol, worker, packet,
					     end, batch->now);
		else if (packet->outcome == OUTCOME_DECRYPTED)
			packet = SPECIALISED(commit_decrypted, packet->protocol, worker, packet,
					     end, batch->now);
		else
			packet++;
	}
}

/* Any other buffer may still have the flags of an earlier use, which the NIC would obey. */
static __rte_noinline void clear_other_flags(struct burst *burst)
{
	for (unsigned i = 0; i < burst->count; i++)
		if (!(burst->for_nic >> i & 1))
			burst->frames[i]->ol_flags = 0;
}

/* Returns how many bytes the tags have added. */
static unsigned capture_and_tag(struct burst *burst, struct capture_record **records)
{
	unsigned first = 0, added = 0;

	for (struct port_run *run = burst->runs; run < burst->runs + burst->run_count; run++) {
		struct capture *capture = acquire(&ports[run->port].capture);
		unsigned vlan = ports[run->port].vlan, end = run->end;

		run->is_captured = capture;
		if (unlikely(capture))
			capture_sent(capture, run->port, burst->frames + first, end - first,
				     records + first);
		if (vlan != UNTAGGED) {
			for (unsigned i = first; i < end; i++)
				vlan_insert(burst->frames[i], vlan);
			added += (end - first) * RTE_VLAN_HLEN;
		}
		first = end;
	}
	return added;
}

/* Drops the burst's frames from `sent` on, and cuts their runs short. Returns their tags' bytes. */
static __rte_noinline unsigned drop_unsent(struct transmitter *transmitter, struct burst *burst,
					   struct capture_record **records, unsigned sent)
{
	unsigned next = sent, tag_bytes = 0;

	for (struct port_run *run = burst->runs; run < burst->runs + burst->run_count; run++) {
		for (; next < run->end; next++) {
			struct rte_mbuf *frame = burst->frames[next];

			if (ports[run->port].vlan != UNTAGGED) {
				vlan_strip(frame);
				tag_bytes += RTE_VLAN_HLEN;
			}
			if (run->is_captured && records[next])
				records[next]->direction = DIRECTION_NONE;
			run->bytes -= frame->pkt_len;
			drop_on(&transmitter->worker->counters, frame, run->port, DROP_PORT_BLOCKED,
				transmitter->now);
		}
		run->end = RTE_MIN((unsigned)run->end, sent);
	}
	return tag_bytes;
}

/* A device that cannot take a frame loses it. Waiting would stop all the others. */
static void flush(struct transmitter *transmitter, unsigned index)
{
	struct counters *counters = &transmitter->worker->counters;
	struct burst *burst = &transmitter->bursts[index];
	struct trunk *trunk = &trunks[index];
	struct capture_record *records[BURST];

	if (unlikely(trunk->device->ipsec))
		clear_other_flags(burst);

	uint64_t bytes = capture_and_tag(burst, records), start = rte_rdtsc();
	unsigned sent = trunk_transmit(trunk, transmitter->worker->instance->index, burst->frames,
				       burst->count);

	transmitter->in_driver += rte_rdtsc() - start;
	if (unlikely(sent < burst->count))
		bytes -= drop_unsent(transmitter, burst, records, sent);
	for (unsigned i = 0, first = 0; i < burst->run_count; first = burst->runs[i++].end) {
		const struct port_run *run = &burst->runs[i];

		count_traffic(&counters->interfaces[run->port].sent, run->end - first, run->bytes);
		bytes += run->bytes;
	}
	count_traffic(&counters->devices[index].sent, sent, bytes);
	transmitter->trunks_used &= ~(1U << index);
}

static __rte_always_inline struct rte_mbuf *frame_of(const struct packet *packet)
{
	struct rte_mbuf *frame = packet->buffer;

	buffer_select(frame, packet->bytes - RTE_ETHER_HDR_LEN, packet->len);
	return frame;
}

/* Takes records while they are like the first, and its device's burst has room. Returns the next.
 */
static __rte_always_inline const struct packet *
transmit_run(struct transmitter *transmitter, const struct packet *packet, const struct packet *end)
{
	const unsigned port_id = packet->port, action = packet->action;
	const struct port *port = port_by_id(port_id);

	/* Its routes outlive it for a moment, and its VLAN may be another zone's by now. */
	if (unlikely(!port)) {
		drop_on(&transmitter->worker->counters, frame_of(packet), port_id,
			DROP_NOT_CONFIGURED, transmitter->now);
		return packet + 1;
	}

	unsigned index = port->trunk->index, bytes = 0;
	struct burst *burst = &transmitter->bursts[index];

	if (!(transmitter->trunks_used & 1U << index)) {
		transmitter->trunks_used |= 1U << index;
		burst->count = burst->run_count = 0;
		burst->for_nic = 0;
	}

	unsigned filled = burst->count;

	do {
		bytes += packet->len;
		burst->frames[filled++] = frame_of(packet++);
	} while (packet < end && filled < BURST && packet->action == action &&
		 packet->port == port_id);
	if (unlikely(action == ACTION_TRANSMIT_BY_NIC))
		for (unsigned i = burst->count; i < filled; i++)
			burst->for_nic |= 1ULL << i;
	burst->count = filled;
	burst->runs[burst->run_count++] = (struct port_run){ bytes, port_id, filled, false };
	if (filled == BURST)
		flush(transmitter, index);
	return packet;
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

	if (!port_remains(metadata->port, metadata->port_generation)) {
		drop_with_metadata(&worker->counters, buffer, DROP_NOT_CONFIGURED,
				   transmitter->now);
		return;
	}
	if (!hold_has(hold, target) &&
	    egress_resolve(worker, metadata->port, &metadata->neighbour, &egress)) {
		const struct packet frame = { buffer, ip,
					      .len = RTE_ETHER_HDR_LEN + buffer->data_len,
					      .action = ACTION_TRANSMIT, .port = metadata->port };

		write_ethernet(&egress, ip, ip_family(ip));
		transmit_run(transmitter, &frame, &frame + 1);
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

		if (!port_remains(metadata->port, metadata->port_generation)) {
			drop_with_metadata(&worker->counters, buffer, DROP_NOT_CONFIGURED,
					   transmitter->now);
		} else if (transmitter->now < metadata->deadline) {
			/* Linux may have forgotten the neighbour since it was last asked. */
			if (has_chores)
				solicit_now_and_then(transmitter, metadata, all[i].target);
			send_or_hold(transmitter, buffer);
		} else if (!is_leaving_outside(buffer)) {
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
	transmitter.trunks_used = 0;
	commit_batch(worker, batch);
	/* Only from here on may anything with state see a decrypted packet. */
	capture_tunnels(batch, DIRECTION_RECEIVED);
	if (unlikely(peek(&instance->tx.awaiting_neighbour.count)))
		retry_packets_awaiting_neighbours(&transmitter, batch->has_chores);
	for (const struct packet *packet = batch->packets; packet < end;) {
		if (likely(packet->action == ACTION_TRANSMIT ||
			   packet->action == ACTION_TRANSMIT_BY_NIC))
			packet = transmit_run(&transmitter, packet, end);
		else
			dispose(&transmitter, packet++);
	}
	while (transmitter.trunks_used)
		flush(&transmitter, __builtin_ctz(transmitter.trunks_used));
	if (batch->packet_count) /* only then is the stage charged */
		count(&worker->meters.stages[STAGE_TX].driver, transmitter.in_driver);
	if (unlikely(transmitter.has_passed_back))
		doorbell_ring(instance->rx_bell);
	publish(&instance->tx.batches, peek(&instance->tx.batches) + 1);
}
