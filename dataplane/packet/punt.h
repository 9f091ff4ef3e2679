/* The ways out of the packet path, to the control thread. Each takes its buffer. */
#pragma once

#include "packet/worker.h"

/* The buffer is a frame if the interface is a port, and an IP packet if it is a tunnel. */
void punt_to_linux(struct worker *worker, struct rte_mbuf *buffer, enum punt kind,
		   unsigned interface_id, instant_t now);

/* With no limit but the queue. Returns false, and leaves the buffer, if that is full. */
bool punt(struct worker *worker, enum punt kind, struct rte_mbuf *buffer);

/* Drops cleartext and has its sender told. Its metadata says where it came in, and any MTU. */
void reject(struct worker *worker, struct rte_mbuf *ip_packet, enum drop reason, instant_t now);

/* Asks for ARP or ND. Returns false if too many requests are waiting. */
bool solicit(struct worker *worker, unsigned port, const struct address *neighbour);

void queue_peer(struct worker *worker, uint32_t id);
