/* A network port. Ports are made before the packet threads start, and never move. */
#pragma once

#include "base/lock.h"
#include "devices/device.h"
#include "interfaces/interface.h"

enum { MAX_PORT_MTU = 9216, MAX_INSTANCES = 64 };

struct port {
	struct interface interface;
	struct rte_ether_addr mac;
	struct device *device;
	struct capture *_Atomic capture; /* usually NULL; the control thread sets it */
	bool wants_inline_ipsec;
	/* With fewer queues than lanes, lanes share a transmit queue under its lock. */
	bool shares_queues;
	rte_spinlock_t transmit_locks[MAX_INSTANCES];
};

extern struct port ports[MAX_PORTS];
extern unsigned port_count;

/* `device->queues` is the number of lanes. */
struct port *port_open(const char *name, enum zone zone, const struct device_config *device,
		       struct error *error);
void ports_close(void);

/* Lanes beyond the device's queues receive nothing from it. */
static inline bool port_feeds_instance(const struct port *port, unsigned instance)
{
	return instance < port->device->queues;
}

static inline unsigned port_transmit(struct port *port, unsigned instance, struct rte_mbuf **frames,
				     unsigned count)
{
	struct device *device = port->device;

	if (!port->shares_queues)
		return device->ops->transmit(device, instance, frames, count);

	unsigned queue = instance % device->queues;

	lock_politely(&port->transmit_locks[queue]);
	count = device->ops->transmit(device, queue, frames, count);
	rte_spinlock_unlock(&port->transmit_locks[queue]);
	return count;
}
