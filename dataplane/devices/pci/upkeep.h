/* What a DPDK device's NICs need from the control thread. The operations are struct device_ops'. */
#pragma once

#include "devices/pci/ethdev.h"

bool ethdev_add_port(struct device *device, uint16_t vlan, unsigned linux_index,
		     struct error *error);
void ethdev_remove_port(struct device *device, uint16_t vlan);

/* Keeps each NIC's multicast list that of the TAP interfaces. Exits if a NIC needs a reset. */
void ethdev_tend(struct device *device, instant_t now);
