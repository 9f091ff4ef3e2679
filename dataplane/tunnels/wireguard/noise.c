#include "tunnels/wireguard/noise.h"

#include <blake2.h>
#include <sodium.h>
#include <string.h>

static const char CONSTRUCTION[] = "Noise_IKpsk2_25519_ChaChaPoly_BLAKE2s";
static const char IDENTIFIER[] = "WireGuard v1 zx2c4 Jason@zx2c4.com";
static const uint8_t ZERO_NONCE[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];

void identity_set(struct identity *identity, const uint8_t private_key[KEY_LEN])
{
	memcpy(identity->private_key, private_key, KEY_LEN);
	identity->private_key[0] &= 248;
	identity->private_key[31] = (identity->private_key[31] & 127) | 64;
	crypto_scalarmult_base(identity->public_key, identity->private_key);
}

void noise_mac(uint8_t *out, size_t out_len, const uint8_t *key, size_t key_len, const void *first,
	       size_t first_len, const void *second, size_t second_len)
{
	blake2s_state state;

	if (key)
		blake2s_init_key(&state, out_len, key, key_len);
	else
		blake2s_init(&state, out_len);
	blake2s_update(&state, first, first_len);
	if (second_len)
		blake2s_update(&state, second, second_len);
	blake2s_final(&state, out, out_len);
	sodium_memzero(&state, sizeof state);
}

void noise_hash(uint8_t out[HASH_LEN], const void *first, size_t first_len, const void *second,
		size_t second_len)
{
	noise_mac(out, HASH_LEN, NULL, 0, first, first_len, second, second_len);
}

static void hmac(uint8_t out[HASH_LEN], const uint8_t key[HASH_LEN], const void *text, size_t len)
{
	uint8_t pad[BLAKE2S_BLOCKBYTES] = { 0 }, inner[HASH_LEN];

	memcpy(pad, key, HASH_LEN);
	for (size_t i = 0; i < sizeof pad; i++)
		pad[i] ^= 0x36;
	noise_hash(inner, pad, sizeof pad, text, len);
	for (size_t i = 0; i < sizeof pad; i++)
		pad[i] ^= 0x36 ^ 0x5c;
	noise_hash(out, pad, sizeof pad, inner, sizeof inner);
	sodium_memzero(pad, sizeof pad);
	sodium_memzero(inner, sizeof inner);
}

/* HKDF. The first output replaces the chaining key; the others are optional. */
static void derive(struct noise *noise, const uint8_t *input, size_t len, uint8_t *second,
		   uint8_t *third)
{
	uint8_t *outputs[] = { noise->chaining_key, second, third };
	size_t output_count = third ? 3 : second ? 2 : 1;
	uint8_t secret[HASH_LEN], block[HASH_LEN + 1];

	hmac(secret, noise->chaining_key, input, len);
	for (size_t i = 0; i < output_count; i++) {
		size_t skipped = i ? 0 : HASH_LEN;

		block[HASH_LEN] = i + 1;
		hmac(outputs[i], secret, block + skipped, sizeof block - skipped);
		memcpy(block, outputs[i], HASH_LEN);
	}
	sodium_memzero(secret, sizeof secret);
	sodium_memzero(block, sizeof block);
}

static void mix_hash(struct noise *noise, const void *bytes, size_t len)
{
	noise_hash(noise->hash, noise->hash, HASH_LEN, bytes, len);
}

static void mix_ephemeral(struct noise *noise, const uint8_t public_key[KEY_LEN])
{
	derive(noise, public_key, KEY_LEN, NULL, NULL);
	mix_hash(noise, public_key, KEY_LEN);
}

static bool mix_dh(struct noise *noise, const uint8_t private_key[KEY_LEN],
		   const uint8_t public_key[KEY_LEN], uint8_t *key)
{
	uint8_t shared[KEY_LEN];
	bool sound = crypto_scalarmult(shared, private_key, public_key) == 0;

	if (sound)
		derive(noise, shared, sizeof shared, key, NULL);
	sodium_memzero(shared, sizeof shared);
	return sound;
}

static bool mix_static_secret(struct noise *noise, const struct identity *self,
			      struct noise_peer *peer, uint8_t key[KEY_LEN])
{
	if (!peer->has_static_secret &&
	    crypto_scalarmult(peer->static_secret, self->private_key, peer->public_key) != 0)
		return false;
	peer->has_static_secret = true;
	derive(noise, peer->static_secret, KEY_LEN, key, NULL);
	return true;
}

static void mix_preshared_key(struct noise *noise, const struct noise_peer *peer,
			      uint8_t key[KEY_LEN])
{
	uint8_t tau[HASH_LEN];

	derive(noise, peer->preshared_key, KEY_LEN, tau, key);
	mix_hash(noise, tau, sizeof tau);
	sodium_memzero(tau, sizeof tau);
}

