#include <string.h>

#include "crypto/tests/subjects.h"

static void auto_is_the_widest_that_runs(void **state)
{
	const struct aead_backend *widening[] = { aead_avx2, aead_avx512, aead_avx512_ifma };
	const struct aead_backend *expected = &aead_libsodium;
	const char *why;

	for (size_t i = 0; i < COUNT_OF(widening); i++)
		expected = aead_cpu_runs(widening[i]) ? widening[i] : expected;

	const struct aead_backend *chosen = aead_select("auto", &why);

	assert_true(chosen == expected || chosen == &expected[INTERLEAVED]);
}

static void a_name_gets_that_back_end_or_a_reason(void **state)
{
	const struct aead_backend *named[] = { &aead_libsodium, aead_avx2, aead_avx512 };
	const char *why;

	for (size_t i = 0; i < COUNT_OF(named); i++) {
		const struct aead_backend *backend = aead_select(named[i]->name, &why);

		if (aead_cpu_runs(named[i])) {
			assert_non_null(backend);
			assert_string_equal(backend->name, named[i]->name);
		} else {
			assert_null(backend);
			assert_non_null(strstr(why, "This CPU lacks"));
		}
	}
	assert_null(aead_select("neon", &why));
	assert_non_null(strstr(why, "no such crypto back end"));
}

static aead_call *sound_call;

static void seal_one_lane_wrong(struct aead_job *jobs, unsigned count)
{
	sound_call(jobs, count);
	if (count > 15)
		jobs[15].text[jobs[15].len] ^= 1;
}

static void open_anything(struct aead_job *jobs, unsigned count)
{
	sound_call(jobs, count);
	jobs[count - 1].authentic = true;
}

static void open_to_garbage(struct aead_job *jobs, unsigned count)
{
	sound_call(jobs, count);
	jobs[0].text[0] ^= 1;
}

static void faulty_back_ends_fail_the_known_answers(void **state)
{
	const struct {
		bool seals;
		aead_call *call;
	} faults[] = {
		{ true, seal_one_lane_wrong },
		{ false, open_anything },
		{ false, open_to_garbage },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(faults); i++) {
		struct aead_backend faulty = aead_libsodium;
		aead_call **plain = faults[i / 2].seals ? &faulty.seal : &faulty.open;
		aead_call **salted =
			faults[i / 2].seals ? &faulty.seal_salted : &faulty.open_salted;
		aead_call **replaced = i % 2 ? salted : plain;

		sound_call = *replaced;
		*replaced = faults[i / 2].call;
		assert_false(aead_passes_known_answers(&faulty));
	}
}

static struct {
	uint64_t now;
	unsigned fast_calls;
} fake;

static uint64_t fake_ticks(void)
{
	return fake.now;
}

static void slow_call(struct aead_job *jobs, unsigned count)
{
	fake.now += 101;
}

static void fast_but_interrupted_call(struct aead_job *jobs, unsigned count)
{
	fake.now += fake.fast_calls++ % 7 == 0 ? 1000000 : 100;
}

static void the_faster_loop_wins_despite_interrupts(void **state)
{
	for (size_t fast = 0; fast < AEAD_LOOPS; fast++) {
		struct aead_backend loops[AEAD_LOOPS];

		for (size_t i = 0; i < AEAD_LOOPS; i++)
			loops[i].seal = loops[i].open =
				i == fast ? fast_but_interrupted_call : slow_call;
		assert_ptr_equal(aead_race(loops, fake_ticks), &loops[fast]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(auto_is_the_widest_that_runs),
		cmocka_unit_test(a_name_gets_that_back_end_or_a_reason),
		cmocka_unit_test(faulty_back_ends_fail_the_known_answers),
		cmocka_unit_test(the_faster_loop_wins_despite_interrupts),
	};

	return test_subject("libsodium", tests, COUNT_OF(tests));
}
