/* The ways out of the packet path, to the control thread. Each takes the buffer that it is given.
 */
#pragma once

#include "pipeline/worker.h"
#include "tunnels/wireguard/peer.h"

/* The buffer is a frame if the interface is a port, and an IP packet if it is a tunnel. */
void punt_to_linux(struct worker *worker, struct rte_mbuf *buffer, enum punt kind,
		   unsigned interface_id, instant_t now);

void punt_handshake(struct worker *worker, struct rte_mbuf *ip_packet, const struct tunnel *tunnel,
		    const void *message);

/* Drops cleartext and has its sender told. Its metadata says where it came in, and any MTU. */
void reject(struct worker *worker, struct rte_mbuf *ip_packet, enum drop reason, instant_t now);

/* Asks for ARP or ND. Returns false if too many requests are waiting. */
bool solicit(struct worker *worker, unsigned port, const struct address *neighbour);

void queue_peer(struct worker *worker, const struct peer *peer);

static inline void report(struct worker *worker, struct peer *peer, enum peer_event event)
{
	if (peer_raise(peer, event))
		queue_peer(worker, peer);
}
