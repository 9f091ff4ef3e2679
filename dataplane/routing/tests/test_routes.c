#include "base/rcu.h"
#include "base/reclaim.h"
#include "routing/path_mtu.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"

#include "base/tests/test.h"

static struct route route_to(const char *prefix, enum hop_kind kind, unsigned port, uint32_t metric)
{
	struct route route = { INSIDE, .metric = metric,
			       .hop = { .interface = port, .kind = kind } };

	assert_true(prefix_parse(prefix, &route.prefix));
	return route;
}

static route_t look_up(enum zone zone, const char *text)
{
	struct address address;

	assert_true(address_parse(text, &address));
	return route_lookup(zone, address.family, address.bytes);
}

static unsigned port_for(const char *text)
{
	assert_int_equal(route_kind(look_up(INSIDE, text)), HOP_PORT);
	return next_hops[look_up(INSIDE, text)].interface;
}

static int tidy(void **state)
{
	return reclaim();
}

static void the_lowest_metric_wins_within_its_zone(void **state)
{
	struct route backup = route_to("10.0.0.0/8", HOP_PORT, 1, 20);
	struct route preferred = route_to("10.0.0.0/8", HOP_PORT, 2, 10);

	route_add(&backup);
	route_add(&preferred);
	assert_int_equal(port_for("10.1.2.3"), 2);
	assert_int_equal(look_up(OUTSIDE, "10.1.2.3"), 0);
	route_remove(&preferred);
	assert_int_equal(port_for("10.1.2.3"), 1);
	route_remove(&backup);
	assert_int_equal(look_up(INSIDE, "10.1.2.3"), 0);
}

static void a_claim_outlasts_and_outranks_all_but_an_own_address(void **state)
{
	struct route rival = route_to("10.2.0.1/32", HOP_PORT, 1, 0);
	struct route own = route_to("10.2.0.1/32", HOP_LOCAL, 1, 100);

	route_claim(&rival.prefix, 7);
	route_add(&rival);
	assert_int_equal(look_up(INSIDE, "10.2.0.1"), ROUTE_TO_PEER | 7);
	route_add(&own);
	assert_int_equal(route_kind(look_up(INSIDE, "10.2.0.1")), HOP_LOCAL);
	routes_replace(&rival.prefix, NULL, 0);
	route_unclaim(&rival.prefix, 8);
	assert_int_equal(look_up(INSIDE, "10.2.0.1"), ROUTE_TO_PEER | 7);
	route_unclaim(&rival.prefix, 7);
	assert_int_equal(look_up(INSIDE, "10.2.0.1"), 0);
}

static void an_interface_that_goes_leaves_a_blackhole(void **state)
{
	struct route wide = route_to("fd00::/8", HOP_PORT, 1, 0);
	struct route narrow = route_to("fd00::/16", HOP_PORT, 2, 0);
	struct route own = route_to("fd01::1/128", HOP_LOCAL, 2, 0);

	route_add(&wide);
	route_add(&narrow);
	route_add(&own);
	routes_forget_interface(2);
	assert_int_equal(route_kind(look_up(INSIDE, "fd00::1")), HOP_BLACKHOLE);
	assert_int_equal(port_for("fd01::1"), 1);
	routes_replace(&narrow.prefix, &narrow, 1);
	assert_int_equal(port_for("fd00::1"), 2);
}

static void held_prefixes_are_added_removed_or_replaced(void **state)
{
	struct prefix each[] = { route_to("10.4.0.0/16", 0, 0, 0).prefix,
				 route_to("10.5.0.0/16", 0, 0, 0).prefix };
	struct prefix_list first = { each, 1 }, second = { each + 1, 1 };

	routes_hold(PREFIXES_ADD, first);
	routes_hold(PREFIXES_ADD, second);
	assert_true(look_up(INSIDE, "10.4.0.1") && look_up(INSIDE, "10.5.0.1"));
	routes_hold(PREFIXES_REMOVE, first);
	routes_hold(PREFIXES_REMOVE, first);
	assert_true(!look_up(INSIDE, "10.4.0.1") && look_up(INSIDE, "10.5.0.1"));
	routes_hold(PREFIXES_REPLACE, first);
	assert_true(look_up(INSIDE, "10.4.0.1") && !look_up(INSIDE, "10.5.0.1"));
}

static void an_outside_route_is_news_only_while_a_source_is_lacking(void **state)
{
	struct route route = route_to("192.0.2.0/24", HOP_BLACKHOLE, 0, 0);

	route.zone = OUTSIDE;
	route_add(&route);
	assert_false(routes_take_news_of_sources());
	assert_null(route_source(OUTSIDE, &route.prefix.address));
	route_remove(&route);
	assert_true(routes_take_news_of_sources());
	assert_false(routes_take_news_of_sources());
}

static void a_path_mtu_only_falls_and_lasts_ten_minutes(void **state)
{
	struct address far;

	assert_true(address_parse("2001:db8::1", &far));
	path_mtu_report(&far, 1279, SECONDS(1));
	path_mtu_report(&far, 0x01000030, SECONDS(1));
	assert_int_equal(path_mtu_v6(far.bytes, 1500), 1500);
	path_mtu_report(&far, 1400, SECONDS(1));
	path_mtu_report(&far, 1450, SECONDS(2));
	assert_int_equal(path_mtu_v6(far.bytes, 1300), 1300);
	path_mtu_expire(SECONDS(600));
	assert_int_equal(path_mtu_v6(far.bytes, 1500), 1400);
	path_mtu_expire(SECONDS(601));
	assert_int_equal(path_mtu_v6(far.bytes, 1500), 1500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(the_lowest_metric_wins_within_its_zone, tidy),
		cmocka_unit_test_teardown(a_claim_outlasts_and_outranks_all_but_an_own_address,
					  tidy),
		cmocka_unit_test_teardown(an_interface_that_goes_leaves_a_blackhole, tidy),
		cmocka_unit_test_teardown(held_prefixes_are_added_removed_or_replaced, tidy),
		cmocka_unit_test_teardown(an_outside_route_is_news_only_while_a_source_is_lacking,
					  tidy),
		cmocka_unit_test(a_path_mtu_only_falls_and_lasts_ten_minutes),
	};

	rcu_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
