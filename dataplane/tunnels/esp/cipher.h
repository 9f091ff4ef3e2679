/*
 * ESP's ciphers over a batch, in place: AES-GCM (RFC 4106) and AES-CBC with HMAC-SHA2 (RFC 3602,
 * RFC 4868) from intel-ipsec-mb, and ChaCha20-Poly1305 (RFC 7634) from crypto/.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "crypto/aead.h"
#include "tunnels/esp/protocol.h"

enum esp_algorithm { ESP_AES_128_GCM, ESP_AES_256_GCM, ESP_CHACHA20_POLY1305, ESP_AES_CBC };
enum { ESP_LONGEST_KEY = 64, ESP_MOST_JOBS = 64 };

/* As IKE has derived them, under the names of docs/control-socket.md. */
struct esp_secrets {
	const char *cipher, *integrity;
	uint8_t key[ESP_LONGEST_KEY], integrity_key[ESP_LONGEST_KEY];
	size_t key_len, integrity_key_len;
};

/* One direction's keys, and the shape that they give a packet. It never changes. */
struct esp_cipher {
	uint32_t spi; /* in network order */
	uint8_t salt[ESP_SALT_LEN];
	uint8_t algorithm, iv_len, block, tag_len;
	bool has_esn;
	union esp_schedule *schedule;
};

struct esp_job {
	const struct esp_cipher *cipher;
	uint8_t *text; /* the header and the IV lie before it, the tag and AEAD_SLACK after it */
	uint64_t sequence;
	uint32_t len;
	bool succeeded; /* for decrypting: it is authentic */
};

/* One thread's working state. */
struct esp_engine *esp_engine_create(const struct aead_backend *aead);
void esp_engine_destroy(struct esp_engine *engine);

/* Encrypting writes the header, the IV and the tag. Decrypting may overwrite all three. */
void esp_encrypt(struct esp_engine *engine, struct esp_job *jobs, unsigned count);
void esp_decrypt(struct esp_engine *engine, struct esp_job *jobs, unsigned count);

static inline unsigned esp_head_len(const struct esp_cipher *cipher)
{
	return sizeof(struct esp_header) + cipher->iv_len;
}

static inline unsigned esp_overhead(const struct esp_cipher *cipher)
{
	return esp_head_len(cipher) + cipher->tag_len;
}

/* For the control thread. The caller has filled in `spi` and `has_esn`. */
bool esp_cipher_init(struct esp_cipher *cipher, const struct esp_secrets *secrets,
		     struct error *error);
void esp_cipher_erase(struct esp_cipher *cipher);
