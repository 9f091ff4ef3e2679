/* What `status` says of a device that DPDK drives: the NIC's own view. */
#pragma once

#include <jansson.h>

#include "devices/device.h"

/* Adds `card` to the device's entry, and a bond's `members`; for another kind, nothing. */
void add_nic_status(json_t *entry, struct device *device);
