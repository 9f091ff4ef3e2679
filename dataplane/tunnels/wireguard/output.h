/* The protocol's own messages, from the control thread; and the packet threads' reports to it. */
#pragma once

#include "packet/punt.h"
#include "tunnels/wireguard/peer.h"

void wg_send_message(const struct tunnel *tunnel, const struct endpoint *to, const void *message,
		     unsigned len);

/* Through the packet path, like any data, so that its nonce comes from the same counter. */
void wg_send_keepalive(const struct peer *peer);

static_assert((int)PEER_IDS <= (int)REPORTED_IDS, "every peer can be reported at once");

static inline void wg_report(struct worker *worker, struct peer *peer, enum peer_event event)
{
	if (peer_raise(peer, event))
		queue_peer(worker, peer->id);
}
