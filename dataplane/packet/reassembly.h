/*
 * Puts together fragments that come from outside for the gateway. The classify stage owns it.
 * When it is full the oldest datagram gives way, so a flood cannot lock out honest fragments,
 * which follow each other closely. Zeroed, it is empty.
 */
#pragma once

#include "base/clock.h"
#include "net/ip.h"
#include "packet/fragment.h"

enum { REASSEMBLY_DATAGRAMS = 128, REASSEMBLY_BUFFERS = 512 };

struct datagram_name {
	uint8_t source[16], destination[16];
	uint32_t id;
	uint16_t protocol;
	uint8_t family;
	uint8_t zones; /* of its port: a piece from outside must not join one that counts as inside
			*/
};

struct piece {
	struct rte_mbuf *buffer; /* a whole frame */
	uint16_t header_len;	 /* from the IP header to the payload */
	uint16_t start, end;	 /* in the datagram's payload */
};

struct datagram {
	struct datagram_name name;
	instant_t expires_at;
	uint64_t serial;
	unsigned piece_count;	  /* 0 if the slot is free */
	unsigned received, total; /* payload bytes; the total is 0 until the last piece has come */
	struct piece pieces[MAX_FRAGMENTS];
};

struct reassembly {
	unsigned buffer_count;
	uint64_t next_serial;
	struct datagram datagrams[REASSEMBLY_DATAGRAMS];
};

/*
 * Takes a frame with a validated fragment of `len` bytes. Returns the whole packet in a frame if
 * this was the last piece missing, else NULL.
 */
struct rte_mbuf *reassemble(struct reassembly *reassembly, struct counters *counters,
			    struct rte_mbuf *frame, unsigned len, const struct transport *transport,
			    instant_t now);

void reassembly_expire(struct reassembly *reassembly, struct counters *counters, instant_t now);
