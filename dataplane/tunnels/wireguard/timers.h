/*
 * Every timer of the protocol, on the control thread.
 *
 * Packet threads set no timers. They stamp a peer's activity, and each visit works out from the
 * stamps what is due. No deadline is nearer to its stamp than KEEPALIVE_TIMEOUT, so visiting a
 * peer that has keys at least that often misses none.
 *
 *   initiating  an initiation every 5 s and some jitter, for 90 s. It begins when a packet finds
 *               no key or a worn one, when data has gone unanswered for 15 s, or on request.
 *               Each initiation awaits its turn in the pacer
 *   keepalive   10 s after data that we have not acknowledged; and the persistent one
 *   erasing     a key that only decrypts, once it has expired; all, 540 s after the last handshake
 */
#pragma once

#include "tunnels/wireguard/peer.h"

/* Makes at most `limit` visits and as many initiations, and returns when the next is due. */
instant_t timers_run(instant_t now, unsigned limit);

/* Takes in what packet threads have raised. */
void timers_handle_events(struct peer *peer);

void timers_session_derived(struct peer *peer, instant_t now);
void timers_handshake_complete(struct peer *peer);

/* Unless the peer has a key to send under. It may not know that its session is gone. */
void timers_start_initiating(struct peer *peer);

/* For a replaced key: erases the sessions and any handshake, and initiates if there was one. */
void timers_reset(struct peer *peer);
