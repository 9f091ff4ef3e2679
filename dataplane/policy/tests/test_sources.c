#include "base/rcu.h"
#include "base/reclaim.h"
#include "policy/sources.h"
#include "routing/tests/route_edits.h"

#include "base/tests/test.h"

enum { LAN = 0, HUB = FIRST_TUNNEL_ID, BRANCH = HUB + 1 };

static struct interface hub_tunnel = { .id = HUB };
static struct prefix_table hub_prefixes;
static const struct claimant hub = { ROUTE_TO_TUNNEL | HUB, &hub_tunnel, &hub_prefixes };

static struct prefix parsed(const char *text)
{
	struct prefix prefix;

	assert_true(prefix_parse(text, &prefix));
	return prefix;
}

static struct route route_to(const char *prefix, enum hop_kind kind, unsigned interface,
			     uint32_t metric)
{
	return (struct route){ INSIDE, parsed(prefix), metric, .hop = { interface, .kind = kind } };
}

static void add(struct route route)
{
	route_add(&route);
}

static void give_hub(const char *text, bool is_claimed)
{
	struct prefix prefix = parsed(text);

	prefix_table_set(&hub_prefixes, &prefix, HUB);
	if (is_claimed)
		route_claim(&prefix, hub.claim);
}

static bool admits(const char *text)
{
	struct admitted_sources nothing = { 0 };
	struct address source;

	assert_true(address_parse(text, &source));
	return source_is_admitted(&nothing, hub, source.family, source.bytes);
}

static int set_up(void **state)
{
	struct route wan = route_to("10.200.0.1/32", HOP_LOCAL, 1, 0);
	struct prefix branch = parsed("10.2.2.0/24");

	wan.zone = OUTSIDE;
	add(wan);
	add(route_to("10.1.0.0/24", HOP_PORT, LAN, 0));
	add(route_to("10.1.0.1/32", HOP_LOCAL, LAN, 0));
	add(route_to("fd00:1::/64", HOP_PORT, LAN, 0));
	route_claim(&branch, ROUTE_TO_TUNNEL | BRANCH);
	give_hub("10.0.0.0/8", true);
	give_hub("fd00::/16", true);
	poke(&hub_tunnel.admits_transit, false);
	return reclaim();
}

static void a_longer_prefix_takes_a_source_away(void **state)
{
	assert_true(admits("10.7.0.1") && admits("fd00:7::1"));
	assert_false(admits("11.0.0.1") || admits("fd01::1"));
	assert_false(admits("10.1.0.2") || admits("fd00:1::2"));
	assert_false(admits("10.1.0.1") || admits("10.200.0.1"));
	assert_false(admits("10.2.2.2"));
}

static void transit_admits_other_tunnels_alone(void **state)
{
	poke(&hub_tunnel.admits_transit, true);
	assert_true(admits("10.2.2.2"));
	assert_false(admits("10.1.0.2") || admits("10.1.0.1") || admits("10.200.0.1"));
}

static void a_route_back_admits_in_use_or_as_a_backup(void **state)
{
	struct route backup = route_to("10.2.2.0/24", HOP_TUNNEL, HUB, 20);
	struct route second_backup = route_to("10.2.2.0/24", HOP_TUNNEL, HUB, 30);

	add(route_to("10.8.0.0/16", HOP_TUNNEL, HUB, 0));
	assert_true(admits("10.8.0.1"));
	add(route_to("10.2.2.0/24", HOP_TUNNEL, BRANCH, 0));
	add(route_to("10.2.2.128/25", HOP_TUNNEL, BRANCH, 0));
	add(backup);
	add(second_backup);
	assert_true(admits("10.2.2.2"));
	assert_false(admits("10.2.2.129"));
	route_remove(&backup);
	assert_true(admits("10.2.2.2"));
	route_remove(&second_backup);
	assert_false(admits("10.2.2.2"));
}

static void share(unsigned one, unsigned other, bool is_other_down)
{
	struct route paths[2] = { route_to("10.9.0.0/16", HOP_TUNNEL, one, 0),
				  route_to("10.9.0.0/16", other == LAN ? HOP_PORT : HOP_TUNNEL,
					   other, 0) };

	paths[0].weight = paths[1].weight = 1;
	paths[1].is_further_path = true;
	paths[1].is_down = is_other_down;
	routes_replace(&paths[0].prefix, paths, 2);
}

