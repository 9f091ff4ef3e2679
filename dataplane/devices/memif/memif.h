/* memif:PATH, a shared-memory link to one client at a time, carried by DPDK's net_memif. */
#pragma once

#include "devices/device.h"

struct device *memif_open(const char *path, const struct device_config *config,
			  struct error *error);
