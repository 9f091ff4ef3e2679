/* One transmit queue of a linux: device: a socket of its own, which receives nothing. */
#pragma once

#include <rte_mbuf.h>
#include <stdbool.h>

/* The queue's thread writes it. */
struct transmit_queue {
	int fd;
	bool joins_udp; /* until the kernel refuses, as any before 6.2 does */
	bool joins_tagged;
};

/* False, with errno set and a descriptor of -1, if it fails. */
bool transmit_queue_open(struct transmit_queue *queue, int ifindex, uint16_t mtu);

/* As transmit() in struct device_ops. */
uint16_t transmit_queue_send(struct transmit_queue *queue, struct rte_mbuf **frames,
			     uint16_t count);
