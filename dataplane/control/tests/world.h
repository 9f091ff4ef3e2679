/*
 * The real stages and control logic on one thread, under a clock that the test moves. Two tunnels
 * are each other's peer, over a port that hands back whatever it is given.
 */
#pragma once

#include "tunnels/wireguard/peer.h"

enum { LOG_ROOM = 4096 };
enum { KEEPALIVE = MESSAGE_TRANSPORT + 1, MESSAGE_KINDS };

struct side {
	struct tunnel *tunnel;
	struct peer *peer;
	struct peer_config peer_config;
	unsigned delivered;	  /* packets that reached it through the tunnel */
	bool mute[MESSAGE_KINDS]; /* what it sends is logged, and lost */
	struct {
		unsigned count;
		instant_t at[LOG_ROOM];
	} sent[MESSAGE_KINDS];
	struct initiation last_initiation;
	struct response last_response;
	uint8_t last_data[TRANSPORT_OVERHEAD + 32];
};

extern struct side a, b;
extern instant_t world_now;

void world_init(void);
int world_begin(void **state);
int world_end(void **state);

void send_data(struct side *from); /* arrives at the next pass() */
void pass(instant_t milliseconds);
void deliver_message(struct side *from, const void *message, unsigned len);
void reconfigure(struct side *side);
void mute_all(struct side *side, bool muted);
uint64_t drops(enum drop reason);
