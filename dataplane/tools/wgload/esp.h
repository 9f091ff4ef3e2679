/*
 * ESP in tunnel mode for inner IPv4, without extended sequence numbers (RFC 4303). No I/O here.
 * The ciphers are OpenSSL's, so that no library checks its own work.
 */
#ifndef ESP_H
#define ESP_H

#include <openssl/types.h>
#include <rte_byteorder.h>
#include <rte_esp.h>
#include <stdbool.h>

enum esp_cipher {
	ESP_AES128_GCM,
	ESP_AES256_GCM,
	ESP_CHACHA20_POLY1305,
	ESP_AES256_CBC,
	ESP_CIPHERS
};
enum { ESP_TRAILER_LEN = 2, ESP_TAG_LEN = 16, ESP_MAX_KEYS_LEN = 64 };

struct esp_suite {
	const char *name, *openssl_name;
	unsigned keys_len; /* the key, then a salt or, with CBC, the key of HMAC-SHA-256 */
	unsigned iv_len, alignment;
};

extern const struct esp_suite esp_suites[ESP_CIPHERS];

struct esp_sa {
	enum esp_cipher cipher;
	uint32_t spi, last_sequence;
	uint8_t keys[ESP_MAX_KEYS_LEN];
	EVP_CIPHER_CTX *sealer, *opener;
	EVP_MAC_CTX *hmac;
};

/* What is encrypted of an inner packet of `size` bytes, with the least padding. */
static inline unsigned esp_text_len(enum esp_cipher cipher, unsigned size)
{
	return RTE_ALIGN_CEIL(size + ESP_TRAILER_LEN, esp_suites[cipher].alignment);
}

static inline size_t esp_packet_len(enum esp_cipher cipher, unsigned size)
{
	return sizeof(struct rte_esp_hdr) + esp_suites[cipher].iv_len + esp_text_len(cipher, size) +
	       ESP_TAG_LEN;
}

/* Once the cipher, the SPI and the keys are filled in. */
void esp_start(struct esp_sa *sa);

/* Writes the SA's next packet and returns its length. */
size_t esp_seal(struct esp_sa *sa, const void *inner, unsigned size, uint8_t *packet);

/* Decrypts esp_packet_len() bytes; false unless the tag, the padding and the trailer are right. */
bool esp_open(const struct esp_sa *sa, const uint8_t *packet, unsigned size, uint8_t *plain);

#endif
