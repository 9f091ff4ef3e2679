/* One transmit queue of a linux: device: sockets of its own, which receive nothing. */
#pragma once

#include <rte_mbuf.h>
#include <stdbool.h>

#include "devices/linux/transmit_ring.h"

/* The queue's thread writes it. */
struct transmit_queue {
	int fd;
	struct transmit_ring ring;
	bool joins_udp; /* until the kernel refuses, as any before 6.2 does */
	bool joins_tagged;
};

/* False, with errno set, if it fails. It must be closed even then. */
bool transmit_queue_open(struct transmit_queue *queue, int ifindex, uint16_t mtu);
void transmit_queue_close(struct transmit_queue *queue);

/* As transmit() in struct device_ops. */
uint16_t transmit_queue_send(struct transmit_queue *queue, struct rte_mbuf **frames,
			     uint16_t count);

/* Likewise, from another thread than the queue's. It joins nothing. */
uint16_t transmit_queue_send_beside(const struct transmit_queue *queue, struct rte_mbuf **frames,
				    uint16_t count);
