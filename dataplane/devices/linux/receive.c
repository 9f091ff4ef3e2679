#include "devices/linux/receive.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <rte_cycles.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory.h"
#include "devices/linux/coalesce.h"
#include "devices/linux/socket.h"

enum {
	MIN_SLOTS = 2048,
	BLOCK_SIZE = 128 << 10, /* holds a slot of any MTU */
	SLOT_OVERHEAD = 128,	/* the kernel's headers, and Ethernet's */
	SUPER_FRAME_MEMORY = 12 << 20,
};

static size_t ring_size(const struct receive_queue *queue)
{
	return (size_t)(queue->slots / queue->slots_per_block) * BLOCK_SIZE;
}

static bool map_ring(struct receive_queue *queue)
{
	struct tpacket_req request = { .tp_block_size = BLOCK_SIZE,
				       .tp_block_nr = queue->slots / queue->slots_per_block,
				       .tp_frame_size = queue->slot_size,
				       .tp_frame_nr = queue->slots };

	/* Not version 3, which holds frames back until a block fills or a timer fires. */
	if (!set_option(queue->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
	    !set_option(queue->fd, SOL_PACKET, PACKET_VNET_HDR, true) ||
	    !set_option(queue->fd, SOL_PACKET, PACKET_COPY_THRESH, true) ||
	    !set_buffer_size(queue->fd, SO_RCVBUFFORCE, SO_RCVBUF, SUPER_FRAME_MEMORY) ||
	    setsockopt(queue->fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof request))
		return false;

	void *ring = mmap(NULL, ring_size(queue), PROT_READ | PROT_WRITE, MAP_SHARED, queue->fd, 0);

	queue->ring = ring == MAP_FAILED ? NULL : ring;
	return queue->ring != NULL;
}

struct receive_queue *receive_queue_open(const struct device_config *config)
{
	struct receive_queue *queue = allocate_aligned(sizeof *queue);

	queue->pool = config->pool;
	queue->room = rte_pktmbuf_data_room_size(config->pool) - RTE_PKTMBUF_HEADROOM;
	queue->is_moderated = config->may_sleep;
	queue->cycles_per_us = rte_get_tsc_hz() / US_PER_S;
	queue->slot_size = RTE_CACHE_LINE_ROUNDUP(SLOT_OVERHEAD + config->mtu);
	queue->slots_per_block = BLOCK_SIZE / queue->slot_size;
	queue->slots = RTE_ALIGN_MUL_CEIL((uint32_t)MIN_SLOTS, queue->slots_per_block);
	queue->fd = packet_socket();
	if (queue->fd >= 0 && map_ring(queue))
		return queue;

	int cause = errno;

	receive_queue_close(queue);
	errno = cause;
	return NULL;
}

void receive_queue_close(struct receive_queue *queue)
{
	if (queue->ring)
		munmap(queue->ring, ring_size(queue));
	if (queue->fd >= 0)
		close(queue->fd);
	free(queue);
}

/* The slot so many after the next, or NULL if it is still the kernel's. */
static struct tpacket2_hdr *filled_slot(const struct receive_queue *queue, uint32_t ahead)
{
	uint32_t index = queue->next_slot + ahead;

	if (index >= queue->slots)
		index -= queue->slots;

	struct tpacket2_hdr *slot =
		(void *)(queue->ring + (size_t)(index / queue->slots_per_block) * BLOCK_SIZE +
			 (size_t)(index % queue->slots_per_block) * queue->slot_size);

	return __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER ? slot : NULL;
}

static void release_slot(struct receive_queue *queue, struct tpacket2_hdr *slot)
{
	__atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
	if (++queue->next_slot == queue->slots)
		queue->next_slot = 0;
}

static struct rte_mbuf *lose(_Atomic uint64_t *counter, uint32_t frames)
{
	atomic_fetch_add_explicit(counter, frames, memory_order_relaxed);
	return NULL;
}

static uint32_t tag_size(const struct receive_queue *queue)
{
	return queue->tag.type ? sizeof queue->tag : 0;
}

/* Where a frame is written, so that its tag can be put back in front. */
static uint8_t *untagged_start(const struct receive_queue *queue, struct rte_mbuf *buffer)
{
	return rte_pktmbuf_mtod_offset(buffer, uint8_t *, tag_size(queue));
}

static struct rte_mbuf *complete(const struct receive_queue *queue, struct rte_mbuf *buffer,
				 uint32_t untagged_length)
{
	enum { ADDRESSES = 2 * RTE_ETHER_ADDR_LEN };
	uint8_t *start = rte_pktmbuf_mtod(buffer, uint8_t *);

	if (queue->tag.type) {
		memmove(start, start + sizeof queue->tag, ADDRESSES);
		memcpy(start + ADDRESSES, &queue->tag, sizeof queue->tag);
	}
	buffer->pkt_len = untagged_length + tag_size(queue);
	buffer->data_len = (uint16_t)buffer->pkt_len;
	return buffer;
}

static struct rte_mbuf *take_segment(struct receive_queue *queue)
{
	struct rte_mbuf *buffer = rte_pktmbuf_alloc(queue->pool);

	if (!buffer)
		return lose(&queue->overflow, segmenter_abandon(&queue->segmenter));
	return complete(queue, buffer,
			segmenter_next(&queue->segmenter, untagged_start(queue, buffer)));
}

static struct rte_mbuf *take_frame(struct receive_queue *queue, const uint8_t *frame,
				   uint32_t length, const struct virtio_net_hdr *offload)
{
	if (length + tag_size(queue) > queue->room)
		return lose(&queue->unusable, 1);

	struct rte_mbuf *buffer = rte_pktmbuf_alloc(queue->pool);

	if (!buffer)
		return lose(&queue->overflow, 1);
	if (!finish_partial_checksum(memcpy(untagged_start(queue, buffer), frame, length), length,
				     offload)) {
		rte_pktmbuf_free(buffer);
		return lose(&queue->unusable, 1);
	}
	return complete(queue, buffer, length);
}

static bool read_whole(struct receive_queue *queue, uint32_t length)
{
	struct virtio_net_hdr same_as_in_slot;
	struct iovec parts[] = { { &same_as_in_slot, sizeof same_as_in_slot },
				 { queue->whole, sizeof queue->whole } };
	ssize_t size;

	/* A link that went down is reported first, and leaves the frame waiting. */
	do
		size = readv(queue->fd, parts, RTE_DIM(parts));
	while (size < 0 && errno == ENETDOWN);
	return size == (ssize_t)(sizeof same_as_in_slot + length);
}

/* NULL if the frame is lost, or is a super-frame, which the segmenter then has. */
static struct rte_mbuf *take_slot(struct receive_queue *queue, const struct tpacket2_hdr *slot)
{
	const uint8_t *frame = (const uint8_t *)slot + slot->tp_mac;
	uint32_t length = slot->tp_len;
	struct virtio_net_hdr offload;

	memcpy(&offload, frame - sizeof offload, sizeof offload);
	queue->tag.type = slot->tp_status & TP_STATUS_VLAN_VALID ? htons(slot->tp_vlan_tpid) : 0;
	queue->tag.control = htons(slot->tp_vlan_tci);

	if (slot->tp_status & TP_STATUS_COPY) {
		if (!read_whole(queue, length))
			return lose(&queue->unusable, 1);
		frame = queue->whole;
	} else if (slot->tp_snaplen < length) {
		return lose(&queue->overflow, 1); /* the socket had no room for the whole */
	}

	if (offload.gso_type == VIRTIO_NET_HDR_GSO_NONE)
		return take_frame(queue, frame, length, &offload);
	if (frame != queue->whole)
		memcpy(queue->whole, frame, length);
	if (!segmenter_start(&queue->segmenter, queue->whole, length, &offload,
			     queue->room - tag_size(queue)))
		return lose(&queue->unusable, 1);
	return NULL;
}

static uint64_t now_us(const struct receive_queue *queue)
{
	return rte_rdtsc() / queue->cycles_per_us;
}

static bool is_pausing(const struct receive_queue *queue)
{
	return queue->moderation.has_stream &&
	       moderation_is_pausing(&queue->moderation, now_us(queue));
}

uint16_t receive_queue_take(struct receive_queue *queue, struct rte_mbuf **frames, uint16_t room)
{
	uint16_t count = 0, bulk_frames = 0;

	if (is_pausing(queue))
		return 0;
	/* A flood of frames that are all lost must not hold the thread here. */
	for (uint32_t slots = 0; count < room;) {
		struct rte_mbuf *frame;

		if (segmenter_has_more(&queue->segmenter)) {
			frame = take_segment(queue);
		} else {
			struct tpacket2_hdr *slot = filled_slot(queue, 0);

			if (!slot || slots++ == queue->slots)
				break;
			frame = take_slot(queue, slot);
			release_slot(queue, slot);
			bulk_frames += frame && frame->data_len >= COALESCE_MIN_PAYLOAD;
		}
		if (frame)
			frames[count++] = frame;
	}
	if (count && queue->is_moderated)
		moderation_note(&queue->moderation, bulk_frames, count < room, now_us(queue));
	return count;
}

bool receive_queue_is_backed_up(const struct receive_queue *queue)
{
	/* Super-frames fill the socket long before the ring; fewer than this cannot half fill it.
	 */
	enum { WORTH_ASKING = SUPER_FRAME_MEMORY / 4 / LONGEST_SUPER_FRAME };
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t size = sizeof memory;

	if (!filled_slot(queue, WORTH_ASKING))
		return false;
	if (filled_slot(queue, queue->slots / 2))
		return true;
	return !getsockopt(queue->fd, SOL_SOCKET, SO_MEMINFO, memory, &size) &&
	       memory[SK_MEMINFO_RMEM_ALLOC] > memory[SK_MEMINFO_RCVBUF] / 2;
}

struct backlog receive_queue_backlog(const struct receive_queue *queue)
{
	uint32_t filled = 0;

	for (uint32_t step = rte_align32prevpow2(queue->slots); step; step /= 2)
		if (filled + step <= queue->slots && filled_slot(queue, filled + step - 1))
			filled += step;
	return (struct backlog){ filled, queue->slots };
}

int receive_queue_wakeup_fd(const struct receive_queue *queue)
{
	int pending;
	socklen_t size = sizeof pending;

	if (is_pausing(queue))
		return -1;
	/* A link that went down leaves an error, which wakes every poll until it is read. */
	getsockopt(queue->fd, SOL_SOCKET, SO_ERROR, &pending, &size);
	return queue->fd;
}

void receive_queue_add_losses(struct receive_queue *queue, struct device_losses *losses)
{
	struct tpacket_stats since_last_read;
	socklen_t size = sizeof since_last_read;

	if (!getsockopt(queue->fd, SOL_PACKET, PACKET_STATISTICS, &since_last_read, &size))
		queue->kernel_drops += since_last_read.tp_drops;
	losses->overflow += queue->kernel_drops + queue->overflow;
	losses->unusable += queue->unusable;
}
