#include "crypto/tests/subjects.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "crypto/tests/variant.h"

enum { EXIT_SKIPPED = 77 };

const struct aead_backend *subject;

static const struct {
	const char *name;
	const struct aead_backend *backend;
	const struct aead_backend *needs_cpu_of;
} subjects[] = {
	{ "libsodium", &aead_libsodium, &aead_libsodium },
	{ "avx2", aead_avx2, aead_avx2 },
	{ "avx512", aead_avx512, aead_avx512 },
	{ "avx512-ifma", aead_avx512_ifma, aead_avx512_ifma },
	{ "plain", plain_stitched, aead_avx2 },
	{ "plain-ifma", plain_grouped, aead_avx2 },
	{ "simde", simde_stitched, aead_avx2 },
	{ "simde-ifma", simde_grouped, aead_avx2 },
};

static bool test_each_loop(const char *name, const struct aead_backend *loops,
			   const struct CMUnitTest *tests, size_t count)
{
	const struct aead_backend *end = loops + (loops == &aead_libsodium ? 1 : AEAD_LOOPS);
	bool failed = false;

	for (subject = loops; subject < end; subject++) {
		printf("%s, loop %td\n", name, subject - loops);
		failed |= _cmocka_run_group_tests(name, tests, count, NULL, NULL) != 0;
	}
	return failed;
}

int test_subject(const char *name, const struct CMUnitTest *tests, size_t count)
{
	if (sodium_init() < 0)
		return 1;
	for (size_t i = 0; name && i < COUNT_OF(subjects); i++) {
		if (strcmp(name, subjects[i].name) != 0)
			continue;
		if (!aead_cpu_runs(subjects[i].needs_cpu_of)) {
			printf("Skipped: this CPU lacks the instructions for %s.\n", name);
			return EXIT_SKIPPED;
		}
		return test_each_loop(name, subjects[i].backend, tests, count);
	}
	printf("Name a back end to test, such as avx2.\n");
	return 1;
}

uint64_t random_word(void)
{
	uint64_t word;

	random_bytes(&word, sizeof(word));
	return word;
}

void random_bytes(void *to, size_t len)
{
	static uint8_t seed[randombytes_SEEDBYTES];

	sodium_increment(seed, sizeof(seed));
	randombytes_buf_deterministic(to, len, seed);
}
