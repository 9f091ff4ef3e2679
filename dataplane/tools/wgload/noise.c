#include "noise.h"

#include <blake2.h>
#include <sodium.h>
#include <string.h>
#include <time.h>

static const char CONSTRUCTION[] = "Noise_IKpsk2_25519_ChaChaPoly_BLAKE2s";
static const char IDENTIFIER[] = "WireGuard v1 zx2c4 Jason@zx2c4.com";
static const char LABEL_MAC1[] = "mac1----";
static const char LABEL_COOKIE[] = "cookie--";
static const uint8_t NO_PRESHARED_KEY[WG_KEY_LEN];

/* out = BLAKE2s(a || b); out may be a or b. */
static void hash2(uint8_t *out, const void *a, size_t a_len, const void *b, size_t b_len)
{
	blake2s_state state;

	blake2s_init(&state, WG_KEY_LEN);
	blake2s_update(&state, a, a_len);
	blake2s_update(&state, b, b_len);
	blake2s_final(&state, out, WG_KEY_LEN);
}

static void hmac(uint8_t *out, const uint8_t *key, const void *in, size_t len)
{
	uint8_t inner_pad[BLAKE2S_BLOCKBYTES], outer_pad[BLAKE2S_BLOCKBYTES], inner[WG_KEY_LEN];

	for (size_t i = 0; i < BLAKE2S_BLOCKBYTES; i++) {
		uint8_t k = i < WG_KEY_LEN ? key[i] : 0;

		inner_pad[i] = k ^ 0x36;
		outer_pad[i] = k ^ 0x5c;
	}
	hash2(inner, inner_pad, sizeof inner_pad, in, len);
	hash2(out, outer_pad, sizeof outer_pad, inner, sizeof inner);
}

/* HKDF with up to three outputs; the first NULL ends them. t1 may be `key`. */
static void kdf(const uint8_t *key, const void *in, size_t len, uint8_t *t1, uint8_t *t2,
		uint8_t *t3)
{
	uint8_t *out[] = { t1, t2, t3 };
	uint8_t secret[WG_KEY_LEN], block[WG_KEY_LEN + 1];
	size_t previous = 0;

	hmac(secret, key, in, len);
	for (unsigned i = 0; i < 3 && out[i]; i++) {
		block[previous] = i + 1;
		hmac(out[i], secret, block, previous + 1);
		memcpy(block, out[i], WG_KEY_LEN);
		previous = WG_KEY_LEN;
	}
}

static void aead_seal(uint8_t *out, const uint8_t *key, uint64_t counter, const uint8_t *in,
		      size_t len, const uint8_t *ad, size_t ad_len)
{
	uint8_t nonce[12] = { 0 };

	memcpy(nonce + 4, &counter, sizeof counter);
	crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, in, len, ad, ad_len, NULL, nonce, key);
}

static bool aead_open(uint8_t *out, const uint8_t *key, uint64_t counter, const uint8_t *in,
		      size_t len, const uint8_t *ad, size_t ad_len)
{
	uint8_t nonce[12] = { 0 };

	memcpy(nonce + 4, &counter, sizeof counter);
	return !crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, in, len, ad, ad_len,
							  nonce, key);
}

static void mac(uint8_t *out, const uint8_t *key, size_t key_len, const void *msg, size_t len)
{
	blake2s_state state;

	blake2s_init_key(&state, WG_MAC_LEN, key, key_len);
	blake2s_update(&state, msg, len);
	blake2s_final(&state, out, WG_MAC_LEN);
}

/* mac1 covers the first `len` bytes of a message and is keyed by its recipient. */
static void mac1(uint8_t *out, const uint8_t *recipient, const void *msg, size_t len)
{
	uint8_t key[WG_KEY_LEN];

	hash2(key, LABEL_MAC1, strlen(LABEL_MAC1), recipient, WG_KEY_LEN);
	mac(out, key, sizeof key, msg, len);
}

static bool mac1_matches(const uint8_t *recipient, const void *msg, size_t len)
{
	uint8_t want[WG_MAC_LEN];

	mac1(want, recipient, msg, len);
	return !memcmp(want, (const uint8_t *)msg + len, WG_MAC_LEN);
}

