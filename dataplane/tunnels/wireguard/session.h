/*
 * A peer's keypairs. All of them open packets; one encrypts.
 *
 *   we initiated:  new -> current -> previous -> erased
 *   we responded:  new -> next, and when data arrives under it: next -> current -> previous
 *   both at once:  each end encrypts under the key that it initiated. The peer's stays in `next`,
 *                  only to open, and on its next initiation: next -> crossed -> erased
 *
 * The tx stage confirms `next` by switching `sending` to it, so that the reply to that very packet
 * uses the new key. The control thread moves the pointers afterwards.
 */
#pragma once

#include "tunnels/wireguard/peer.h"

/* For the tx stage. Returns whether this call was the one that confirmed it. */
bool session_confirm(struct keypair *keypair);

/* The rest is for the control thread. */
void session_add(struct peer *peer, struct keypair *keypair);
void session_settle(struct peer *peer);			      /* catches up with a confirmation */
void session_erase_expired(struct peer *peer, instant_t now); /* of those that only open */
void session_erase_all(struct peer *peer);
