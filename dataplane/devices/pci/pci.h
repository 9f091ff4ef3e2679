/* pci:ADDRESS, a NIC on vfio-pci that DPDK probes while it starts; and bond:NAME, several such. */
#pragma once

#include "devices/device.h"

/* The address in a device's name, or NULL if it is of another kind. */
const char *pci_address(const char *name);

/* The NUMA node of the device so named; -1 unless it is a probed NIC that has one. */
int pci_node(const char *name);

struct device *pci_open(const struct device_config *config, struct error *error);
