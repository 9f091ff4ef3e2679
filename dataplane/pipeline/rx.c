/* The first stage: takes a burst from the pipeline instance's sources, each in its turn. */
#include "interfaces/port.h"
#include "packet/drops.h"
#include "pipeline/capture.h"
#include "pipeline/stages.h"
#include "pipeline/vlan.h"

_Atomic bool is_configured;

/* For frames in a row that have been given to one port. */
static __rte_always_inline void count_received(struct worker *worker, unsigned port,
					       struct rte_mbuf **frames, unsigned frame_count,
					       uint64_t bytes)
{
	struct capture *capture = acquire(&ports[port].capture);

	if (unlikely(capture))
		capture_received(capture, port, frames, frame_count);
	count_traffic(&worker->counters.interfaces[port].received, frame_count, bytes);
}

/* Returns their bytes. */
static __rte_always_inline uint64_t give_to_port(struct worker *worker, unsigned port,
						 struct rte_mbuf **frames, unsigned frame_count)
{
	uint64_t bytes = 0;

	for (unsigned i = 0; i < frame_count; i++) {
		frames[i]->port = port;
		bytes += frames[i]->pkt_len;
	}
	count_received(worker, port, frames, frame_count, bytes);
	return bytes;
}

/* Takes the frame's tag off, unless the frame is to be dropped. */
static __rte_always_inline enum drop find_port(const struct trunk *trunk, struct rte_mbuf *frame,
					       uint16_t *port)
{
	bool has_tag = is_tagged(buffer_bytes(frame));
	unsigned vlan = UNTAGGED;
	enum drop reason = has_tag ? vlan_read(frame, &vlan) : DROP_NONE;

	*port = acquire(&trunk->ports_by_vlan[vlan]);
	if (unlikely(reason || *port == NO_INTERFACE))
		return reason ? reason : DROP_UNKNOWN_VLAN;
	if (has_tag)
		vlan_strip(frame);
	return DROP_NONE;
}

/* The six bytes after the MACs. */
static __rte_always_inline uint64_t tag_and_type(const struct rte_mbuf *frame)
{
	uint64_t word;

	memcpy(&word, buffer_bytes(frame) + sizeof(struct tagged_header) - sizeof word,
	       sizeof word);
	return le64toh(word) >> 16;
}

/* Untags frames while they have the tag and type of one that the port has taken; returns how many.
 */
static __rte_always_inline unsigned untag_run(struct rte_mbuf *const *frames, unsigned frame_count,
					      uint64_t model, uint16_t port, uint64_t *bytes)
{
	const unsigned shortest = sizeof(struct tagged_header), span = max_frame_len - shortest;
	unsigned taken = 0;

	for (; taken < frame_count; taken++) {
		struct rte_mbuf *frame = frames[taken];
		unsigned len = frame->pkt_len;

		if (unlikely(tag_and_type(frame) != model || len - shortest > span))
			break;
		*bytes += len - RTE_VLAN_HLEN;
		frame->port = port;
		vlan_strip(frame);
	}
	return taken;
}

static __rte_noinline struct intake_result sort_by_vlan(struct worker *worker,
							const struct trunk *trunk,
							struct rte_mbuf **frames, unsigned received)
{
	uint16_t port, last_port = NO_INTERFACE;
	uint64_t all_bytes = 0;
	unsigned kept = 0, changes = 0;

	for (unsigned i = 0, run = 1; i < received; i += run, run = 1) {
		struct rte_mbuf *frame = frames[i];
		uint64_t model = tag_and_type(frame), bytes = frame->pkt_len;
		bool has_tag = is_tagged(buffer_bytes(frame));
		enum drop reason = find_port(trunk, frame, &port);

		if (unlikely(reason)) {
			all_bytes += bytes;
			drop_on_device(&worker->counters, frame, trunk->index, reason, clock_now());
			continue;
		}
		frame->port = port;
		bytes = frame->pkt_len;
		if (has_tag) {
			run += untag_run(frames + i + 1, received - i - 1, model, port, &bytes);
			all_bytes += (uint64_t)run * RTE_VLAN_HLEN;
		}
		all_bytes += bytes;
		count_received(worker, port, frames + i, run, bytes);
		if (unlikely(kept < i))
			memmove(frames + kept, frames + i, run * sizeof(struct rte_mbuf *));
		kept += run;
		changes += port != last_port;
		last_port = port;
	}
	count_traffic(&worker->counters.devices[trunk->index].received, received, all_bytes);
	return (struct intake_result){ received, kept, changes > 1 };
}

struct intake_result receive_frames(struct worker *worker, const struct trunk *trunk,
				    struct rte_mbuf **frames, unsigned room)
{
	struct device *device = trunk->device;
	uint64_t start = rte_rdtsc();
	unsigned received = device->ops->receive(device, worker->instance->index, frames, room);
	struct intake_result result = { received, received, false };

