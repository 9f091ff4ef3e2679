#include "devices/linux/transmit_ring.h"

#include <linux/virtio_net.h>
#include <string.h>
#include <sys/mman.h>

#include "devices/linux/socket.h"

/* Few, so that they stay in the cache. */
enum { SLOTS = 64, SLOT_SIZE = 2048, RING_SIZE = SLOTS * SLOT_SIZE };

struct slot {
	struct tpacket2_hdr header;
	struct virtio_net_hdr offload;
	uint8_t frame[SLOT_SIZE - sizeof(struct tpacket2_hdr) - sizeof(struct virtio_net_hdr)];
};

static_assert(sizeof(struct slot) == SLOT_SIZE &&
		      offsetof(struct slot, offload) == TPACKET_ALIGN(sizeof(struct tpacket2_hdr)),
	      "as the kernel reads it");

bool transmit_ring_map(struct transmit_ring *ring)
{
	struct tpacket_req request = { .tp_block_size = RING_SIZE,
				       .tp_block_nr = 1,
				       .tp_frame_size = SLOT_SIZE,
				       .tp_frame_nr = SLOTS };

	if (!set_option(ring->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
	    setsockopt(ring->fd, SOL_PACKET, PACKET_TX_RING, &request, sizeof request))
		return false;

	void *slots = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);

	ring->slots = slots == MAP_FAILED ? NULL : slots;
	return ring->slots != NULL;
}

void transmit_ring_unmap(struct transmit_ring *ring)
{
	if (ring->slots)
		munmap(ring->slots, RING_SIZE);
}

static struct slot *slot_at(const struct transmit_ring *ring, uint32_t ahead)
{
	return (struct slot *)ring->slots + (ring->next_slot + ahead) % SLOTS;
}

static uint32_t status_of(const struct slot *slot)
{
	return __atomic_load_n(&slot->header.tp_status, __ATOMIC_ACQUIRE);
}

static bool is_unsent(const struct slot *slot)
{
	return status_of(slot) & (TP_STATUS_SEND_REQUEST | TP_STATUS_WRONG_FORMAT);
}

uint16_t transmit_ring_room(const struct transmit_ring *ring, struct rte_mbuf *const *frames,
			    uint16_t count)
{
	uint16_t room = 0;

	for (; room < count && room < SLOTS; room++) {
		const struct slot *slot = slot_at(ring, room);

		if (status_of(slot) & TP_STATUS_SENDING ||
		    frames[room]->data_len > sizeof slot->frame)
			break;
	}
	return room;
}

uint16_t transmit_ring_send(struct transmit_ring *ring, struct rte_mbuf *const *frames,
			    uint16_t count)
{
	uint16_t sent = count;

	for (uint16_t i = 0; i < count; i++) {
		struct slot *slot = slot_at(ring, i);
		uint16_t length = frames[i]->data_len;

		/* Called a header, all of it is copied, which costs less than sharing the page. */
		slot->offload = (struct virtio_net_hdr){ .hdr_len = length };
		slot->header.tp_len = sizeof slot->offload + length;
		memcpy(slot->frame, rte_pktmbuf_mtod(frames[i], const void *), length);
		__atomic_store_n(&slot->header.tp_status, TP_STATUS_SEND_REQUEST, __ATOMIC_RELEASE);
	}
	/* The kernel stops at the first that it cannot send, and will look there next time. */
	send(ring->fd, NULL, 0, MSG_DONTWAIT);
	while (sent && is_unsent(slot_at(ring, sent - 1)))
		slot_at(ring, --sent)->header.tp_status = TP_STATUS_AVAILABLE;
	ring->next_slot += sent;
	return sent;
}
