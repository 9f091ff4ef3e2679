/* What the protocol needs from the rest of the program. The unit tests supply their own. */
#pragma once

#include "tunnels/wireguard/peer.h"

void wg_send_message(const struct tunnel *tunnel, const struct endpoint *to, const void *message,
		     unsigned len);

/* Through the packet path, like any data, so that its nonce comes from the same counter. */
void wg_send_keepalive(const struct peer *peer);

/* A peer has a new key to send under; packets may have been waiting for it. */
void wg_release_held_packets(void);

uint64_t wg_unix_ms(void);