	if (!received)
		return result;

	uint64_t in_driver = rte_rdtsc() - start;
	unsigned sole_port = acquire(&trunk->sole_port);

	/* Without VLANs no frame is read here. The classify stage deals with the odd tag. */
	if (sole_port != NO_INTERFACE)
		count_traffic(&worker->counters.devices[trunk->index].received, received,
			      give_to_port(worker, sole_port, frames, received));
	else
		result = sort_by_vlan(worker, trunk, frames, received);
	if (unlikely(!acquire(&is_configured))) {
		drop_frames(&worker->counters, frames, result.kept, DROP_NOT_CONFIGURED);
		result.kept = 0;
	}
	if (likely(result.kept)) /* only then is the stage charged */
		count(&worker->meters.stages[STAGE_RX].driver, in_driver);
	return result;
}

/* For telemetry: each millisecond while bursts are full, and otherwise now and then. */
static void sample_backlog(struct instance *instance, const struct trunk *trunk, unsigned taken,
			   instant_t now)
{
	struct intake *intake = &instance->rx.intakes[trunk->index];
	struct device *device = trunk->device;

	if (now < intake->sampled_at + (taken == BURST ? 1 : CHORE_INTERVAL_MS)) {
		if (taken < BURST && peek(&intake->fill))
			poke(&intake->fill, 0);
		note_fill(&intake->peak, taken);
		return;
	}

	struct backlog backlog = device->ops->backlog(device, instance->index);

	intake->sampled_at = now;
	poke(&intake->room, backlog.room);
	poke(&intake->fill, backlog.frames);
	note_fill(&intake->peak, backlog.frames + taken);
}

static void take_frames(struct worker *worker, const struct trunk *trunk, struct batch *batch,
			instant_t now)
{
	struct intake *intake = &worker->instance->rx.intakes[trunk->index];
	unsigned spared = intake->spared_count;

	if (!trunk_feeds_instance(trunk, worker->instance->index))
		return;
	if (unlikely(spared)) {
		memcpy(batch->frames, intake->spared, spared * sizeof(struct rte_mbuf *));
		intake->spared_count = 0;
	}

	struct intake_result result =
		receive_frames(worker, trunk, batch->frames + spared, BURST - spared);

	batch->frame_count = spared + result.kept;
	batch->is_mixed = spared || result.is_mixed;
	batch->taken += result.received - result.kept;
	if (spared + result.received < BURST)
		intake->backed_up_since = 0;
	sample_backlog(worker->instance, trunk, spared + result.received, now);
}

static unsigned take_from(struct rte_ring *ring, peak_t *peak, struct rte_mbuf **buffers,
			  unsigned room)
{
	unsigned left, taken = rte_ring_sc_dequeue_burst(ring, (void **)buffers, room, &left);

	note_fill(peak, taken + left);
	return taken;
}

/* The control thread's come first: they are few, and handshakes and ARP are among them. */
static unsigned take_injected(struct instance *instance, struct rte_mbuf **buffers)
{
	unsigned taken =
		take_from(instance->from_control, &instance->rx.from_control_peak, buffers, BURST);

	taken += take_from(instance->second_pass, &instance->rx.second_pass_peak, buffers + taken,
			   BURST - taken);
	if (instance->has_siblings)
		taken += take_from(instance->handed_over, &instance->rx.handed_over_peak,
				   buffers + taken, BURST - taken);
	return taken;
}

static bool chores_are_due(struct instance *instance, instant_t now)
{
	if (now < instance->rx.next_chores_at && !peek(&instance->chores_wanted))
		return false;
	atomic_exchange(&instance->chores_wanted, false);
	instance->rx.next_chores_at = now + CHORE_INTERVAL_MS;
	return true;
}

bool rx_stage(struct worker *worker, struct batch *batch, instant_t now)
{
	struct instance *instance = worker->instance;

	/* Work has been spent on a second pass already, so it goes before new frames. */
	batch->source = SOURCE_INJECTED;
	batch->taken = 0;
	batch->frame_count = rte_ring_count(instance->second_pass) >= BURST ?
				     take_injected(instance, batch->frames) :
				     0;
	for (unsigned tried = 0; tried <= trunk_count && !batch->frame_count; tried++) {
		unsigned source = instance->rx.next_source;

		instance->rx.next_source = source < trunk_count ? source + 1 : 0;
		if (source < trunk_count) {
			batch->source = source;
			take_frames(worker, &trunks[source], batch, now);
		} else {
			batch->source = SOURCE_INJECTED;
			batch->frame_count = take_injected(instance, batch->frames);
		}
	}
	batch->taken += batch->frame_count;
	batch->now = now;
	batch->received_at = worker->meters.mark;
	batch->has_chores = chores_are_due(instance, now);
	if (!batch->taken && !batch->has_chores)
		return false;
	publish(&instance->rx.batches, peek(&instance->rx.batches) + 1);
	return true;
}
