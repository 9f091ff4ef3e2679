#include "devices/memif/queue.h"

#include <rte_cycles.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
	/* The client's buffers are in another core's cache or in none, each on a page of its own.
	 */
	SLOTS_AHEAD = 6,
	/* Far longer than a store takes to leave a core. */
	STORE_DELAY_US = 2,
};

/* Read once, as the client could change it between a check and a use. */
static inline struct memif_descriptor descriptor_at(const struct memif_queue *queue, unsigned slot)
{
	const volatile struct memif_descriptor *shared =
		&queue->ring->descriptors[slot & (queue->slots - 1)];

	return (struct memif_descriptor){ .flags = shared->flags,
					  .region = shared->region,
					  .length = shared->length,
					  .offset = shared->offset };
}

/* NULL unless all of it lies in its region. */
static inline uint8_t *buffer_of(const struct memif_queue *queue,
				 struct memif_descriptor descriptor)
{
	if (unlikely(descriptor.region >= MEMIF_MAX_REGIONS))
		return NULL;

	const struct memif_region *region = &queue->regions[descriptor.region];

	if (unlikely((size_t)descriptor.offset + descriptor.length > region->size))
		return NULL;
	return region->start + descriptor.offset;
}

static inline void prefetch_slot(const struct memif_queue *queue, unsigned slot, unsigned len)
{
	struct memif_descriptor descriptor = descriptor_at(queue, slot);
	const uint8_t *buffer = buffer_of(queue, descriptor);

	len = buffer ? RTE_MIN(len, descriptor.length) : 0;
	/* Only as far as the second-level cache, which can wait for more lines at once. */
	for (unsigned offset = 0; offset < len; offset += RTE_CACHE_LINE_SIZE)
		__builtin_prefetch(buffer + offset, 0, 2);
}

/*
 * Copies the frame that starts at *slot, and moves past it. Returns its length, or 0 if it is
 * empty, too long, outside the regions or unfinished at `end`.
 */
static inline unsigned gather(const struct memif_queue *queue, unsigned *slot, unsigned end,
			      uint8_t *to, unsigned room)
{
	struct memif_descriptor piece;
	bool is_sound = true;
	unsigned len = 0;

	do {
		piece = descriptor_at(queue, (*slot)++);

		const uint8_t *from = buffer_of(queue, piece);

		if (likely(from && piece.length <= room - len)) {
			memcpy(to + len, from, piece.length);
			len += piece.length;
		} else {
			is_sound = false;
		}
	} while (unlikely(piece.flags & MEMIF_MORE_FOLLOWS) && *slot < end);
	return is_sound && !(piece.flags & MEMIF_MORE_FOLLOWS) ? len : 0;
}

unsigned memif_queue_receive(struct memif_queue *queue, struct rte_mempool *pool,
			     struct rte_mbuf **frames, unsigned room, counter_t *unusable)
{
	const struct memif_queue view = *queue; /* which no copy can be suspected of changing */
	unsigned ready = memif_queue_ready(&view), taken = RTE_MIN(ready, room), received = 0;

	if (!taken || rte_mempool_get_bulk(pool, (void **)frames, taken))
		return 0;
	if (unlikely(view.is_unmasked))
		memif_queue_mask(queue);

	unsigned frame_room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	unsigned slot = peek(&view.ring->tail), end = slot + ready;

	while (received < taken && slot < end) {
		struct rte_mbuf *frame = frames[received];

		if (slot + SLOTS_AHEAD < end)
			prefetch_slot(&view, slot + SLOTS_AHEAD, frame_room);

		unsigned len =
			gather(&view, &slot, end, (uint8_t *)frame->buf_addr + RTE_PKTMBUF_HEADROOM,
			       frame_room);

		if (unlikely(!len)) {
			atomic_fetch_add_explicit(unusable, 1, memory_order_relaxed);
			continue;
		}
		/* The rest is as a pool keeps it, or is not read without a flag. */
		frame->data_off = RTE_PKTMBUF_HEADROOM;
		frame->ol_flags = 0;
		frame->pkt_len = len;
		frame->data_len = len;
		received++;
	}
	publish(&view.ring->tail, slot);
	if (unlikely(received < taken))
		rte_mempool_put_bulk(pool, (void **)frames + received, taken - received);
	return received;
}

/* Whether freeing it takes no more than putting it in that pool. */
static inline bool is_plain(const struct rte_mbuf *frame, const struct rte_mempool *pool)
{
	return frame->pool == pool && RTE_MBUF_DIRECT(frame) && rte_mbuf_refcnt_read(frame) == 1;
}

unsigned memif_queue_transmit(struct memif_queue *queue, struct rte_mbuf **frames, unsigned count)
{
	const struct memif_queue view = *queue;
	unsigned ready = memif_queue_ready(&view), first = peek(&view.ring->tail), sent = 0;
	bool all_plain = true;

	for (count = RTE_MIN(count, ready); sent < count; sent++) {
		const struct rte_mbuf *frame = frames[sent];
		struct memif_descriptor empty = descriptor_at(&view, first + sent);
		struct memif_descriptor *filled =
			&view.ring->descriptors[(first + sent) & (view.slots - 1)];
		uint8_t *to = buffer_of(&view, empty);

		if (unlikely(!to || frame->data_len > empty.length))
			break;
		/* The frames to come are likely to be as long as this one. */
		if (sent + SLOTS_AHEAD < ready)
			prefetch_slot(&view, first + sent + SLOTS_AHEAD, frame->data_len);
		all_plain &= is_plain(frame, frames[0]->pool);
		filled->flags = 0;
		filled->length = frame->data_len;
		memcpy(to, rte_pktmbuf_mtod(frame, const void *), frame->data_len);
	}
	if (!sent)
		return 0;
	publish(&view.ring->tail, first + sent);
	if (likely(all_plain))
		rte_mempool_put_bulk(frames[0]->pool, (void **)frames, sent);
	else
		rte_pktmbuf_free_bulk(frames, sent);

	/* A client that unmasks and then finds no frame must get its interrupt. */
	atomic_thread_fence(memory_order_seq_cst);
	if (!(peek(&view.ring->flags) & MEMIF_INTERRUPTS_MASKED))
		eventfd_write(view.interrupt, 1);
	return sent;
}

void memif_queue_mask(struct memif_queue *queue)
{
	poke(&queue->ring->flags, MEMIF_INTERRUPTS_MASKED);
	queue->is_unmasked = false;
}

void memif_queue_unmask(struct memif_queue *queue)
{
	if (queue->is_unmasked)
		return;
	queue->is_unmasked = true;
	poke(&queue->ring->flags, 0);
	atomic_thread_fence(memory_order_seq_cst);
	/*
	 * DPDK's client has no fence between moving the head and reading the flags, so it may have
	 * seen the mask while its head is still on the way here.
	 */
	rte_delay_us_block(STORE_DELAY_US);
}
