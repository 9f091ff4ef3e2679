/* The receive queues of a DPDK Ethernet device. The operations are those of struct device_ops. */
#pragma once

#include "devices/pci/ethdev.h"

/*
 * A driver is always asked for this many frames. Vector paths round a request down to a multiple
 * of their width, and i40e's refills no more descriptors than this in one call.
 */
enum { RECEIVE_STEP = 32 };

/* Belongs to the thread that receives from the queue. */
struct receiver {
	int interrupt_fd; /* an eventfd of DPDK's, if the device has interrupts */
	bool is_armed;
	uint8_t calls; /* counts round, for a bond */
	/* Frames that the driver has given, and the caller had no room for. */
	uint16_t next, end;
	struct rte_mbuf *waiting[RECEIVE_STEP];
} __rte_cache_aligned;

/* Once the port has started, with or without interrupts; and before it stops. */
void receivers_create(struct ethdev *ethdev, bool has_interrupts);
void receivers_destroy(struct ethdev *ethdev);

uint16_t ethdev_receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room);
bool ethdev_is_backed_up(struct device *device, uint16_t queue);
struct backlog ethdev_backlog(struct device *device, uint16_t queue);
int ethdev_wakeup_fd(struct device *device, uint16_t queue);
