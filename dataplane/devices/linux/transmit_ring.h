/*
 * Sends frames that could not be joined, such as raw ESP, through a ring shared with the kernel.
 * That spares it a message's header for each, about a sixth of its work. They still pass the
 * device's filters and queueing discipline.
 */
#pragma once

#include <rte_mbuf.h>
#include <stdbool.h>

struct transmit_ring {
	int fd;
	uint32_t next_slot;
	uint8_t *slots;
};

/* Nothing else can be sent on its packet socket afterwards. Sets errno if it fails. */
bool transmit_ring_map(struct transmit_ring *ring);
void transmit_ring_unmap(struct transmit_ring *ring);

/* How many of the first frames it has room for. A slot is the kernel's while its frame is queued.
 */
uint16_t transmit_ring_room(const struct transmit_ring *ring, struct rte_mbuf *const *frames,
			    uint16_t count);

/* Copies frames that it has room for. Returns how many the kernel took; the rest are never sent. */
uint16_t transmit_ring_send(struct transmit_ring *ring, struct rte_mbuf *const *frames,
			    uint16_t count);
