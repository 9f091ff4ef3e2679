/*
 * A NIC that encrypts and decrypts ESP as it passes: the 82599 and the X540, through rte_security.
 * It does nothing else; framing, sequence numbers, replay windows and selectors stay in software.
 *
 * A frame for the NIC is cleartext until it is on the wire, and removing any outbound SA is a
 * danger to all such frames: the driver zeroes that key, and also clears the bit that enables the
 * whole table, until it next adds an SA. So outbound SAs are removed only from an empty NIC:
 *
 *  ENCRYPTING --an SA is released--> PAUSING --no batch has a frame for it--> DRAINING
 *        ^                                                                       |
 *        +--- remove SAs, add one that stays again <--- the frames are sent -----+
 *
 * Software encrypts meanwhile. Everything here is the control thread's, unless it says otherwise.
 */
#pragma once

#include <rte_mbuf.h>
#include <stdalign.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/error.h"

enum {
	INLINE_INBOUND_SAS = 1024,
	INLINE_ADDRESSES = 128, /* that inbound SAs are addressed to */
	/*
	 * The NIC has 1,024, but the driver tells their transmit contexts apart by 8 bits of the
	 * index. It would encrypt one SA's packet with another's key.
	 */
	INLINE_OUTBOUND_SAS = 256,
};

enum { INLINE_SALT_LEN = 4, INLINE_LONGEST_KEY = 32 + INLINE_SALT_LEN };

/* For AES-GCM. */
struct inline_key {
	uint8_t bytes[INLINE_LONGEST_KEY]; /* the salt comes last */
	uint8_t len;			   /* 0 for any other cipher */
};

struct inline_sa_config {
	uint32_t spi; /* a number */
	bool is_inbound, is_ipv6;
	uint8_t source[16], destination[16]; /* unused bytes are zero */
	struct inline_key key;
};

/* An SA's place on a NIC. Packet threads read the first four, and the NIC frees it. */
struct inline_sa {
	struct inline_ipsec *nic;
	void *_Atomic session;		/* NULL while the NIC does not have it */
	uint16_t port;			/* the caller's number for the NIC */
	struct inline_sa_config config; /* the driver keeps a pointer to the key */

	struct inline_sa *next;
	bool is_released;
	uint8_t address_slot;
};

/* One direction. */
struct inline_table {
	struct inline_sa *first;
	unsigned count;
	bool has_failed; /* the driver has refused something, so its tables are unknown */
};

struct inline_ipsec {
	/* Packet threads read these three. */
	void *context;
	_Atomic bool is_encrypting;
	struct inline_queue {
		/* The queue's thread writes it. It is never less than the NIC has taken. */
		alignas(RTE_CACHE_LINE_SIZE) counter_t frames;
	} *queues;

	uint16_t dpdk_port, queue_count, transmit_ring;
	struct rte_mempool *sessions;
	struct inline_table inbound, outbound;
	struct inline_address {
		uint8_t bytes[16];
		unsigned users;
	} addresses[INLINE_ADDRESSES];
	enum { NIC_ENCRYPTING, NIC_PAUSING, NIC_DRAINING } state;
	uint64_t sent_at_start, sent_at_pause; /* by the NIC's own count */
	instant_t next_sweep_at;
};

/* How many ports have one; any thread reads it. It is constant once packet threads run. */
extern unsigned inline_nic_count;

/* Once the port has started, which empties the NIC's tables; and once it has stopped. */
struct inline_ipsec *inline_ipsec_open(uint16_t dpdk_port, uint16_t queue_count,
				       uint16_t transmit_ring, struct error *error);
void inline_ipsec_close(struct inline_ipsec *nic);

/* Call it after reclaim(). Returns whether it wants to be called again soon. */
bool inline_ipsec_tend(struct inline_ipsec *nic, instant_t now);

static inline struct inline_table *inline_table_of(struct inline_ipsec *nic, bool is_inbound)
{
	return is_inbound ? &nic->inbound : &nic->outbound;
}

/*
 * Takes a place, or returns NULL with a sentence in `why`. Publish the place before installing the
 * SA, so that the first packet that the NIC decrypts is expected.
 */
struct inline_sa *inline_sa_reserve(struct inline_ipsec *nic, uint16_t port,
				    const struct inline_sa_config *config, const char **why);
bool inline_sa_install(struct inline_sa *sa);
void inline_sa_release(void *sa); /* through retire() */

extern const char INLINE_NIC_HAS_FAILED[];

/* The rest is for packet threads. A session lasts until the batch has left; NULL means software. */
static inline void *inline_session_to_encrypt(const struct inline_sa *sa)
{
	return acquire(&sa->nic->is_encrypting) ? acquire(&sa->session) : NULL;
}

/* For a finished frame of raw ESP, with room for the tag and a fixed IP header. */
bool inline_mark_frame(const struct inline_sa *sa, void *session, struct rte_mbuf *frame);

/* Stands in for rte_eth_tx_burst(). */
uint16_t inline_transmit(struct inline_ipsec *nic, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count);