static void a_group_admits_its_members_and_transit_only_without_a_port(void **state)
{
	share(HUB, BRANCH, false);
	assert_true(admits("10.9.0.1"));
	share(BRANCH, HUB, true);
	assert_true(admits("10.9.0.1"));
	share(HUB, LAN, false);
	assert_true(admits("10.9.0.1"));
	share(BRANCH, BRANCH + 1, false);
	assert_false(admits("10.9.0.1"));
	poke(&hub_tunnel.admits_transit, true);
	assert_true(admits("10.9.0.1"));
	share(BRANCH, LAN, true);
	assert_false(admits("10.9.0.1"));
}

static void an_unrouted_prefix_ties_with_a_route_but_not_with_the_lan(void **state)
{
	struct route by_router = route_to("172.16.0.0/16", HOP_PORT, LAN, 0);

	by_router.hop.has_gateway = true;
	add(by_router);
	add(route_to("172.17.0.0/16", HOP_PORT, LAN, 0));
	give_hub("172.16.0.0/16", false);
	give_hub("172.17.0.0/16", false);
	give_hub("172.18.0.0/16", false);
	assert_true(admits("172.16.0.1") && admits("172.18.0.1"));
	assert_false(admits("172.17.0.1"));
}

static void a_held_prefix_outlasts_its_route(void **state)
{
	struct route lan = route_to("10.1.0.0/24", HOP_PORT, LAN, 0);
	const uint8_t host[] = { 10, 1, 0, 2 };

	routes_hold(PREFIXES_ADD, (struct prefix_list){ &lan.prefix, 1 });
	assert_int_equal(route_kind(route_lookup(INSIDE, IPV4, host)), HOP_PORT);
	route_remove(&lan);
	assert_int_equal(route_kind(route_lookup(INSIDE, IPV4, host)), HOP_NONE);
	assert_false(admits("10.1.0.2"));
	routes_hold(PREFIXES_REMOVE, (struct prefix_list){ &lan.prefix, 1 });
	assert_int_equal(route_lookup(INSIDE, IPV4, host), hub.claim);
}

/* Each source differs from a prefix's edge in a bit or two, so that a range too wide would show. */
static void the_last_source_never_changes_a_verdict(void **state)
{
	const char *edges[] = { "10.1.0.1",  "10.2.2.0",  "10.200.0.1", "10.0.0.0",
				"fd00:1::1", "fd00:7::1", "a01:2::" };
	struct admitted_sources last = { 0 };
	unsigned admitted = 0;

	for (unsigned round = 0; round < 100000; round++) {
		struct admitted_sources nothing = { 0 };
		struct address source;

		address_parse(edges[random_below(RTE_DIM(edges))], &source);
		for (unsigned flips = random_below(3); flips; flips--) {
			unsigned bit = random_below(8 * address_size(source.family));

			source.bytes[bit / 8] ^= 0x80 >> bit % 8;
		}

		bool verdict = source_is_admitted(&nothing, hub, source.family, source.bytes);

		assert_int_equal(source_is_admitted(&last, hub, source.family, source.bytes),
				 verdict);
		admitted += verdict;
	}
	assert_in_range(admitted, 20000, 80000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_longer_prefix_takes_a_source_away, set_up),
		cmocka_unit_test_setup(transit_admits_other_tunnels_alone, set_up),
		cmocka_unit_test_setup(a_route_back_admits_in_use_or_as_a_backup, set_up),
		cmocka_unit_test_setup(an_unrouted_prefix_ties_with_a_route_but_not_with_the_lan,
				       set_up),
		cmocka_unit_test_setup(a_group_admits_its_members_and_transit_only_without_a_port,
				       set_up),
		cmocka_unit_test_setup(a_held_prefix_outlasts_its_route, set_up),
		cmocka_unit_test_setup(the_last_source_never_changes_a_verdict, set_up),
	};

	rcu_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
