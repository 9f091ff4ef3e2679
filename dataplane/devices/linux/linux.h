/* linux:INTERFACE, an Ethernet device that stays with its kernel driver, through AF_PACKET. */
#pragma once

#include "devices/device.h"

/* On every frame sent, so that a firewall can tell them from the kernel's own. */
enum { LINUX_PORT_MARK = 0x70656e73 };

struct device *linux_open(const char *name, const struct device_config *config,
			  struct error *error);
