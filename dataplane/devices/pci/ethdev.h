/* A DPDK Ethernet device, one NIC or a bond of them: setting it up, and transmitting. */
#pragma once

#include <rte_spinlock.h>

#include "devices/pci/nic.h"

/* Powers of two, which the vector receive paths need. */
enum { ETHDEV_RECEIVE_RING = 2048, ETHDEV_TRANSMIT_RING = 1024 };

/* Up to `receivers`, constant while the device is open, but for the lock. */
struct ethdev {
	struct device device;
	struct bond *bond; /* NULL for one NIC */
	uint16_t port;	   /* DPDK's number for the bond, or else for the NIC */
	struct driver_traits traits;
	uint16_t receive_ring, transmit_ring; /* descriptors, on each NIC */
	bool may_chain;			      /* its driver may use only part of a buffer */
	bool filters_vlans;
	bool has_interrupts;
	rte_spinlock_t interrupt_lock; /* ixgbe has one mask for all queues */
	struct receiver *receivers;    /* one for each queue */

	unsigned nic_count;
	struct nic nics[MAX_BOND_MEMBERS];

	/* The control thread writes these. */
	_Atomic unsigned tap_of_vlan[VLAN_IDS]; /* its index in Linux; 0 where there is no port */
	int multicast_table;
	instant_t next_upkeep;
};

/*
 * Starts a NIC that DPDK has probed, or a bond of such: `ports` has DPDK's number for each. Its
 * close() frees it, and removes them.
 */
struct ethdev *ethdev_start(const uint16_t *ports, const struct device_config *config,
			    struct error *error);

bool is_ethdev(const struct device *device);

static inline struct ethdev *ethdev_of(struct device *device)
{
	return container_of(device, struct ethdev, device);
}
