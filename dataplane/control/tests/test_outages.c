/* Which peers should be up and are not, under an injected clock. `a` watches its peer `b`. */
#include "control/peer_condition.h"
#include "control/tests/world.h"

#include "base/tests/test.h"

/* Looks once a second, as the agent does, and returns how often it found that outage. */
static unsigned watch(unsigned seconds, enum outage outage)
{
	unsigned found = 0;

	while (seconds--) {
		pass(SECONDS(1));
		found += peer_watch_outage(a.peer, world_now) == outage;
	}
	return found;
}

static void forget_endpoint(const char *allowed)
{
	static struct prefix prefixes[2];

	prefix_parse(allowed, &prefixes[0]);
	prefix_parse("224.0.0.1/32", &prefixes[1]);
	a.peer_config.allowed_ips = (struct prefix_list){ prefixes, 2 };
	a.peer_config.endpoint = (struct endpoint){ 0 };
	a.peer_config.resets_endpoint = true;
	reconfigure(&a);
}

static void connect_and_vanish(void)
{
	send_data(&b);
	assert_int_equal(watch(12, OUTAGE_NONE), 12);
	assert_true(peer_is_up(a.peer, world_now));
	mute_all(&b, true);
}

static void one_with_an_endpoint_and_no_traffic_is_only_idle(void **state)
{
	connect_and_vanish();
	assert_int_equal(watch(600, OUTAGE_NONE), 600);
}

static void one_that_dies_with_a_session_stays_down_until_it_is_heard(void **state)
{
	connect_and_vanish();
	send_data(&a);
	watch(21, OUTAGE_DOWN);
	assert_int_equal(watch(110, OUTAGE_DOWN), 110); /* past the last attempt, with a key */
	mute_all(&b, false);
	send_data(&b);
	assert_int_equal(watch(5, OUTAGE_NONE), 5);
}

static void one_lost_handshake_is_no_outage(void **state)
{
	mute_all(&b, true);
	send_data(&a);
	assert_int_equal(watch(2, OUTAGE_NONE), 2);
	mute_all(&b, false);
	assert_int_equal(watch(20, OUTAGE_NONE), 20);
	assert_true(peer_is_up(a.peer, world_now));
}

static void a_branch_without_an_endpoint_is_unseen_and_later_silent(void **state)
{
	forget_endpoint("10.0.0.2/31");
	assert_int_equal(watch(40, OUTAGE_UNSEEN), 10);
	connect_and_vanish();
	watch(200, OUTAGE_SILENT);
	assert_int_equal(watch(600, OUTAGE_SILENT), 600);
}

static void a_laptop_may_leave(void **state)
{
	forget_endpoint("10.0.0.2/32");
	assert_int_equal(watch(60, OUTAGE_NONE), 60);
	connect_and_vanish();
	send_data(&a);
	assert_int_equal(watch(600, OUTAGE_NONE), 600);
	assert_string_equal(peer_obstacle(a.peer, world_now), "no_reply");
}

static void a_laptop_with_the_wrong_preshared_key_is_down_while_it_tries(void **state)
{
	a.peer_config.preshared_key[0] = 1;
	forget_endpoint("10.0.0.2/32");
	send_data(&b);
	watch(10, OUTAGE_DOWN);
	assert_int_equal(watch(60, OUTAGE_DOWN), 60);
	mute_all(&b, true);
	watch(15, OUTAGE_NONE);
	assert_int_equal(watch(60, OUTAGE_NONE), 60);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_begin, world_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_with_an_endpoint_and_no_traffic_is_only_idle),
		TEST(one_that_dies_with_a_session_stays_down_until_it_is_heard),
		TEST(one_lost_handshake_is_no_outage),
		TEST(a_branch_without_an_endpoint_is_unseen_and_later_silent),
		TEST(a_laptop_may_leave),
		TEST(a_laptop_with_the_wrong_preshared_key_is_down_while_it_tries),
	};

	world_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
