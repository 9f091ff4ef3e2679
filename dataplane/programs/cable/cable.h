/* Numbered frames from one port to another, over a cable between them, on one thread. */
#pragma once

#include "devices/device.h"

struct cable {
	struct device *from, *to;
	struct rte_ether_addr source, destination;
};

struct crossing {
	uint64_t sent, arrived, damaged, reordered;
	uint64_t queues; /* a bit for each that received */
	double seconds;
};

/* Sends for so long, or one frame if that is 0, and waits for them all. */
struct crossing cable_cross(struct cable cable, unsigned frame_len, unsigned milliseconds);

/* Whether a frame raises the interrupt of the queue that receives it. */
bool cable_wakes(struct cable cable);
