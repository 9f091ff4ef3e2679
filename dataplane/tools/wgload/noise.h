/* WireGuard's messages and cryptography (whitepaper, section 5.4). No I/O here. */
#ifndef NOISE_H
#define NOISE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the message structures below assume a little-endian host"
#endif

enum { WG_KEY_LEN = 32, WG_TAG_LEN = 16, WG_MAC_LEN = 16, WG_TIMESTAMP_LEN = 12 };
enum { WG_INITIATION = 1, WG_RESPONSE = 2, WG_COOKIE = 3, WG_TRANSPORT = 4 };

struct wg_initiation {
	uint32_t type, sender;
	uint8_t ephemeral[WG_KEY_LEN];
	uint8_t identity[WG_KEY_LEN + WG_TAG_LEN];
	uint8_t timestamp[WG_TIMESTAMP_LEN + WG_TAG_LEN];
	uint8_t mac1[WG_MAC_LEN], mac2[WG_MAC_LEN];
} __attribute__((packed));

struct wg_response {
	uint32_t type, sender, receiver;
	uint8_t ephemeral[WG_KEY_LEN];
	uint8_t empty[WG_TAG_LEN];
	uint8_t mac1[WG_MAC_LEN], mac2[WG_MAC_LEN];
} __attribute__((packed));

struct wg_cookie {
	uint32_t type, receiver;
	uint8_t nonce[24];
	uint8_t cookie[WG_MAC_LEN + WG_TAG_LEN];
} __attribute__((packed));

struct wg_transport {
	uint32_t type, receiver;
	uint64_t counter;
	uint8_t data[];
} __attribute__((packed));

enum { WG_OVERHEAD = sizeof(struct wg_transport) + WG_TAG_LEN };

struct wg_identity {
	uint8_t private_key[WG_KEY_LEN], public_key[WG_KEY_LEN];
	uint8_t remote_key[WG_KEY_LEN];
};

struct wg_handshake {
	uint8_t chain[WG_KEY_LEN], hash[WG_KEY_LEN], ephemeral_private[WG_KEY_LEN];
	uint32_t local_index;
	uint8_t mac1[WG_MAC_LEN], cookie[WG_MAC_LEN];
};

struct wg_session {
	uint8_t send_key[WG_KEY_LEN], receive_key[WG_KEY_LEN];
	uint32_t local_index, remote_index;
	uint64_t send_counter;
};

/* As initiator: build the first message, then turn the response into a session. */
bool wg_initiate(const struct wg_identity *id, struct wg_handshake *hs, struct wg_initiation *out);
bool wg_complete(const struct wg_identity *id, const struct wg_handshake *pending,
		 const struct wg_response *in, struct wg_session *session);

/* A gateway under load answers with this instead. Later initiations carry its cookie. */
bool wg_take_cookie(const struct wg_identity *id, struct wg_handshake *pending,
		    const struct wg_cookie *in);

/* As responder: check an initiation and build the response and the session. */
bool wg_respond(const struct wg_identity *id, const struct wg_initiation *in,
		struct wg_response *out, struct wg_session *session);

/* Encrypts the `len` bytes at msg->data in place, with the session's next counter. */
void wg_seal(struct wg_session *session, struct wg_transport *msg, size_t len);

/* Decrypts a whole message of `len` >= WG_OVERHEAD bytes into `plain`. */
bool wg_open(const struct wg_session *session, const struct wg_transport *msg, size_t len,
	     uint8_t *plain);

#endif
