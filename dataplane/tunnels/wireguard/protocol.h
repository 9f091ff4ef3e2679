/* WireGuard's messages and constants, under the names of its paper. Numbers are little-endian. */
#pragma once

#include <assert.h>

#include "base/clock.h"
#include "crypto/aead.h"

enum {
	KEY_LEN = 32,
	HASH_LEN = 32,
	COOKIE_LEN = 16, /* and of a MAC */
	COOKIE_NONCE_LEN = 24,
	TIMESTAMP_LEN = 12,
	PADDING_MULTIPLE = 16,
};

enum message_type {
	MESSAGE_INITIATION = 1,
	MESSAGE_RESPONSE,
	MESSAGE_COOKIE_REPLY,
	MESSAGE_TRANSPORT,
};

#define REKEY_AFTER_MESSAGES (UINT64_C(1) << 60)
#define REJECT_AFTER_MESSAGES (UINT64_MAX - (UINT64_C(1) << 13))
#define REKEY_AFTER_TIME SECONDS(120)
#define REJECT_AFTER_TIME SECONDS(180)
#define REKEY_ATTEMPT_TIME SECONDS(90)
#define REKEY_TIMEOUT SECONDS(5)
#define REKEY_JITTER_MS 333
#define KEEPALIVE_TIMEOUT SECONDS(10)
#define COOKIE_LIFETIME SECONDS(120)
#define MIN_INITIATION_INTERVAL_MS 20

/* An initiator that only receives must renew its key while a keepalive can still be sent. */
#define REKEY_ON_RECEIVE_TIME (REJECT_AFTER_TIME - KEEPALIVE_TIMEOUT - REKEY_TIMEOUT)

/* They end an initiation and a response. */
struct __attribute__((packed)) macs {
	uint8_t mac1[COOKIE_LEN], mac2[COOKIE_LEN];
};

struct __attribute__((packed)) initiation {
	uint32_t type, sender;
	uint8_t ephemeral[KEY_LEN];
	uint8_t encrypted_static[KEY_LEN + AEAD_TAG_LEN];
	uint8_t encrypted_timestamp[TIMESTAMP_LEN + AEAD_TAG_LEN];
	struct macs macs;
};

struct __attribute__((packed)) response {
	uint32_t type, sender, receiver;
	uint8_t ephemeral[KEY_LEN];
	uint8_t encrypted_nothing[AEAD_TAG_LEN];
	struct macs macs;
};

struct __attribute__((packed)) cookie_reply {
	uint32_t type, receiver;
	uint8_t nonce[COOKIE_NONCE_LEN];
	uint8_t encrypted_cookie[COOKIE_LEN + AEAD_TAG_LEN];
};

struct __attribute__((packed)) transport_header {
	uint32_t type, receiver;
	uint64_t counter;
};

enum { TRANSPORT_OVERHEAD = sizeof(struct transport_header) + AEAD_TAG_LEN };

static_assert(sizeof(struct initiation) == 148, "fixed by the protocol");
static_assert(sizeof(struct response) == 92, "fixed by the protocol");
static_assert(sizeof(struct cookie_reply) == 64, "fixed by the protocol");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are used as they lie");

/* The type is a whole word, so its reserved bytes must be zero. */
static inline bool is_handshake_message(uint32_t type, unsigned len)
{
	return (type == MESSAGE_INITIATION && len == sizeof(struct initiation)) ||
	       (type == MESSAGE_RESPONSE && len == sizeof(struct response)) ||
	       (type == MESSAGE_COOKIE_REPLY && len == sizeof(struct cookie_reply));
}

/* To a multiple of 16, but never past the MTU. */
static inline unsigned padded_length(unsigned len, unsigned mtu)
{
	unsigned padded = (len + PADDING_MULTIPLE - 1) / PADDING_MULTIPLE * PADDING_MULTIPLE;

	return padded <= mtu ? padded : len > mtu ? len : mtu;
}