static void mix_hash(struct wg_handshake *hs, const void *in, size_t len)
{
	hash2(hs->hash, hs->hash, WG_KEY_LEN, in, len);
}

static void mix_ephemeral(struct wg_handshake *hs, const uint8_t *public_key)
{
	kdf(hs->chain, public_key, WG_KEY_LEN, hs->chain, NULL, NULL);
	mix_hash(hs, public_key, WG_KEY_LEN);
}

/* Mixes a Diffie-Hellman result into the chain; also derives `key` unless it is NULL. */
static bool mix_dh(struct wg_handshake *hs, const uint8_t *private_key, const uint8_t *public_key,
		   uint8_t *key)
{
	uint8_t shared[WG_KEY_LEN];

	if (crypto_scalarmult(shared, private_key, public_key))
		return false;
	kdf(hs->chain, shared, sizeof shared, hs->chain, key, NULL);
	return true;
}

static void mix_preshared(struct wg_handshake *hs, uint8_t *key)
{
	uint8_t tau[WG_KEY_LEN];

	kdf(hs->chain, NO_PRESHARED_KEY, WG_KEY_LEN, hs->chain, tau, key);
	mix_hash(hs, tau, sizeof tau);
}

static void seal_field(struct wg_handshake *hs, const uint8_t *key, uint8_t *field,
		       const uint8_t *plain, size_t len)
{
	aead_seal(field, key, 0, plain, len, hs->hash, WG_KEY_LEN);
	mix_hash(hs, field, len + WG_TAG_LEN);
}

static bool open_field(struct wg_handshake *hs, const uint8_t *key, const uint8_t *field,
		       uint8_t *plain, size_t len)
{
	if (!aead_open(plain, key, 0, field, len + WG_TAG_LEN, hs->hash, WG_KEY_LEN))
		return false;
	mix_hash(hs, field, len + WG_TAG_LEN);
	return true;
}

/* Starts a handshake for either role and makes its ephemeral key pair. */
static void begin(struct wg_handshake *hs, const uint8_t *responder, uint8_t *ephemeral_public)
{
	hash2(hs->chain, CONSTRUCTION, strlen(CONSTRUCTION), "", 0);
	hash2(hs->hash, hs->chain, WG_KEY_LEN, IDENTIFIER, strlen(IDENTIFIER));
	mix_hash(hs, responder, WG_KEY_LEN);
	randombytes_buf(hs->ephemeral_private, WG_KEY_LEN);
	crypto_scalarmult_base(ephemeral_public, hs->ephemeral_private);
	hs->local_index = randombytes_random() | 1; /* 0 marks an unused session */
}

static void tai64n(uint8_t *out)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t seconds = __builtin_bswap64((UINT64_C(1) << 62) + 10 + now.tv_sec);
	uint32_t nanoseconds = __builtin_bswap32(now.tv_nsec);

	memcpy(out, &seconds, sizeof seconds);
	memcpy(out + sizeof seconds, &nanoseconds, sizeof nanoseconds);
}

bool wg_initiate(const struct wg_identity *id, struct wg_handshake *hs, struct wg_initiation *out)
{
	uint8_t key[WG_KEY_LEN], timestamp[WG_TIMESTAMP_LEN];

	*out = (struct wg_initiation){ .type = WG_INITIATION };
	begin(hs, id->remote_key, out->ephemeral);
	out->sender = hs->local_index;
	mix_ephemeral(hs, out->ephemeral);
	if (!mix_dh(hs, hs->ephemeral_private, id->remote_key, key))
		return false;
	seal_field(hs, key, out->identity, id->public_key, WG_KEY_LEN);
	if (!mix_dh(hs, id->private_key, id->remote_key, key))
		return false;
	tai64n(timestamp);
	seal_field(hs, key, out->timestamp, timestamp, sizeof timestamp);
	mac1(out->mac1, id->remote_key, out, offsetof(struct wg_initiation, mac1));
	memcpy(hs->mac1, out->mac1, WG_MAC_LEN);
	if (!sodium_is_zero(hs->cookie, WG_MAC_LEN))
		mac(out->mac2, hs->cookie, WG_MAC_LEN, out, offsetof(struct wg_initiation, mac2));
	return true;
}

