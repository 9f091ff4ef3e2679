/* Turns what IKE has derived into key schedules. */
#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tunnels/esp/schedule.h"

enum { AEAD_IV_LEN = 8, AEAD_BLOCK = 4, AES_BLOCK = 16, HMAC_INNER = 0x36, HMAC_OUTER = 0x5c };

IMB_MGR *esp_manager_create(void)
{
	IMB_MGR *manager = alloc_mb_mgr(0);
	IMB_ARCH architecture = IMB_ARCH_NONE;

	if (manager)
		init_mb_mgr_auto(manager, &architecture);
	if (architecture >= IMB_ARCH_SSE && !imb_get_errno(manager))
		return manager;
	if (manager)
		free_mb_mgr(manager);
	return NULL;
}

static IMB_MGR *control_manager(struct error *error)
{
	static IMB_MGR *manager;

	if (!manager)
		manager = esp_manager_create();
	if (!manager)
		fail(error, "This CPU has no AES instructions; use chacha20poly1305.");
	return manager;
}

static void shape_as_aead(struct esp_cipher *cipher, enum esp_algorithm algorithm,
			  const struct esp_secrets *secrets)
{
	cipher->algorithm = algorithm;
	cipher->iv_len = AEAD_IV_LEN;
	cipher->block = AEAD_BLOCK;
	cipher->tag_len = AEAD_TAG_LEN;
	memcpy(cipher->salt, secrets->key + secrets->key_len - ESP_SALT_LEN, ESP_SALT_LEN);
}

static bool schedule_chacha(struct esp_cipher *cipher, const struct esp_secrets *secrets,
			    struct error *error)
{
	if (secrets->key_len != sizeof cipher->schedule->chacha)
		return fail(error, "A key for chacha20-poly1305 has 36 bytes.");
	shape_as_aead(cipher, ESP_CHACHA20_POLY1305, secrets);
	memcpy(cipher->schedule->chacha, secrets->key, secrets->key_len);
	return true;
}

static bool schedule_gcm(struct esp_cipher *cipher, const struct esp_secrets *secrets,
			 struct error *error)
{
	IMB_MGR *manager = control_manager(error);

	if (!manager)
		return false;
	if (secrets->key_len == IMB_KEY_128_BYTES + ESP_SALT_LEN) {
		shape_as_aead(cipher, ESP_AES_128_GCM, secrets);
		IMB_AES128_GCM_PRE(manager, secrets->key, &cipher->schedule->gcm);
	} else if (secrets->key_len == IMB_KEY_256_BYTES + ESP_SALT_LEN) {
		shape_as_aead(cipher, ESP_AES_256_GCM, secrets);
		IMB_AES256_GCM_PRE(manager, secrets->key, &cipher->schedule->gcm);
	} else {
		return fail(error, "A key for aes-gcm has 20 or 36 bytes.");
	}
	return true;
}

static void hash_padded_key(hash_one_block_t hash, const struct esp_secrets *secrets, uint8_t pad,
			    uint8_t *state)
{
	uint8_t block[IMB_SHA_512_BLOCK_SIZE];

	memset(block, pad, sizeof block);
	for (size_t i = 0; i < secrets->integrity_key_len; i++)
		block[i] ^= secrets->integrity_key[i];
	hash(block, state);
	sodium_memzero(block, sizeof block);
}

static bool schedule_hmac(struct esp_cipher *cipher, const struct esp_secrets *secrets,
			  const IMB_MGR *manager, struct error *error)
{
	const struct hmac {
		const char *name;
		size_t key_len;
		IMB_HASH_ALG hash;
		hash_one_block_t one_block;
	} all[] = {
		{ "hmac-sha256", 32, IMB_AUTH_HMAC_SHA_256, manager->sha256_one_block },
		{ "hmac-sha384", 48, IMB_AUTH_HMAC_SHA_384, manager->sha384_one_block },
		{ "hmac-sha512", 64, IMB_AUTH_HMAC_SHA_512, manager->sha512_one_block },
	};

	for (const struct hmac *hmac = all; hmac < all + sizeof all / sizeof *all; hmac++) {
		if (strcmp(hmac->name, secrets->integrity) != 0)
			continue;
		if (secrets->integrity_key_len != hmac->key_len)
			return fail(error, "A key for %s has %zu bytes.", hmac->name,
				    hmac->key_len);
		cipher->tag_len = hmac->key_len / 2;
		cipher->schedule->cbc.hash = hmac->hash;
		hash_padded_key(hmac->one_block, secrets, HMAC_INNER, cipher->schedule->cbc.inner);
		hash_padded_key(hmac->one_block, secrets, HMAC_OUTER, cipher->schedule->cbc.outer);
		return true;
	}
	return fail(error, "integrity must be hmac-sha256, hmac-sha384 or hmac-sha512.");
}

static bool schedule_cbc(struct esp_cipher *cipher, const struct esp_secrets *secrets,
			 struct error *error)
{
	IMB_MGR *manager = control_manager(error);
	union esp_schedule *schedule = cipher->schedule;

	if (!manager)
		return false;
	if (secrets->key_len == IMB_KEY_128_BYTES)
		IMB_AES_KEYEXP_128(manager, secrets->key, schedule->cbc.encrypting,
				   schedule->cbc.decrypting);
	else if (secrets->key_len == IMB_KEY_256_BYTES)
		IMB_AES_KEYEXP_256(manager, secrets->key, schedule->cbc.encrypting,
				   schedule->cbc.decrypting);
	else
		return fail(error, "A key for aes-cbc has 16 or 32 bytes.");
	schedule->cbc.key_len = secrets->key_len;
	cipher->algorithm = ESP_AES_CBC;
	cipher->iv_len = cipher->block = AES_BLOCK;
	return schedule_hmac(cipher, secrets, manager, error);
}

static bool schedule(struct esp_cipher *cipher, const struct esp_secrets *secrets,
		     struct error *error)
{
	bool is_cbc = !strcmp(secrets->cipher, "aes-cbc");

	if (is_cbc != (secrets->integrity != NULL))
		return fail(error, "Give integrity with aes-cbc, and with no other cipher.");
	if (is_cbc)
		return schedule_cbc(cipher, secrets, error);
	if (!strcmp(secrets->cipher, "aes-gcm"))
		return schedule_gcm(cipher, secrets, error);
	if (!strcmp(secrets->cipher, "chacha20-poly1305"))
		return schedule_chacha(cipher, secrets, error);
	return fail(error, "cipher must be aes-gcm, chacha20-poly1305 or aes-cbc.");
}

bool esp_cipher_init(struct esp_cipher *cipher, const struct esp_secrets *secrets,
		     struct error *error)
{
	cipher->schedule = allocate_aligned(sizeof *cipher->schedule);
	if (schedule(cipher, secrets, error))
		return true;
	esp_cipher_erase(cipher);
	return false;
}

void esp_cipher_erase(struct esp_cipher *cipher)
{
	sodium_memzero(cipher->schedule, sizeof *cipher->schedule);
	free(cipher->schedule);
	sodium_memzero(cipher, sizeof *cipher);
}
