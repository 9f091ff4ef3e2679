/*
 * Spreads our initiations out, so that thousands which fall due together neither fill the queues on
 * the way nor keep the control thread from the responses. Control thread.
 *
 * Peers wait in two queues that take turns. One with traffic is urgent, and so does not wait behind
 * all the idle ones after a restart.
 */
#pragma once

#include "tunnels/wireguard/peer.h"

enum { INITIATIONS_PER_SECOND = 2000, INITIATION_BURST = 64 };

/* A peer that is in that queue already keeps its place. */
void pacer_enqueue(struct peer *peer, bool is_urgent);
void pacer_cancel(struct peer *peer);
bool pacer_is_empty(void);

/* The peer that may initiate now, or NULL. */
struct peer *pacer_dequeue(instant_t now);
