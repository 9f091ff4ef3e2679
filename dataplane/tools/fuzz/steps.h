/*
 * An input is a row of steps: the five bytes of a header, and then the step's own. What a sender
 * must get right, such as lengths, checksums and tags, is put right unless the flags say not to.
 */
#pragma once

#include "tools/fuzz/site.h"

enum { STEP_ROOM = MAX_PACKET_LEN + 512 };

enum step_flag {
	IS_IPV6 = 1,
	KEEPS_ADDRESSES = 2, /* otherwise the first byte of each names a place */
	KEEPS_LENGTHS = 4,
	KEEPS_CHECKSUMS = 8,
	JOINS_NEXT = 16, /* in one burst */
};

/* In a step's `choice`, above the number of a port, a peer or an SA. */
enum { WHICH = 7, OVER_IPV6 = 8, HAS_ROAMED = 16, OTHERWISE = 32, ECN_SHIFT = 6 };

struct step {
	uint8_t choice, flags;
	unsigned round; /* of its repeats */
	unsigned len;	/* its own bytes, and any zeros that the header adds */
	uint8_t *bytes; /* with STEP_ROOM behind, and as much before */
};

typedef void step_call(const struct step *step);

void play_steps(step_call *const *calls, unsigned call_count, const uint8_t *input, size_t len);

/* frames.c */
step_call from_inside, from_outside, from_linux, whole_frame, super_frame, let_time_pass;

/* wireguard.c */
step_call any_message, initiation, response, cookie_reply, encrypted_by_peer;

/* esp.c */
step_call any_esp, encrypted_text, encrypted_by_sa;

/* packets.c */
void mend_packet(const struct step *step); /* its bytes are an IP packet */
void send_packet(unsigned port, uint8_t *ip, unsigned len);

/* From a far end, in UDP to that port or, for 0, as raw ESP. A long one goes in fragments. */
void send_outer(const struct step *step, uint16_t port, uint8_t *payload, unsigned len);
