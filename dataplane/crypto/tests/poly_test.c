/* Poly1305 at the edges of its limbs, under chosen one-time keys. */
#include <sodium.h>
#include <string.h>

#include "crypto/tests/subjects.h"
#include "crypto/tests/variant.h"

enum { JOBS = 8, LONGEST = 2048 };

static uint8_t keys[JOBS][32];
static uint8_t texts[JOBS][LONGEST + AEAD_TAG_LEN + AEAD_SLACK];
static struct aead_job jobs[JOBS];

static void check_with(tag_function *write_tags, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		jobs[i].text = texts[i];
		memset(texts[i] + jobs[i].len, 0xff, AEAD_TAG_LEN);
	}
	write_tags(jobs, keys, count);
	for (unsigned i = 0; i < count; i++) {
		uint8_t message[LONGEST + 16] = { 0 };
		uint64_t len = jobs[i].len;
		size_t padded = (len + 15) / 16 * 16;
		uint8_t tag[AEAD_TAG_LEN];

		memcpy(message, texts[i], len);
		memcpy(message + padded + 8, &len, sizeof(len));
		crypto_onetimeauth_poly1305(tag, message, padded + 16, keys[i]);
		assert_memory_equal(texts[i] + len, tag, sizeof(tag));
	}
}

static void check_tags(unsigned count)
{
	check_with(plain_variant.scalar_tags, count);
	check_with(plain_variant.ifma_tags, count);
	check_with(simde_variant.ifma_tags, count);
	if (aead_cpu_runs(aead_avx512_ifma))
		check_with(native_variant.ifma_tags, count);
}

static void largest_key_and_text(void **state)
{
	memset(keys, 0xff, sizeof(keys));
	for (uint32_t len = JOBS; len <= LONGEST; len += len < 200 ? 1 : 77) {
		memset(texts, 0xff, sizeof(texts));
		for (unsigned i = 0; i < JOBS; i++)
			jobs[i].len = len - i;
		check_tags(JOBS);
	}
}

/* With r = 1 and two blocks, the sum is theirs plus 3 * 2^128 and the length * 2^64. */
static void sums_around_the_modulus(void **state)
{
	for (int from_2_130 = -16; from_2_130 <= 16; from_2_130++) {
		for (unsigned i = 0; i < JOBS; i++) {
			unsigned __int128 half = (unsigned __int128)1 << 127;
			unsigned __int128 blocks[] = { half - ((unsigned __int128)32 << 64),
						       half + from_2_130 };

			memset(keys[i], 0, 16);
			keys[i][0] = 1;
			memset(keys[i] + 16, i % 2 ? 0xff : 0, 16);
			memcpy(texts[i], blocks, sizeof(blocks));
			jobs[i].len = sizeof(blocks);
		}
		check_tags(JOBS);
	}
}

/* Long runs of ones and zeros make carries ripple, which random words almost never do. */
static void fill_with_edges(uint8_t *to, size_t len)
{
	for (size_t i = 0; i < len; i += sizeof(uint64_t)) {
		uint64_t random = random_word();
		uint64_t bit = UINT64_C(1) << (random >> 58);
		const uint64_t edges[] = { 0,
					   0,
					   UINT64_MAX,
					   UINT64_MAX,
					   1,
					   2,
					   bit,
					   bit - 1,
					   -bit,
					   ~bit,
					   UINT64_MAX - (random >> 61) };

		memcpy(to + i, &edges[random % COUNT_OF(edges)], sizeof(uint64_t));
	}
}

static void rippling_carries(void **state)
{
	for (unsigned round = 0; round < 5000; round++) {
		unsigned count = 1 + round % JOBS;
		uint32_t len = 16 * (round / JOBS % 9);

		for (unsigned i = 0; i < count; i++) {
			fill_with_edges(keys[i], sizeof(keys[i]));
			fill_with_edges(texts[i], len);
			jobs[i].len = len;
			len -= len > 0 && round % 3 == 0 ? 16 : 0;
		}
		check_tags(count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(largest_key_and_text),
		cmocka_unit_test(sums_around_the_modulus),
		cmocka_unit_test(rippling_carries),
	};

	return test_subject("plain", tests, COUNT_OF(tests));
}
