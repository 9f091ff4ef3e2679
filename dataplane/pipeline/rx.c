/* The first stage: takes a burst from the lane's sources, each in its turn. */
#include "interfaces/port.h"
#include "pipeline/capture.h"
#include "pipeline/drops.h"
#include "pipeline/stages.h"

_Atomic bool is_configured;

static __rte_noinline __rte_cold void drop_all(struct worker *worker, unsigned port,
					       struct rte_mbuf **frames, unsigned frame_count)
{
	drop_frames(&worker->counters, frames, frame_count, port, DROP_NOT_CONFIGURED);
}

unsigned receive_frames(struct worker *worker, unsigned port, struct rte_mbuf **frames,
			unsigned room)
{
	struct device *device = ports[port].device;
	uint64_t start = rte_rdtsc(), bytes = 0;
	unsigned received = device->ops->receive(device, worker->instance->index, frames, room);

	if (!received)
		return 0;

	uint64_t in_driver = rte_rdtsc() - start;
	struct capture *capture = acquire(&ports[port].capture);

	if (unlikely(capture))
		capture_received(capture, port, frames, received);
	for (unsigned i = 0; i < received; i++)
		bytes += frames[i]->pkt_len;
	count_traffic(&worker->counters.interfaces[port].received, received, bytes);
	if (likely(acquire(&is_configured))) {
		count(&worker->meters.stages[STAGE_RX].driver, in_driver);
		return received;
	}
	drop_all(worker, port, frames, received);
	return 0;
}

/* For telemetry: each millisecond while bursts are full, and otherwise now and then. */
static void sample_backlog(struct instance *instance, unsigned port, unsigned taken, instant_t now)
{
	struct intake *intake = &instance->rx.intakes[port];
	struct device *device = ports[port].device;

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

static unsigned take_frames(struct worker *worker, unsigned port, struct rte_mbuf **frames,
			    instant_t now)
{
	struct intake *intake = &worker->instance->rx.intakes[port];
	unsigned spared = intake->spared_count;

	if (!port_feeds_instance(&ports[port], worker->instance->index))
		return 0;
	if (unlikely(spared)) {
		memcpy(frames, intake->spared, spared * sizeof(struct rte_mbuf *));
		intake->spared_count = 0;
	}

	unsigned taken = spared + receive_frames(worker, port, frames + spared, BURST - spared);

	if (taken < BURST)
		intake->backed_up_since = 0;
	sample_backlog(worker->instance, port, taken, now);
	return taken;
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
	batch->frame_count = rte_ring_count(instance->second_pass) >= BURST ?
				     take_injected(instance, batch->frames) :
				     0;
	for (unsigned tried = 0; tried <= port_count && !batch->frame_count; tried++) {
		unsigned source = instance->rx.next_source;

		instance->rx.next_source = source < port_count ? source + 1 : 0;
		if (source < port_count) {
			batch->source = source;
			batch->frame_count = take_frames(worker, source, batch->frames, now);
		} else {
			batch->source = SOURCE_INJECTED;
			batch->frame_count = take_injected(instance, batch->frames);
		}
	}
	batch->now = now;
	batch->received_at = worker->meters.mark;
	batch->has_chores = chores_are_due(instance, now);
	return batch->frame_count || batch->has_chores;
}
