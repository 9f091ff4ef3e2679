/* DPDK for the tests and their tool. What cannot go on ends the process. */
#pragma once

#include "devices/pci/ethdev.h"

enum { CLIENT_RING_SLOTS = 1024 };

void eal_start(void);

/* `room` is for the frame, after the headroom. */
struct rte_mempool *eal_pool(const char *name, unsigned buffers, uint16_t room);

/* `name` is as DPDK has it, such as "net_null0". */
struct ethdev *eal_virtual_device(const char *name, const char *arguments,
				  const struct device_config *config, struct error *error);

/* DPDK's own memif client. It has connected, but its link comes up later. */
struct ethdev *eal_memif_client(const char *path, uint16_t queues, uint16_t buffer_size,
				struct rte_mempool *pool, struct error *error);
