/* The system tests compare each cipher with another implementation. These mix them in one call. */
#include <sodium.h>

#include "tunnels/esp/cipher.h"

#include "base/tests/test.h"

enum { HEAD_ROOM = 32, LONGEST = 1500, ROOM = HEAD_ROOM + LONGEST + 128, ROUNDS = 40 };

static const struct esp_secrets SUITES[] = {
	{ "aes-gcm", .key_len = 20 },
	{ "aes-gcm", .key_len = 36 },
	{ "chacha20-poly1305", .key_len = 36 },
	{ "aes-cbc", "hmac-sha256", .key_len = 32, .integrity_key_len = 32 },
	{ "aes-cbc", "hmac-sha384", .key_len = 16, .integrity_key_len = 48 },
	{ "aes-cbc", "hmac-sha512", .key_len = 32, .integrity_key_len = 64 },
};

enum { CIPHERS = 2 * sizeof SUITES / sizeof *SUITES };

static struct esp_cipher ciphers[CIPHERS];
static struct esp_engine *engine;
static uint8_t packets[ESP_MOST_JOBS][ROOM], clear[ESP_MOST_JOBS][LONGEST];
static struct esp_job jobs[ESP_MOST_JOBS];

static unsigned encrypt_some(void)
{
	unsigned job_count = 1 + random_below(ESP_MOST_JOBS);

	for (unsigned i = 0; i < job_count; i++) {
		const struct esp_cipher *cipher = &ciphers[random_below(CIPHERS)];
		unsigned len = 16 + random_below((LONGEST - 16) / cipher->block) * cipher->block;

		jobs[i] =
			(struct esp_job){ cipher, packets[i] + HEAD_ROOM,
					  random_word() >> (cipher->has_esn ? 0 : 32), .len = len };
		random_fill(clear[i], len);
		memcpy(jobs[i].text, clear[i], len);
	}
	esp_encrypt(engine, jobs, job_count);
	for (unsigned i = 0; i < job_count; i++) {
		const struct esp_header *header =
			(const void *)(jobs[i].text - esp_head_len(jobs[i].cipher));

		assert_true(jobs[i].succeeded);
		assert_int_equal(header->spi, jobs[i].cipher->spi);
		assert_int_equal(be32toh(header->sequence), (uint32_t)jobs[i].sequence);
		assert_memory_not_equal(jobs[i].text, clear[i], 16);
	}
	return job_count;
}

/* One bit of the IV, the text, the tag, or the sequence number's half that is not sent. */
static void damage(struct esp_job *job)
{
	const struct esp_cipher *cipher = job->cipher;
	uint8_t *parts[] = { job->text - cipher->iv_len, job->text, job->text + job->len };
	unsigned lens[] = { cipher->iv_len, job->len, cipher->tag_len };
	unsigned part = random_below(3 + cipher->has_esn);

	if (part == 3)
		job->sequence ^= UINT64_C(1) << (32 + random_below(32));
	else
		parts[part][random_below(lens[part])] ^= 1U << random_below(8);
}

static void only_the_damaged_of_a_mixed_lot_fail(void **state)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		unsigned job_count = encrypt_some();
		uint64_t damaged = random_word();

		for (unsigned i = 0; i < job_count; i++)
			if (damaged >> i & 1)
				damage(&jobs[i]);
		esp_decrypt(engine, jobs, job_count);
		for (unsigned i = 0; i < job_count; i++) {
			assert_int_equal(jobs[i].succeeded, !(damaged >> i & 1));
			if (jobs[i].succeeded)
				assert_memory_equal(jobs[i].text, clear[i], jobs[i].len);
		}
	}
}

static void keys_that_fit_no_cipher_are_refused(void **state)
{
	const struct esp_secrets wrong[] = {
		{ "3des", .key_len = 24 },
		{ "aes-gcm", .key_len = 16 },
		{ "aes-gcm", .key_len = 28 },
		{ "aes-gcm", "hmac-sha256", .key_len = 20, .integrity_key_len = 32 },
		{ "chacha20-poly1305", .key_len = 0 },
		{ "aes-cbc", .key_len = 32 },
		{ "aes-cbc", "hmac-sha1", .key_len = 32, .integrity_key_len = 20 },
		{ "aes-cbc", "hmac-sha256", .key_len = 32, .integrity_key_len = 64 },
	};

	for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
		struct esp_cipher cipher = { 0 };
		struct error error = { "" };

		assert_false(esp_cipher_init(&cipher, &wrong[i], &error));
		assert_string_not_equal(error.text, "");
	}
}

static void a_trailer_reads_back_and_no_longer_one_does(void **state)
{
	for (unsigned block = 4; block <= ESP_LARGEST_BLOCK; block *= 4) {
		for (unsigned len = 20; len < 60; len++) {
			uint8_t text[128] = { 0 }, next_header = 0;
			unsigned padded = esp_write_trailer(text, IPV6, len, block), room = 0;

			assert_int_equal(padded, (len + 2 + block - 1) / block * block);
			assert_true(esp_read_trailer(text, padded, &room, &next_header));
			assert_int_equal(room, len);
			assert_int_equal(next_header, 41);
			while (++text[padded - 2])
				assert_false(esp_read_trailer(text, padded, &room, &next_header));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_damaged_of_a_mixed_lot_fail),
		cmocka_unit_test(keys_that_fit_no_cipher_are_refused),
		cmocka_unit_test(a_trailer_reads_back_and_no_longer_one_does),
	};
	struct error error;
	const char *why;

	assert_true(sodium_init() >= 0);
	engine = esp_engine_create(aead_select("auto", &why));
	for (unsigned i = 0; i < CIPHERS; i++) {
		struct esp_secrets secrets = SUITES[i / 2];

		random_fill(secrets.key, sizeof secrets.key);
		random_fill(secrets.integrity_key, sizeof secrets.integrity_key);
		ciphers[i] = (struct esp_cipher){ .spi = random_word(), .has_esn = i % 2 };
		assert_true(esp_cipher_init(&ciphers[i], &secrets, &error));
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