bool wg_take_cookie(const struct wg_identity *id, struct wg_handshake *pending,
		    const struct wg_cookie *in)
{
	uint8_t key[WG_KEY_LEN];

	hash2(key, LABEL_COOKIE, strlen(LABEL_COOKIE), id->remote_key, WG_KEY_LEN);
	return in->receiver == pending->local_index &&
	       !crypto_aead_xchacha20poly1305_ietf_decrypt(pending->cookie, NULL, NULL, in->cookie,
							   sizeof in->cookie, pending->mac1,
							   WG_MAC_LEN, in->nonce, key);
}

bool wg_complete(const struct wg_identity *id, const struct wg_handshake *pending,
		 const struct wg_response *in, struct wg_session *session)
{
	struct wg_handshake hs = *pending;
	uint8_t key[WG_KEY_LEN], nothing[1];

	if (in->receiver != hs.local_index ||
	    !mac1_matches(id->public_key, in, offsetof(struct wg_response, mac1)))
		return false;
	mix_ephemeral(&hs, in->ephemeral);
	if (!mix_dh(&hs, hs.ephemeral_private, in->ephemeral, NULL) ||
	    !mix_dh(&hs, id->private_key, in->ephemeral, NULL))
		return false;
	mix_preshared(&hs, key);
	if (!open_field(&hs, key, in->empty, nothing, 0))
		return false;

	*session = (struct wg_session){ .local_index = hs.local_index, .remote_index = in->sender };
	kdf(hs.chain, "", 0, session->send_key, session->receive_key, NULL);
	return true;
}

bool wg_respond(const struct wg_identity *id, const struct wg_initiation *in,
		struct wg_response *out, struct wg_session *session)
{
	struct wg_handshake hs;
	uint8_t key[WG_KEY_LEN], initiator[WG_KEY_LEN], timestamp[WG_TIMESTAMP_LEN];

	if (!mac1_matches(id->public_key, in, offsetof(struct wg_initiation, mac1)))
		return false;
	*out = (struct wg_response){ .type = WG_RESPONSE, .receiver = in->sender };
	begin(&hs, id->public_key, out->ephemeral);
	out->sender = hs.local_index;

	mix_ephemeral(&hs, in->ephemeral);
	if (!mix_dh(&hs, id->private_key, in->ephemeral, key) ||
	    !open_field(&hs, key, in->identity, initiator, sizeof initiator) ||
	    memcmp(initiator, id->remote_key, WG_KEY_LEN) ||
	    !mix_dh(&hs, id->private_key, initiator, key) ||
	    !open_field(&hs, key, in->timestamp, timestamp, sizeof timestamp))
		return false;

	mix_ephemeral(&hs, out->ephemeral);
	if (!mix_dh(&hs, hs.ephemeral_private, in->ephemeral, NULL) ||
	    !mix_dh(&hs, hs.ephemeral_private, initiator, NULL))
		return false;
	mix_preshared(&hs, key);
	seal_field(&hs, key, out->empty, (const uint8_t *)"", 0);
	mac1(out->mac1, id->remote_key, out, offsetof(struct wg_response, mac1));

	*session = (struct wg_session){ .local_index = hs.local_index, .remote_index = in->sender };
	kdf(hs.chain, "", 0, session->receive_key, session->send_key, NULL);
	return true;
}

void wg_seal(struct wg_session *session, struct wg_transport *msg, size_t len)
{
	msg->type = WG_TRANSPORT;
	msg->receiver = session->remote_index;
	msg->counter = session->send_counter++;
	aead_seal(msg->data, session->send_key, msg->counter, msg->data, len, NULL, 0);
}

bool wg_open(const struct wg_session *session, const struct wg_transport *msg, size_t len,
	     uint8_t *plain)
{
	return aead_open(plain, session->receive_key, msg->counter, msg->data, len - sizeof *msg,
			 NULL, 0);
}
