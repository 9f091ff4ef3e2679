/* Only a fast stream of bulk frames is ever made to wait, and never for long. */
#include "devices/linux/moderation.h"

#include "base/tests/test.h"

enum { START = 1000000, FAST = MODERATION_MAX_GAP_US / 2, SLOW = MODERATION_MAX_GAP_US * 2 };

/* Takes a frame every `gap` for three windows, and returns the time of the last. */
static uint64_t stream(struct moderation *moderation, uint64_t now, unsigned gap,
		       uint32_t bulk_frames)
{
	for (unsigned i = 0; i < 3 * MODERATION_WINDOW_US / gap; i++)
		moderation_note(moderation, bulk_frames, true, now += gap);
	return now;
}

static void a_fast_stream_pauses_an_emptied_queue_for_a_moment(void **state)
{
	struct moderation moderation = { 0 };
	uint64_t now = stream(&moderation, START, FAST, 1);

	assert_true(moderation_is_pausing(&moderation, now + MODERATION_PAUSE_US - 1));
	now += MODERATION_PAUSE_US;
	assert_false(moderation_is_pausing(&moderation, now));
	moderation_note(&moderation, 64, false, now);
	assert_false(moderation_is_pausing(&moderation, now));
}

static void slow_streams_and_small_frames_never_wait(void **state)
{
	struct moderation moderation = { 0 };

	stream(&moderation, stream(&moderation, START, SLOW, 1), 1, 0);
	assert_false(moderation_is_pausing(&moderation, START));
}

static void the_first_frame_after_a_silence_starts_no_pause(void **state)
{
	struct moderation moderation = { 0 };
	uint64_t now = stream(&moderation, START, FAST, 1) + 10UL * MODERATION_WINDOW_US;

	moderation_note(&moderation, 1, true, now);
	assert_false(moderation_is_pausing(&moderation, now));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fast_stream_pauses_an_emptied_queue_for_a_moment),
		cmocka_unit_test(slow_streams_and_small_frames_never_wait),
		cmocka_unit_test(the_first_frame_after_a_silence_starts_no_pause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