/* A key encrypts one field, so both of these wipe it. */
static void encrypt_field(struct noise *noise, uint8_t *encrypted, const uint8_t *plain, size_t len,
			  uint8_t key[KEY_LEN])
{
	crypto_aead_chacha20poly1305_ietf_encrypt(encrypted, NULL, plain, len, noise->hash,
						  HASH_LEN, NULL, ZERO_NONCE, key);
	sodium_memzero(key, KEY_LEN);
	mix_hash(noise, encrypted, len + AEAD_TAG_LEN);
}

static bool open_field(struct noise *noise, uint8_t *plain, const uint8_t *encrypted, size_t len,
		       uint8_t key[KEY_LEN])
{
	int forged = crypto_aead_chacha20poly1305_ietf_decrypt(plain, NULL, NULL, encrypted,
							       len + AEAD_TAG_LEN, noise->hash,
							       HASH_LEN, ZERO_NONCE, key);

	sodium_memzero(key, KEY_LEN);
	mix_hash(noise, encrypted, len + AEAD_TAG_LEN);
	return !forged;
}

static void begin(struct noise *noise, const uint8_t responder[KEY_LEN])
{
	noise_hash(noise->chaining_key, CONSTRUCTION, strlen(CONSTRUCTION), NULL, 0);
	noise_hash(noise->hash, noise->chaining_key, HASH_LEN, IDENTIFIER, strlen(IDENTIFIER));
	mix_hash(noise, responder, KEY_LEN);
}

static void new_ephemeral(struct noise *noise, uint8_t private_key[KEY_LEN],
			  uint8_t public_key[KEY_LEN])
{
	randombytes_buf(private_key, KEY_LEN);
	crypto_scalarmult_base(public_key, private_key);
	mix_ephemeral(noise, public_key);
}

static void split(struct noise *noise, uint8_t initiators[KEY_LEN], uint8_t responders[KEY_LEN])
{
	derive(noise, NULL, 0, responders, NULL);
	memcpy(initiators, noise->chaining_key, KEY_LEN);
}

bool noise_write_initiation(struct noise *noise, const struct identity *self,
			    struct noise_peer *peer, const uint8_t timestamp[TIMESTAMP_LEN],
			    struct initiation *message)
{
	uint8_t key[KEY_LEN];

	begin(noise, peer->public_key);
	new_ephemeral(noise, noise->ephemeral, message->ephemeral);
	if (!mix_dh(noise, noise->ephemeral, peer->public_key, key))
		return false;
	encrypt_field(noise, message->encrypted_static, self->public_key, KEY_LEN, key);
	if (!mix_static_secret(noise, self, peer, key))
		return false;
	encrypt_field(noise, message->encrypted_timestamp, timestamp, TIMESTAMP_LEN, key);
	return true;
}

bool noise_read_initiator(struct noise *noise, const struct identity *self,
			  const struct initiation *message, uint8_t public_key[KEY_LEN])
{
	uint8_t key[KEY_LEN];

	begin(noise, self->public_key);
	memcpy(noise->ephemeral, message->ephemeral, KEY_LEN);
	mix_ephemeral(noise, noise->ephemeral);
	return mix_dh(noise, self->private_key, noise->ephemeral, key) &&
	       open_field(noise, public_key, message->encrypted_static, KEY_LEN, key);
}

bool noise_read_timestamp(struct noise *noise, const struct identity *self, struct noise_peer *peer,
			  const struct initiation *message, uint8_t timestamp[TIMESTAMP_LEN])
{
	uint8_t key[KEY_LEN];

	return mix_static_secret(noise, self, peer, key) &&
	       open_field(noise, timestamp, message->encrypted_timestamp, TIMESTAMP_LEN, key);
}

bool noise_write_response(struct noise *noise, const struct noise_peer *peer,
			  struct response *message, struct transport_keys *keys)
{
	uint8_t ephemeral[KEY_LEN], key[KEY_LEN], nothing = 0;

	new_ephemeral(noise, ephemeral, message->ephemeral);

	bool sound = mix_dh(noise, ephemeral, noise->ephemeral, NULL) &&
		     mix_dh(noise, ephemeral, peer->public_key, NULL);

	sodium_memzero(ephemeral, sizeof ephemeral);
	if (!sound)
		return false;
	mix_preshared_key(noise, peer, key);
	encrypt_field(noise, message->encrypted_nothing, &nothing, 0, key);
	split(noise, keys->receive, keys->send);
	return true;
}

bool noise_read_response(const struct noise *initiated, const struct identity *self,
			 const struct noise_peer *peer, const struct response *message,
			 struct transport_keys *keys)
{
	struct noise noise = *initiated;
	uint8_t key[KEY_LEN], nothing;

	mix_ephemeral(&noise, message->ephemeral);

	bool sound = mix_dh(&noise, noise.ephemeral, message->ephemeral, NULL) &&
		     mix_dh(&noise, self->private_key, message->ephemeral, NULL);

	if (sound) {
		mix_preshared_key(&noise, peer, key);
		sound = open_field(&noise, &nothing, message->encrypted_nothing, 0, key);
	}
	if (sound)
		split(&noise, keys->send, keys->receive);
	sodium_memzero(&noise, sizeof noise);
	return sound;
}
