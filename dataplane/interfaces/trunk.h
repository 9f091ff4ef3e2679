/*
 * An open device, and which port has each of its VLANs. Trunks are made before the packet threads
 * start, and stay. Queues, bursts and load shedding are a trunk's; its ports come and go.
 */
#pragma once

#include "base/lock.h"
#include "devices/device.h"
#include "interfaces/interface.h"

enum { MAX_DEVICES = 16, MAX_INSTANCES = 64, DEVICE_NAME_SIZE = 128 };
enum { UNTAGGED = 0, HIGHEST_VLAN = 4094 };

struct trunk {
	struct rte_ether_addr mac;
	uint8_t index;
	/* With fewer queues than pipeline instances, they share a transmit queue under its lock. */
	bool shares_queues;
	bool is_bond;
	struct device *device;

	/* Port ids, or NO_INTERFACE. The first is the untagged port's while there is no other. */
	_Atomic uint16_t sole_port;
	_Atomic uint16_t ports_by_vlan[VLAN_IDS];

	rte_spinlock_t transmit_locks[MAX_INSTANCES];

	/* For the control thread alone. */
	char name[DEVICE_NAME_SIZE];
	unsigned mtu, tagged_ports;
	bool wants_inline_ipsec;
	bool has_carrier; /* as its ports' TAP interfaces show */
};

extern struct trunk trunks[MAX_DEVICES];
extern unsigned trunk_count;

/* For the device that `config` opened. `config->queues` is the number of pipeline instances. */
struct trunk *trunk_add(struct device *device, const struct device_config *config);
struct trunk *trunk_by_name(const char *name);
void trunk_assign(struct trunk *trunk, unsigned vlan, unsigned port_id); /* or NO_INTERFACE */
void trunks_close(void);

/* Pipeline instances beyond the device's queues receive nothing from it. */
static inline bool trunk_feeds_instance(const struct trunk *trunk, unsigned instance)
{
	return instance < trunk->device->queues;
}

static inline unsigned trunk_transmit(struct trunk *trunk, unsigned instance,
				      struct rte_mbuf **frames, unsigned count)
{
	struct device *device = trunk->device;

	if (!trunk->shares_queues)
		return device->ops->transmit(device, instance, frames, count);

	unsigned queue = instance % device->queues;

	lock_politely(&trunk->transmit_locks[queue]);
	count = device->ops->transmit(device, queue, frames, count);
	rte_spinlock_unlock(&trunk->transmit_locks[queue]);
	return count;
}
