/* The Noise IKpsk2 handshake as WireGuard uses it: only the computation, with no state of its own.
 */
#pragma once

#include <stddef.h>

#include "tunnels/wireguard/protocol.h"

struct identity {
	uint8_t private_key[KEY_LEN], public_key[KEY_LEN];
};

/* A handshake in progress. Its holder wipes it. */
struct noise {
	uint8_t hash[HASH_LEN], chaining_key[HASH_LEN];
	uint8_t ephemeral[KEY_LEN]; /* the initiator's: private on its side, public on the other */
};

struct transport_keys {
	uint8_t send[KEY_LEN], receive[KEY_LEN];
};

/* What is fixed between us and one peer. */
struct noise_peer {
	uint8_t public_key[KEY_LEN], preshared_key[KEY_LEN];
	uint8_t static_secret[KEY_LEN]; /* worked out at first need */
	bool has_static_secret;
};

void identity_set(struct identity *identity, const uint8_t private_key[KEY_LEN]);

/* BLAKE2s over two parts: keyed and of any length, or plain. */
void noise_mac(uint8_t *out, size_t out_len, const uint8_t *key, size_t key_len, const void *first,
	       size_t first_len, const void *second, size_t second_len);
void noise_hash(uint8_t out[HASH_LEN], const void *first, size_t first_len, const void *second,
		size_t second_len);

/* Each returns false for a forgery or a low-order key. Types, indices and MACs are the caller's. */
bool noise_write_initiation(struct noise *noise, const struct identity *self,
			    struct noise_peer *peer, const uint8_t timestamp[TIMESTAMP_LEN],
			    struct initiation *message);
bool noise_read_initiator(struct noise *noise, const struct identity *self,
			  const struct initiation *message, uint8_t public_key[KEY_LEN]);
bool noise_read_timestamp(struct noise *noise, const struct identity *self, struct noise_peer *peer,
			  const struct initiation *message, uint8_t timestamp[TIMESTAMP_LEN]);
bool noise_write_response(struct noise *noise, const struct noise_peer *peer,
			  struct response *message, struct transport_keys *keys);

/* Leaves `initiated` as it is, so that a forged response spoils nothing. */
bool noise_read_response(const struct noise *initiated, const struct identity *self,
			 const struct noise_peer *peer, const struct response *message,
			 struct transport_keys *keys);
