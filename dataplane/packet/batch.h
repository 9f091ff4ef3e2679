/* The unit of work. One stage has a batch at a time, and hands it on whole. */
#pragma once

#include <rte_mbuf.h>
#include <stdalign.h>

#include "base/clock.h"
#include "interfaces/trunk.h"
#include "net/ip.h"
#include "routing/next_hops.h"

enum {
	BURST = 64,
	/* Fragments and released packets can make a batch larger than its burst. */
	BATCH_ROOM = 8 * BURST,
	/* A batch's source is a trunk's index, or this. */
	SOURCE_INJECTED = MAX_DEVICES,
};

/* What the next stage is to do with a packet. */
enum action {
	/* For the crypto stage. */
	ACTION_ENCRYPT,
	ACTION_DECRYPT,
	ACTION_FORWARD, /* an IP packet as it is, by the next hop `route` */

	/* For the tx stage, once the replay window has had its say. */
	ACTION_TRANSMIT,	/* a frame whose Ethernet header lies before `bytes`, by `port` */
	ACTION_TRANSMIT_BY_NIC, /* likewise, but cleartext that only that port's NIC may get */
	ACTION_SEND_SLOWLY,	/* an IP packet with metadata, to fragment or to resolve */
	ACTION_PUNT,
	ACTION_SECOND_PASS, /* from one peer to another */
	ACTION_CONSUME,
	ACTION_REJECT, /* drop for `reason`, and tell the sender */
	ACTION_DROP,
};

/* What the crypto stage did with a packet's key. */
enum outcome { OUTCOME_NONE, OUTCOME_ENCRYPTED, OUTCOME_DECRYPTED };

struct packet {
	struct rte_mbuf *buffer;
	uint8_t *bytes; /* the IP packet, or the text that is to be decrypted */
	void *key;	/* which only its protocol can read; NULL if it is just forwarded */
	uint64_t counter;
	uint16_t len;	      /* of `bytes`; of the frame, once it is finished */
	uint16_t message_len; /* with the protocol's header, padding and tag */
	uint16_t interface;   /* where it came in */
	union {
		uint16_t route; /* by which it is to be forwarded */
		uint16_t port;	/* by which it is transmitted */
		uint8_t reason; /* for which it is dropped or rejected */
	};
	uint16_t flow_hash; /* 0 until flow_hash_of() is asked */

	/* How far before `bytes` the headers are that a packet to decrypt came with; else 0. */
	uint16_t outer_ip_offset;
	uint8_t outer_udp_offset : 7;
	bool has_roamed : 1; /* those headers are not its far end's */

	uint8_t ecn; /* of the header that is about to become unreadable, or irrelevant */
	uint8_t action;
	uint8_t protocol : 4; /* the kind of the key's tunnel */
	uint8_t outcome : 4;
};

static_assert(sizeof(struct packet) == 48, "four records fill three cache lines");

/* All but the two arrays is in one cache line, since each stage may be on another core. */
struct batch {
	counter_t done;	    /* on a conveyor: its number plus one, once crypto has finished it */
	uint64_t handed_at; /* to the conveyor's queue that it is in; TSC cycles */
	instant_t now;
	uint64_t received_at; /* in TSC cycles */
	unsigned source;
	unsigned taken;	 /* by rx, with the frames that it dropped */
	bool has_chores; /* it is time to look at whatever is held */

	/* From rx to classify. A received frame is untagged, and has its port's id in `port`. */
	bool is_mixed; /* the frames may be of several ports */
	unsigned frame_count;

	/* From classify on. */
	uint8_t to_encrypt, to_decrypt; /* a bit for each protocol that has such packets */
	bool has_forwards;
	unsigned packet_count;

	alignas(RTE_CACHE_LINE_SIZE) struct rte_mbuf *frames[BURST];
	struct packet packets[BATCH_ROOM];
};

static_assert(offsetof(struct batch, frames) == RTE_CACHE_LINE_SIZE, "see above");

/* Another core had these records last. Asked for together, their cache misses overlap. */
static inline void prefetch_records(const struct batch *batch, unsigned first, unsigned end)
{
	for (const char *line = (const char *)(batch->packets + first);
	     line < (const char *)(batch->packets + end); line += RTE_CACHE_LINE_SIZE)
		__builtin_prefetch(line, 1);
}

/* Decrypting leaves these two whole. */
static inline const uint8_t *outer_ip(const struct packet *packet)
{
	return packet->bytes - packet->outer_ip_offset;
}

static inline const struct udp_header *outer_udp(const struct packet *packet)
{
	return (const void *)(packet->bytes - packet->outer_udp_offset);
}

/* For valid cleartext of that length. */
static inline uint16_t flow_hash_of(struct packet *packet, unsigned len)
{
	if (!packet->flow_hash)
		packet->flow_hash = flow_hash(packet->bytes, len);
	return packet->flow_hash;
}
