/* pci:ADDRESS, a card on vfio-pci that DPDK drives. DPDK probes it while it starts. */
#pragma once

#include "devices/device.h"

/* The address in a device's name, or NULL if it is of another kind. */
const char *pci_address(const char *name);

/* The NUMA node of the device so named; -1 unless it is a probed card that has one. */
int pci_node(const char *name);

struct device *pci_open(const struct device_config *config, struct error *error);
