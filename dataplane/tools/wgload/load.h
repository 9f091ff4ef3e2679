/* The measurements. Each prints one JSON line. */
#ifndef LOAD_H
#define LOAD_H

#include "peer.h"

enum { MAX_WINDOWS = 99 };

enum direction {
	ENCRYPT,
	DECRYPT,
	BOTH, /* those two at once */
	ESP_ENCRYPT,
	ESP_DECRYPT,
	ROUTE,	      /* from the LAN to the second LAN, in the clear */
	FORWARD,      /* ENCRYPT's way and work, through a plain wire: for the rig's ceiling */
	FORWARD_BACK, /* the same for DECRYPT */
	COUNT,	      /* ENCRYPT's load; counts any IPv4 on the WAN, unchecked: for other tunnels */
	HANDSHAKE,
	DIRECTIONS
};

extern const char *const direction_names[DIRECTIONS];

struct load_config {
	unsigned windows, verify_every;
	double window_seconds;
};

struct load_case {
	enum direction direction;
	struct shape shape;
	double rate; /* packets a second; 0 for as many as the gateway takes */
};

static inline bool is_wireguard(enum direction direction)
{
	return direction == ENCRYPT || direction == DECRYPT || direction == BOTH;
}

static inline bool is_esp(enum direction direction)
{
	return direction == ESP_ENCRYPT || direction == ESP_DECRYPT;
}

/* Both return false if the gateway failed: no handshake, nothing delivered, a wrong packet. */
bool measure_throughput(struct peer *peer, const struct load_config *config,
			struct load_case wanted);
bool measure_handshakes(struct peer *peer, const struct load_config *config);

#endif
