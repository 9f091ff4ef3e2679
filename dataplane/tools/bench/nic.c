#include "tools/bench/nic.h"

#include <rte_memcpy.h>
#include <sodium.h>

#include "base/memory.h"
#include "tools/rig/traffic.h"
#include "tunnels/esp/sa.h"

enum { RING = 2048, STOCK = 1024, CHECK_EVERY = 1021, STOCK_HEADERS = RTE_CACHE_LINE_SIZE };

struct nic_counts nic_counts[MAX_INSTANCES];

static struct load load;
static _Atomic double offered_per_cycle;

/* The source goes through it again and again. */
static struct {
	uint8_t *frames;
	unsigned frame_len, written, stride, count;
} stock;

/* The rx stage's. The ring holds the low bits of the arrival times. */
static struct source {
	alignas(RTE_CACHE_LINE_SIZE) double per_cycle, next_arrival;
	uint64_t started_at;
	counter_t overflow;
	uint32_t head, tail, next_in_stock, sequence;
	uint32_t arrived_at[RING];
} sources[MAX_INSTANCES];

/* The tx stage's. */
static struct sink {
	alignas(RTE_CACHE_LINE_SIZE) uint32_t last_sequence;
	unsigned until_check;
} sinks[MAX_INSTANCES];

/* What a NIC's descriptor would say. The gateway leaves these fields of a buffer alone. */
#define SEQUENCE(frame) ((frame)->hash.fdir.lo)
#define ARRIVED_AT(frame) ((frame)->hash.fdir.hi)

void nic_prepare(struct load wanted)
{
	unsigned order[RIG_MAX_PEERS];
	uint8_t frame[RIG_FRAME_ROOM];

	RTE_VERIFY(wanted.peer_count > 0);
	load = wanted;
	for (unsigned i = 0; i < wanted.peer_count; i++) {
		unsigned other = randombytes_uniform(i + 1);

		order[i] = i;
		order[i] = order[other];
		order[other] = i;
	}
	stock.count = RTE_ALIGN_MUL_CEIL(STOCK, wanted.peer_count);
	stock.frames = allocate_aligned((size_t)stock.count * RIG_FRAME_ROOM);
	for (unsigned i = 0; i < stock.count; i++) {
		struct label label = { .peer = order[i % wanted.peer_count] };

		stock.frame_len = load.port == LAN ?
					  write_frame_to_encrypt(frame, label, load.len) :
					  write_frame_to_decrypt(frame, label, load.len,
								 i / wanted.peer_count);
		stock.written = RTE_CACHE_LINE_ROUNDUP(stock.frame_len);
		stock.stride = load.port == LAN ? STOCK_HEADERS : stock.written;
		memcpy(stock.frames + (size_t)i * stock.stride, frame, stock.stride);
	}
}

void nic_offer(double rate)
{
	poke(&offered_per_cycle, rate / (double)rte_get_tsc_hz());
}

/* Brings the ring up to now, and returns how many frames it holds. */
static unsigned take_arrivals(struct source *source)
{
	double per_cycle = peek(&offered_per_cycle);
	uint64_t now = rte_rdtsc();

	if (per_cycle != source->per_cycle) {
		source->per_cycle = per_cycle;
		source->started_at = now;
		source->next_arrival = 0;
		source->head = source->tail;
	}
	if (!per_cycle)
		return BURST;

	double elapsed = (double)(now - source->started_at), gap = 1 / per_cycle;
	unsigned due = (unsigned)((elapsed - source->next_arrival) * per_cycle + 1);
	unsigned fit = RTE_MIN(due, RING - (source->tail - source->head));
	uint32_t first = source->started_at + (uint64_t)source->next_arrival, step = (uint32_t)gap;

	for (unsigned i = 0; i < fit; i++)
		source->arrived_at[(source->tail + i) % RING] = first + i * step;
	source->tail += fit;
	count(&source->overflow, due - fit);
	source->next_arrival += due * gap;
	return source->tail - source->head;
}

/* Like DMA, it takes the lines out of every cache. What the stock lacks of a frame is zeros. */
static void write_past_caches(uint8_t *to, const uint8_t *from)
{
	for (unsigned at = 0; at < stock.written; at += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(to + at),
				 at < stock.stride ? _mm_load_si128((const __m128i *)(from + at)) :
						     _mm_setzero_si128());
}

