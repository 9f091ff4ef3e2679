/* All that the dataplane can ask of the process that holds CAP_NET_ADMIN. */
#pragma once

#include <linux/netlink.h>

#include "interfaces/interface.h"

struct neighbour_request {
	uint16_t port;
	struct address neighbour;
};

/* Linux's indexes of the ports' TAP interfaces, by id; or 0. */
struct tap_indexes {
	unsigned of[PORT_IDS];
};

union solicitation_message {
	struct nlmsghdr header;
	char bytes[64];
};

/* Writes what has Linux resolve that neighbour. Returns false if the request is not sound. */
bool solicitation_write(union solicitation_message *message, const struct tap_indexes *taps,
			const struct neighbour_request *request);
