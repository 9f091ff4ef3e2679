/*
 * Tells the responses that we have asked for from a flood. Each of our initiations lets one
 * response past the flood defences: the first that names its index. Only somebody on the path knows
 * that index, and even they can cause no more work than we did by initiating.
 */
#pragma once

#include "tunnels/wireguard/keypair.h"

/* For the control thread. */
void solicited_expect(uint32_t index);
void solicited_cancel(uint32_t index);

/* For any thread, and a message that is_handshake_message() has passed. True once an initiation. */
bool solicited_claim(const void *message);
