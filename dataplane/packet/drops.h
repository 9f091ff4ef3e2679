/*
 * The ways to drop a packet, by the form that it has. Each counts it, now and then keeps a sample,
 * and frees it. A packet that is forwarded carries nothing for their sake: a sample's peer and
 * tunnel are looked up again. They are out of line, to keep the stages' own code small.
 */
#pragma once

#include "net/endpoint.h"
#include "packet/batch.h"
#include "packet/counters.h"

/* What is known of a dropped packet's far end: one of these three. */
struct clue {
	uint32_t claim;
	const struct address *behind; /* an address behind the sample's tunnel */
	const uint8_t *message;	      /* of an outer packet; nothing vouches for it */
	bool is_inbound;	      /* the message is */
};

/*
 * A protocol puts its own here with its first tunnel. It fills in a sample's tunnel and peer, or
 * returns false if the clue is not about it.
 */
extern const struct namer {
	bool (*name)(struct drop_sample *sample, struct clue clue);
} *_Atomic namers[INTERFACE_KINDS];

/* Returns whether to keep a sample. */
static __rte_always_inline bool count_drop(struct counters *counters, enum drop reason,
					   instant_t now)
{
	count(&counters->drops[reason], 1);
	return sample_is_due(&counters->samples, reason, now);
}

void name_endpoint(struct drop_sample *sample, const struct endpoint *endpoint);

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

/* These count and sample, and free nothing. */
void count_drop_with_metadata(struct counters *counters, struct rte_mbuf *buffer, enum drop reason,
			      instant_t now);
void count_drop_on(struct counters *counters, const uint8_t *bytes, unsigned len,
		   unsigned interface_id, enum drop reason, instant_t now);

/* A message of the gateway's own that was never made. The endpoint may be NULL. */
void count_unsent(struct counters *counters, unsigned tunnel_id, const struct endpoint *to,
		  enum drop reason);
