/* The unit of work. One stage has a batch at a time, and hands it on whole. */
#pragma once

#include <rte_mbuf.h>

#include "interfaces/trunk.h"
#include "net/ip.h"
#include "tunnels/esp/tunnel.h"
#include "tunnels/wireguard/keypair.h"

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
	ACTION_ENCRYPT_ESP,
	ACTION_DECRYPT_ESP,
	ACTION_FORWARD, /* an IP packet as it is, by the next hop `route` */

	/* For the tx stage, once the replay window has had its say. */
	ACTION_TRANSMIT,	/* a finished frame, by `port` */
	ACTION_TRANSMIT_BY_NIC, /* likewise, but cleartext that only that port's NIC may get */
	ACTION_SEND_SLOWLY, /* an IP packet that needs fragmenting or a neighbour; see its metadata
			     */
	ACTION_PUNT,
	ACTION_SECOND_PASS, /* from one peer to another */
	ACTION_CONSUME,
	ACTION_REJECT, /* drop for `reason`, and tell the sender */
	ACTION_DROP,
};

/* What the crypto stage did with a packet's keypair or SA. */
enum outcome {
	OUTCOME_NONE,
	OUTCOME_ENCRYPTED,
	OUTCOME_DECRYPTED,
	OUTCOME_ENCRYPTED_ESP,
	OUTCOME_DECRYPTED_ESP
};

struct packet {
	struct rte_mbuf *buffer;
	uint8_t *bytes; /* the IP packet, or the text that is to be decrypted */
	union {
		struct keypair *keypair;
		struct sa *sa;
	};
	uint64_t counter;
	uint16_t len;	      /* of `bytes`; of the frame, once it is finished */
	uint16_t message_len; /* of the whole WireGuard message or ESP packet */
	union {
		uint16_t route;
		bool is_in_udp; /* ESP to decrypt */
	};
	uint16_t interface;	   /* where it came in */
	uint16_t outer_header_len; /* of the IP header that a decrypted packet came with */
	union {
		uint16_t port;	/* by which it is transmitted */
		uint8_t reason; /* for which it is dropped or rejected */
	};
	uint8_t action, outcome;
	uint8_t ecn;	 /* of the header that is about to become unreadable, or irrelevant */
	bool has_roamed; /* it did not come from the peer's endpoint */
};

static_assert(sizeof(struct packet) == 48, "four records fill three cache lines");

struct batch {
	instant_t now;
	uint64_t received_at; /* in TSC cycles */
	unsigned source;
	unsigned taken;	 /* by rx, with the frames that it dropped */
	bool has_chores; /* it is time to look at whatever is held */

	/* From rx to classify. A received frame is untagged, and has its port's id in `port`. */
	bool is_mixed; /* the frames may be of several ports */
	unsigned frame_count;
	struct rte_mbuf *frames[BURST];

	/* From classify on. */
	unsigned packet_count;
	struct packet packets[BATCH_ROOM];
};

/* Another core had these records last. Asked for together, their cache misses overlap. */
static inline void prefetch_records(const struct batch *batch, unsigned record_count, bool to_write)
{
	const char *end = (const char *)(batch->packets + record_count);

	for (const char *line = (const char *)batch->packets; line < end;
	     line += RTE_CACHE_LINE_SIZE) {
		if (to_write)
			__builtin_prefetch(line, 1);
		else
			__builtin_prefetch(line, 0);
	}
}

/* The headers that a packet to decrypt came with. Decrypting leaves them whole. */
static inline const struct udp_header *outer_udp(const struct packet *packet)
{
	return (const struct udp_header *)(packet->bytes - sizeof(struct transport_header)) - 1;
}

static inline const uint8_t *outer_ip(const struct packet *packet)
{
	return (const uint8_t *)outer_udp(packet) - packet->outer_header_len;
}

/* Likewise for ESP. The first is meaningless unless it came in UDP. */
static inline const struct udp_header *esp_outer_udp(const struct packet *packet)
{
	return (const struct udp_header *)(packet->bytes - esp_head_len(&packet->sa->cipher)) - 1;
}

static inline const uint8_t *esp_outer_ip(const struct packet *packet)
{
	return (const uint8_t *)(esp_outer_udp(packet) + !packet->is_in_udp) -
	       packet->outer_header_len;
}
