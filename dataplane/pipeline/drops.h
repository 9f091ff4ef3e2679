/*
 * The ways to drop a packet, by the form that it has. Each counts it, now and then keeps a sample,
 * and frees it. A packet that is forwarded carries nothing for their sake: a sample's peer and
 * tunnel are looked up again. They are out of line, to keep the stages' own code small.
 */
#pragma once

#include "pipeline/batch.h"
#include "pipeline/counters.h"
#include "tunnels/wireguard/peer.h"

/* A cleartext IP packet if the interface is a tunnel; a frame if it is a port or NO_INTERFACE. */
void drop_on(struct counters *counters, struct rte_mbuf *buffer, unsigned interface_id,
	     enum drop reason, instant_t now);

/* A frame that belongs to none of its device's ports. */
void drop_on_device(struct counters *counters, struct rte_mbuf *frame, unsigned device_index,
		    enum drop reason, instant_t now);

void drop_frames(struct counters *counters, struct rte_mbuf **frames, unsigned frame_count,
		 enum drop reason);

/* Whether a packet with metadata has its next hop, and is a tunnel's outer packet. */
bool is_leaving_outside(struct rte_mbuf *buffer);

/* A buffer whose metadata says what it holds. */
void drop_with_metadata(struct counters *counters, struct rte_mbuf *buffer, enum drop reason,
			instant_t now);

/* An IP packet with a handshake message, whose metadata has its tunnel. The peer may be NULL. */
void drop_handshake(struct counters *counters, struct rte_mbuf *ip_packet, const struct peer *peer,
		    enum drop reason, instant_t now);

/* A batch's record with ACTION_DROP. */
void drop_record(struct counters *counters, const struct packet *packet, instant_t now);

/* These count and sample, and free nothing. */
void count_drop_with_metadata(struct counters *counters, struct rte_mbuf *buffer, enum drop reason,
			      instant_t now);
void count_drop_on(struct counters *counters, const uint8_t *bytes, unsigned len,
		   unsigned interface_id, enum drop reason, instant_t now);

/* A message of the gateway's own that was never made. What is not known is NULL. */
void count_unsent(struct counters *counters, const struct tunnel *tunnel, const struct endpoint *to,
		  enum drop reason);
