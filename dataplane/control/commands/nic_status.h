/* What `status` says of a port that DPDK drives: the card's own view. */
#pragma once

#include <jansson.h>

#include "devices/device.h"

/* Adds `nic` to the port's entry; for another kind of device, nothing. */
void add_nic_status(json_t *port, struct device *device);
