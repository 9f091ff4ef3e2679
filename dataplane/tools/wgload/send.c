/* Makes the test frames and offers them to the gateway. */
#include <err.h>
#include <sys/mman.h>

#include "run.h"

static const size_t STORE_BYTES = (size_t)1 << 30;

static size_t write_transport(struct run *run, struct udp_frame *f)
{
	struct wg_transport *msg = (void *)f->payload;
	unsigned size = traffic_size(&run->traffic, run->next_seq), padded = padded_size(size);
	unsigned tunnel = traffic_flow(&run->traffic, run->next_seq)->tunnel;

	/* The inner frame's Ethernet header lands on the outer headers, written next. */
	traffic_write(&run->traffic, run->next_seq++, (void *)(msg->data - sizeof f->eth));
	memset(msg->data + size, 0, padded - size);
	wg_seal(run->peer->tunnels[tunnel].current, msg, padded);
	return link_wireguard_headers(run->from, f, tunnel, padded + WG_OVERHEAD);
}

static size_t write_esp(struct run *run, struct esp_frame *f)
{
	uint8_t buffer[MAX_FRAME] __rte_aligned(2);
	struct udp_frame *inner = (void *)buffer;
	size_t size = traffic_write(&run->traffic, run->next_seq++, inner) - sizeof inner->eth;

	return link_esp_headers(run->from, f,
				esp_seal(&run->peer->to_gateway, &inner->ip, size, f->packet));
}

static size_t write_stored(struct run *run, void *frame)
{
	if (run->direction == DECRYPT)
		return write_transport(run, frame);
	if (run->direction == ESP_DECRYPT)
		return write_esp(run, frame);
	return traffic_write(&run->traffic, run->next_seq++, frame);
}

void open_store(struct run *run)
{
	struct store *store = &run->store;
	static uint8_t *memory;

	if (!memory) {
		memory = mmap(NULL, STORE_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (memory == MAP_FAILED)
			err(2, "no memory for prepared packets");
		madvise(memory, STORE_BYTES, MADV_HUGEPAGE);
	}
	store->frames = memory;
}

void fill_store(struct run *run, size_t count)
{
	struct store *store = &run->store;
	size_t made = 0;

	*store = (struct store){ store->frames, .first_seq = run->next_seq };
	for (size_t used = 0; made < count && used + MAX_FRAME < STORE_BYTES; made++)
		used += RTE_CACHE_LINE_ROUNDUP(write_stored(run, store->frames + used));
	store->count = RTE_ALIGN_FLOOR(made, BURST);
}

uint64_t packets_left(const struct run *run)
{
	return run->store.frames ? run->store.count - run->store.taken + run->unsent_count :
				   UINT64_MAX;
}

static size_t take_stored(struct store *store, void *frame)
{
	const struct esp_frame *stored = (const void *)(store->frames + store->offset);
	size_t len = sizeof stored->eth + rte_be_to_cpu_16(stored->ip.total_length);

	memcpy(frame, stored, len);
	store->offset += RTE_CACHE_LINE_ROUNDUP(len);
	store->taken++;
	return len;
}

static bool make_frames(struct run *run, struct rte_mbuf **frames, unsigned count)
{
	if (packets_left(run) < count || rte_pktmbuf_alloc_bulk(run->from->pool, frames, count))
		return false;
	for (unsigned i = 0; i < count; i++) {
		void *frame = rte_pktmbuf_mtod(frames[i], void *);

		frames[i]->pkt_len = frames[i]->data_len =
			run->store.frames ? take_stored(&run->store, frame) :
					    traffic_write(&run->traffic, run->next_seq++, frame);
	}
	return true;
}

unsigned offer(struct run *run)
{
	if (!run->unsent_count && make_frames(run, run->unsent, BURST))
		run->unsent_count = BURST;
	if (!run->unsent_count)
		return 0;

	unsigned n = rte_eth_tx_burst(run->from->port, 0, run->unsent + BURST - run->unsent_count,
				      run->unsent_count);

	run->unsent_count -= n;
	run->offered += n;
	return n;
}

void offer_now(struct run *run, unsigned count)
{
	uint64_t seq = run->store.frames ? run->store.first_seq + run->store.taken : run->next_seq;
	struct rte_mbuf *frames[BURST];

	if (!make_frames(run, frames, count))
		return;

	uint32_t sent_at = rte_rdtsc();
	unsigned sent = rte_eth_tx_burst(run->from->port, 0, frames, count);

	for (unsigned i = 0; i < sent; i++)
		run->delays->sent_at[(seq + i) % SEND_HISTORY] = sent_at;
	rte_pktmbuf_free_bulk(frames + sent, count - sent);
	run->offered += run->from->is_nic ? sent : count;
}
