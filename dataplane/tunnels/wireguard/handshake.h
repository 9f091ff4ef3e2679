/* Sends initiations and deals with every handshake message that arrives. Control thread. */
#pragma once

#include "tunnels/wireguard/peer.h"

struct handshake_counters {
	uint64_t initiated, answered, completed, cookies_sent;
};

extern struct handshake_counters handshake_counters;

/*
 * For a message that is_handshake_message() has passed. Returns why it was refused, if it was, and
 * sets `named` if it got as far as finding the message's peer.
 */
enum drop handshake_receive(struct tunnel *tunnel, const void *message, unsigned len,
			    const struct endpoint *sender, bool under_load, instant_t now,
			    const struct peer **named);

/* Sends one initiation, with a new ephemeral key, if the peer has an endpoint. */
void handshake_initiate(struct peer *peer, instant_t now);

/* Erases our pending initiation, if there is one. */
void handshake_abandon(struct peer *peer);

/* Sets the local address to the one that the routes suggest, or to none. */
void handshake_choose_source(struct endpoint *endpoint);
