/* One NIC that DPDK drives: all of a pci: device, or a member of a bond. */
#pragma once

#include <rte_ethdev.h>

#include "base/atomics.h"
#include "devices/device.h"
#include "devices/pci/drivers.h"
#include "devices/pci/nic_multicast.h"

struct nic {
	char name[32]; /* "pci:0000:3b:00.0" */
	uint16_t port; /* DPDK's number for it */
	struct driver_traits traits;
	struct rte_ether_addr own_mac;
	_Atomic bool needs_reset; /* any of DPDK's threads may set it */

	/* The control thread's. */
	struct device_losses losses;
	struct multicast_filter multicast;
};

/* Of a port that DPDK has probed. Even if it fails, nic_close() must follow. */
bool nic_open(struct nic *nic, const char *name, uint16_t port, uint16_t mtu, struct error *error);
/* Once it has stopped. Removes it from DPDK. */
void nic_close(struct nic *nic);

bool nic_set_mac(struct nic *nic, struct rte_ether_addr mac, struct error *error);
struct device_losses nic_losses(struct nic *nic);

struct nic_link {
	bool is_up;
	uint32_t speed_mbps; /* 0 if it is down, or the driver does not tell */
};

struct nic_link nic_link(const struct nic *nic);

/* A driver asks for a reset when its NIC has stopped, and must be set up from the beginning. */
int nic_follow_resets(struct nic *nic); /* 0, or a negative errno */
/* For the thread that started the NIC, about once a second: it runs the driver's watchdog. */
bool nic_needs_reset(struct nic *nic);
