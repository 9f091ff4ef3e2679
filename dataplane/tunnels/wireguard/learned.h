/*
 * Endpoints that were learned from a peer's packets. The agent collects and stores them, and
 * restores them into the next dataplane. A restored one may be out of date, so until a handshake
 * completes, initiations go to it and to the configured one in turn.
 */
#pragma once

#include "tunnels/wireguard/peer.h"

/* For any thread: the peer has proved where it is, by a whole handshake or by data. */
void learned_note(const struct peer *peer);

/* The rest is for the control thread. */
bool learned_has_news(void);
struct peer *learned_take_news(void); /* a peer that was noted, or NULL */

/* With port 0 if the peer is at its configured endpoint. */
struct endpoint learned_endpoint(const struct peer *peer);

/* Initiates to it, unless the peer has been heard from. One with port 0 undoes that. */
void learned_restore(struct peer *peer, struct endpoint endpoint);

/* Moves a peer with a restored endpoint to where its next initiation is to go. */
void learned_try_next(struct peer *peer);