/* The fences keep the wait for these stores inside the time that is counted, and others' out. */
static void copy_frames(struct rte_mbuf *const *frames, unsigned frame_count, const uint8_t *from,
			counter_t *cycles)
{
	uint64_t start = rte_rdtsc_precise();

	for (unsigned i = 0; i < frame_count; i++, from += stock.stride) {
		if (load.is_cold)
			write_past_caches(buffer_bytes(frames[i]), from);
		else
			rte_memcpy(buffer_bytes(frames[i]), from, stock.stride);
	}
	count(cycles, rte_rdtsc_precise() - start);
}

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	if (rig_port_of(device) != load.port)
		return 0;

	struct source *source = &sources[queue];

	if (load.burst)
		room = RTE_MIN(room, load.burst);

	/* A burst ends with the stock, so that the sink can start the replay windows afresh. */
	unsigned taken =
		RTE_MIN(RTE_MIN(take_arrivals(source), room), stock.count - source->next_in_stock);
	const uint8_t *from = stock.frames + (size_t)source->next_in_stock * stock.stride;

	if (!taken || rte_mempool_get_bulk(frame_pool, (void **)frames, taken) != 0)
		return 0;
	for (unsigned i = 0; i < taken; i++) {
		struct rte_mbuf *frame = frames[i];

		frame->data_off = RTE_PKTMBUF_HEADROOM;
		frame->pkt_len = frame->data_len = stock.frame_len;
		SEQUENCE(frame) = source->sequence + i + 1;
		ARRIVED_AT(frame) = source->arrived_at[(source->head + i) % RING];
	}
	copy_frames(frames, taken, from, &nic_counts[queue].copying);
	source->sequence += taken;
	source->head += source->per_cycle ? taken : 0;
	source->next_in_stock = (source->next_in_stock + taken) % stock.count;
	return taken;
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return rig_port_of(device) == load.port && take_arrivals(&sources[queue]) > RING / 2;
}

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ rig_port_of(device) == load.port ? take_arrivals(&sources[queue]) :
								    0,
				 RING };
}

static uint16_t active_queues(struct device *device)
{
	return device->queues;
}

static bool is_sound(const struct rte_mbuf *frame)
{
	struct label label;
	uint64_t counter;

	return load.port == LAN ?
		       read_encrypted_frame(buffer_bytes(frame), frame->pkt_len, &label, &counter) :
		       read_decrypted_frame(buffer_bytes(frame), frame->pkt_len, &label);
}

static struct replay_window *window_of(unsigned peer)
{
	return load.speaks_esp ? &sa_by_spi(htobe32(LOWEST_SPI + peer))->window :
				 &rig_keypair(peer)->window;
}

/* The stock's counters come again. This is the tx stage's thread, which owns the windows. */
static void forget_counters(void)
{
	size_t words = stock.count / load.peer_count / 64 + 1;

	for (unsigned peer = 0; peer < load.peer_count; peer++) {
		struct replay_window *window = window_of(peer);

		window->highest = 0;
		memset(window->seen, 0, RTE_MIN(words * sizeof *window->seen, sizeof window->seen));
	}
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	uint32_t waited = (uint32_t)rte_rdtsc() - ARRIVED_AT(frames[0]);
	struct nic_counts *counts = &nic_counts[queue];
	struct sink *sink = &sinks[queue];
	unsigned faults = 0;

	for (unsigned i = 0; i < frame_count; i++) {
		faults += SEQUENCE(frames[i]) <= sink->last_sequence;
		sink->last_sequence = SEQUENCE(frames[i]);
	}
	if (sink->until_check <= frame_count) {
		faults += !load.checks_order_only && !is_sound(frames[0]);
		sink->until_check += CHECK_EVERY;
	}
	sink->until_check -= frame_count;
	if (load.port == WAN && sink->last_sequence % stock.count == 0)
		forget_counters();
	count(&counts->latency[latency_bucket(microseconds_of(waited))], frame_count);
	count(&counts->delivered, frame_count);
	count(&counts->faults, faults);
	rte_mempool_put_bulk(frame_pool, (void **)frames, frame_count);
	return frame_count;
}

static bool link_is_up(struct device *device)
{
	return true;
}

static struct device_losses losses(struct device *device)
{
	return (struct device_losses){ .overflow = rig_port_of(device) == load.port ?
							   peek(&sources[0].overflow) :
							   0 };
}

const struct device_ops nic_ops = { .link_is_up = link_is_up,
				    .losses = losses,
				    .receive = receive,
				    .transmit = transmit,
				    .is_backed_up = is_backed_up,
				    .backlog = backlog,
				    .active_queues = active_queues };
