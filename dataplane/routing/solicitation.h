/* All that the dataplane can ask of the process that holds CAP_NET_ADMIN. */
#pragma once

#include <linux/netlink.h>

#include "interfaces/interface.h"

struct neighbour_request {
	uint8_t port;
	struct address neighbour;
};

/* Linux's indexes of the ports' TAP interfaces. */
struct tap_indexes {
	unsigned count, of[MAX_PORTS];
};

union solicitation_message {
	struct nlmsghdr header;
	char bytes[64];
};

/* Writes what has Linux resolve that neighbour. Returns false if the request is not sound. */
bool solicitation_write(union solicitation_message *message, const struct tap_indexes *taps,
			const struct neighbour_request *request);
