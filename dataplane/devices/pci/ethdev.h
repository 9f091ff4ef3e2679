/* Any DPDK Ethernet device: setting it up, transmitting, and its link and losses. */
#pragma once

#include <rte_spinlock.h>

#include "base/atomics.h"
#include "devices/device.h"
#include "devices/pci/drivers.h"
#include "devices/pci/ethdev_multicast.h"

/* Powers of two, which the vector receive paths need. */
enum { ETHDEV_RECEIVE_RING = 2048, ETHDEV_TRANSMIT_RING = 1024 };

/* Up to `receivers`, constant while the device is open, but for the losses and the lock. */
struct ethdev {
	struct device device;
	struct driver_traits traits;
	struct device_losses losses; /* the control thread's */
	uint16_t port;
	uint16_t receive_ring, transmit_ring; /* descriptors */
	bool may_chain;			      /* its driver may use only part of a buffer */
	bool has_interrupts;
	rte_spinlock_t interrupt_lock; /* ixgbe has one mask for all queues */
	struct receiver *receivers;    /* one for each queue */

	_Atomic bool needs_reset;	   /* any of DPDK's threads may set it */
	struct multicast_filter multicast; /* the control thread's */
};

/* Starts a port that DPDK has probed. Its close() frees it, and removes the port. */
struct ethdev *ethdev_start(uint16_t port, const struct device_config *config, struct error *error);

bool is_ethdev(const struct device *device);

static inline struct ethdev *ethdev_of(struct device *device)
{
	return container_of(device, struct ethdev, device);
}
