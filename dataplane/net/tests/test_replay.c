#include <stdbool.h>

#include "net/replay.h"
#include "tunnels/wireguard/protocol.h"

#include "base/tests/test.h"

static void reaches_back_exactly_8128(void **state)
{
	for (uint64_t highest = 20000; highest < 20064; highest++) {
		struct replay_window window = { 0 };

		assert_int_equal(replay_commit(&window, 0), DROP_NONE);
		assert_int_equal(replay_commit(&window, 0), DROP_REPLAYED);
		assert_int_equal(replay_commit(&window, highest), DROP_NONE);
		assert_int_equal(replay_commit(&window, highest - 8129), DROP_TOO_OLD);
		assert_int_equal(replay_commit(&window, highest - 8128), DROP_NONE);
		assert_int_equal(replay_commit(&window, highest - 8128), DROP_REPLAYED);
		assert_int_equal(replay_commit(&window, REJECT_AFTER_MESSAGES - 1), DROP_NONE);
		assert_int_equal(replay_commit(&window, highest + 1), DROP_TOO_OLD);
	}
}

static void matches_a_list_of_every_counter(void **state)
{
	static bool seen[1 << 22];
	struct replay_window window = { 0 };
	unsigned highest = 0;

	while (highest < sizeof seen - 20000) {
		unsigned counter = highest + random_below(random_below(500) ? 20 : 20000);
		unsigned back = random_below(random_below(2) ? 40 : 9000);

		counter -= back <= counter ? back : 0;

		enum drop expected = seen[counter] ? DROP_REPLAYED : DROP_NONE;

		if (counter + REPLAY_WINDOW < highest)
			expected = DROP_TOO_OLD;
		assert_int_equal(replay_commit(&window, counter), expected);
		seen[counter] = true;
		highest = counter > highest ? counter : highest;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reaches_back_exactly_8128),
		cmocka_unit_test(matches_a_list_of_every_counter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
