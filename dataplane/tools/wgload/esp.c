#include "esp.h"

#include <err.h>
#include <netinet/in.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <string.h>

enum { HEADER_LEN = sizeof(struct rte_esp_hdr), SALT_LEN = 4, AEAD_IV_LEN = 8, HMAC_LEN = 32 };

const struct esp_suite esp_suites[ESP_CIPHERS] = {
	[ESP_AES128_GCM] = { "aes128gcm", "AES-128-GCM", 16 + SALT_LEN, AEAD_IV_LEN, 4 },
	[ESP_AES256_GCM] = { "aes256gcm", "AES-256-GCM", 32 + SALT_LEN, AEAD_IV_LEN, 4 },
	[ESP_CHACHA20_POLY1305] = { "chacha20poly1305", "ChaCha20-Poly1305", 32 + SALT_LEN,
				    AEAD_IV_LEN, 4 },
	[ESP_AES256_CBC] = { "aes256cbc", "AES-256-CBC", 32 + HMAC_LEN, 16, 16 },
};

static void require(bool succeeded)
{
	if (!succeeded)
		errx(2, "OpenSSL failed");
}

static EVP_CIPHER_CTX *keyed_cipher(const struct esp_sa *sa, bool encrypting)
{
	const EVP_CIPHER *cipher = EVP_get_cipherbyname(esp_suites[sa->cipher].openssl_name);
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

	require(context && EVP_CipherInit_ex(context, cipher, NULL, sa->keys, NULL, encrypting) &&
		EVP_CIPHER_CTX_set_padding(context, 0));
	return context;
}

void esp_start(struct esp_sa *sa)
{
	sa->sealer = keyed_cipher(sa, true);
	sa->opener = keyed_cipher(sa, false);
	if (sa->cipher != ESP_AES256_CBC)
		return;

	const uint8_t *key = sa->keys + esp_suites[sa->cipher].keys_len - HMAC_LEN;
	OSSL_PARAM sha256[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END
	};
	EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);

	require(hmac);
	sa->hmac = EVP_MAC_CTX_new(hmac);
	EVP_MAC_free(hmac);
	require(sa->hmac && EVP_MAC_init(sa->hmac, key, HMAC_LEN, sha256));
}

/* Runs the cipher, whichever way `context` points, over a text that has the packet's IV. */
static void crypt_text(const struct esp_sa *sa, EVP_CIPHER_CTX *context, const uint8_t *packet,
		       const uint8_t *from, uint8_t *to, int len)
{
	const uint8_t *iv = packet + HEADER_LEN;
	int written;

	if (sa->hmac) {
		require(EVP_CipherInit_ex(context, NULL, NULL, NULL, iv, -1));
	} else {
		uint8_t nonce[SALT_LEN + AEAD_IV_LEN];

		memcpy(nonce, sa->keys + esp_suites[sa->cipher].keys_len - SALT_LEN, SALT_LEN);
		memcpy(nonce + SALT_LEN, iv, AEAD_IV_LEN);
		require(EVP_CipherInit_ex(context, NULL, NULL, NULL, nonce, -1) &&
			EVP_CipherUpdate(context, NULL, &written, packet, HEADER_LEN));
	}
	require(EVP_CipherUpdate(context, to, &written, from, len) && written == len);
}

static void hmac_tag(const struct esp_sa *sa, const uint8_t *packet, size_t len, uint8_t *tag)
{
	uint8_t whole[HMAC_LEN];
	size_t written;

	require(EVP_MAC_init(sa->hmac, NULL, 0, NULL) && EVP_MAC_update(sa->hmac, packet, len) &&
		EVP_MAC_final(sa->hmac, whole, &written, sizeof whole));
	memcpy(tag, whole, ESP_TAG_LEN);
}

static void write_trailer(uint8_t *trailer, unsigned len)
{
	unsigned padding = len - ESP_TRAILER_LEN;

	for (unsigned i = 0; i < padding; i++)
		trailer[i] = i + 1;
	trailer[padding] = padding;
	trailer[padding + 1] = IPPROTO_IPIP;
}

size_t esp_seal(struct esp_sa *sa, const void *inner, unsigned size, uint8_t *packet)
{
	unsigned iv_len = esp_suites[sa->cipher].iv_len, len = esp_text_len(sa->cipher, size);
	uint8_t *text = packet + HEADER_LEN + iv_len, *tag = text + len;
	struct rte_esp_hdr header = { rte_cpu_to_be_32(sa->spi),
				      rte_cpu_to_be_32(++sa->last_sequence) };
	int written;

	if (!sa->last_sequence)
		errx(2, "the SA has run out of sequence numbers");
	memcpy(packet, &header, sizeof header);
	/* Unique, and for CBC too predictable for anything but test traffic. */
	memset(packet + HEADER_LEN, 0, iv_len);
	memcpy(packet + HEADER_LEN, &header, sizeof header);
	memcpy(text, inner, size);
	write_trailer(text + size, len - size);
	crypt_text(sa, sa->sealer, packet, text, text, len);
	if (sa->hmac)
		hmac_tag(sa, packet, tag - packet, tag);
	else
		require(EVP_CipherFinal_ex(sa->sealer, tag, &written) &&
			EVP_CIPHER_CTX_ctrl(sa->sealer, EVP_CTRL_AEAD_GET_TAG, ESP_TAG_LEN, tag));
	return esp_packet_len(sa->cipher, size);
}

bool esp_open(const struct esp_sa *sa, const uint8_t *packet, unsigned size, uint8_t *plain)
{
	unsigned len = esp_text_len(sa->cipher, size);
	const uint8_t *text = packet + HEADER_LEN + esp_suites[sa->cipher].iv_len;
	uint8_t tag[ESP_TAG_LEN], trailer[EVP_MAX_BLOCK_LENGTH + ESP_TRAILER_LEN];
	int written;

	crypt_text(sa, sa->opener, packet, text, plain, len);
	write_trailer(trailer, len - size);
	if (memcmp(plain + size, trailer, len - size) != 0)
		return false;
	if (sa->hmac) {
		hmac_tag(sa, packet, text + len - packet, tag);
		return !memcmp(tag, text + len, sizeof tag);
	}
	memcpy(tag, text + len, sizeof tag);
	return EVP_CIPHER_CTX_ctrl(sa->opener, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag) &&
	       EVP_CipherFinal_ex(sa->opener, plain + len, &written);
}
