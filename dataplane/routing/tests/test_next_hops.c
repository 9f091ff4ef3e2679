#include <rte_common.h>

#include "base/rcu.h"
#include "base/reclaim.h"
#include "net/ip.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"

#include "base/tests/test.h"

enum { PORTS = 5, FLOWS = 2000, PACKET_LEN = 64 };

static const struct prefix everywhere = { .address.family = IPV4 };
static uint8_t flows[FLOWS][PACKET_LEN];

/* A port with no weight is not in the route. */
static struct {
	unsigned weight;
	bool is_down;
} model[PORTS];

static void install(enum zone zone)
{
	struct route paths[PORTS];
	unsigned path_count = 0, first = random_below(PORTS);

	for (unsigned i = 0; i < PORTS; i++) {
		unsigned port = (first + i) % PORTS;

		paths[path_count] = (struct route){ zone,
						    everywhere,
						    .hop = { .interface = port, .kind = HOP_PORT },
						    .is_further_path = path_count > 0,
						    .is_down = model[port].is_down,
						    .weight = model[port].weight };
		path_count += model[port].weight > 0;
	}
	routes_replace(&everywhere, paths, path_count);
	reclaim();
}

static void share_evenly(enum zone zone)
{
	for (unsigned port = 0; port < PORTS; port++) {
		model[port].weight = 1;
		model[port].is_down = false;
	}
	install(zone);
}

static unsigned port_for(const uint8_t *ip)
{
	route_t route = route_lookup(INSIDE, IPV4, everywhere.address.bytes);

	if (route_kind(route) == HOP_GROUP)
		route = group_member_for_flow(route, flow_hash(ip, PACKET_LEN));
	assert_int_equal(route_kind(route), HOP_PORT);
	return next_hops[route].interface;
}

/* They differ only in their UDP ports. */
static int make_flows(void **state)
{
	for (unsigned i = 0; i < FLOWS; i++) {
		struct address host = { { 10, 1, 2, 3 }, i % FAMILIES };

		random_fill(ip_write_header(flows[i], &host, &host, IPPROTO_UDP, 0, 8), 4);
	}
	return 0;
}

static void flows_share_by_weight_and_move_only_with_the_member_that_changes(void **state)
{
	static unsigned before[FLOWS];

	share_evenly(INSIDE);
	for (unsigned i = 0; i < FLOWS; i++)
		before[i] = port_for(flows[i]);
	for (unsigned round = 0; round < 100; round++) {
		unsigned changed = 1 + random_below(PORTS - 1), taken[PORTS] = { 0 }, total = 0;

		model[changed].weight = random_below(5);
		model[changed].is_down = !random_below(3);
		install(INSIDE);
		for (unsigned i = 0; i < FLOWS; i++) {
			unsigned port = port_for(flows[i]);

			assert_true(port == before[i] || port == changed || before[i] == changed);
			before[i] = port;
			taken[port]++;
		}
		for (unsigned port = 0; port < PORTS; port++)
			total += model[port].is_down ? 0 : model[port].weight;
		for (unsigned port = 0; port < PORTS; port++) {
			unsigned due = model[port].is_down ? 0 : FLOWS * model[port].weight / total;

			assert_in_range(taken[port], due * 2 / 3, due * 4 / 3);
		}
	}
}

static void a_group_that_is_all_down_keeps_its_prefix(void **state)
{
	share_evenly(INSIDE);
	for (unsigned port = 0; port < PORTS; port++)
		model[port].is_down = true;
	install(INSIDE);
	assert_in_range(port_for(flows[0]), 0, PORTS - 1);
}

static void the_fragments_of_a_datagram_go_one_way(void **state)
{
	share_evenly(INSIDE);
	for (unsigned round = 0; round < 200; round++) {
		struct address host = { .family = round % FAMILIES };
		unsigned ports[2];

		random_fill(host.bytes, address_size(host.family));
		for (unsigned offset = 0; offset < 2; offset++) {
			uint8_t ip[PACKET_LEN];
			bool is_ipv4 = host.family == IPV4;

			random_fill(ip, sizeof ip);

			void *payload = ip_write_header(
				ip, &host, &host, is_ipv4 ? IPPROTO_UDP : IPPROTO_FRAGMENT, 0, 24);

			if (is_ipv4)
				as_ipv4(ip)->fragment = htobe16(offset ?: IPV4_MORE);
			else
				*(struct ipv6_fragment_header *)payload =
					(struct ipv6_fragment_header){
						IPPROTO_UDP, 0, htobe16(offset ? 8 : IPV6_MORE), 1
					};
			ports[offset] = port_for(ip);
		}
		assert_int_equal(ports[0], ports[1]);
	}
}

static void outer_packets_leave_by_the_port_of_their_source_while_it_is_up(void **state)
{
	struct route own = { OUTSIDE,
			     { { { 192, 0, 2, 1 }, IPV4 }, 32 },
			     .hop = { .interface = 3, .kind = HOP_LOCAL } };
	const uint8_t *local = own.prefix.address.bytes;

	route_add(&own);
	for (unsigned is_down = 0; is_down < 2; is_down++) {
		unsigned ports_used = 0;

		share_evenly(OUTSIDE);
		model[3].is_down = is_down;
		install(OUTSIDE);
		for (unsigned host = 0; host < 100; host++) {
			const uint8_t remote[] = { 198, 51, 100, host };
			route_t by_hash = route_between(OUTSIDE, IPV4, NULL, remote);
			route_t by_source = route_between(OUTSIDE, IPV4, local, remote);

			ports_used |= 1U << next_hops[by_hash].interface;
			assert_int_equal(next_hops[by_source].interface,
					 is_down ? next_hops[by_hash].interface : 3);
		}
		assert_int_equal(ports_used, is_down ? 0x17 : 0x1f);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flows_share_by_weight_and_move_only_with_the_member_that_changes),
		cmocka_unit_test(a_group_that_is_all_down_keeps_its_prefix),
		cmocka_unit_test(the_fragments_of_a_datagram_go_one_way),
		cmocka_unit_test(outer_packets_leave_by_the_port_of_their_source_while_it_is_up),
	};

	rcu_init();
	return cmocka_run_group_tests(tests, make_flows, NULL);
}
