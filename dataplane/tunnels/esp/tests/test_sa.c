/* An SA's limits, numbers and selectors. */
#include <sodium.h>

#include "tunnels/esp/tunnel.h"

#include "base/tests/test.h"

static const instant_t START = SECONDS(5000);
static const uint64_t WRAP = UINT64_C(1) << 32;

static struct selector anything = { 0, UINT32_MAX, .last_port = UINT16_MAX, .family = IPV4 };
static struct esp_tunnel *tunnel;

static struct sa *add(struct sa_config config)
{
	struct error error;

	config.spi = config.spi ? config.spi : spi_reserve();
	config.secrets = (struct esp_secrets){ "chacha20-poly1305", .key_len = 36 };
	config.local = config.remote = (struct selectors){ &anything, 1 };
	return sa_add(tunnel, &config, START, &error);
}

static void assert_event(struct sa *sa, instant_t now, enum sa_event event)
{
	struct endpoint moved_to;

	assert_int_equal(sa_take_event(sa, now, &moved_to), event);
	assert_int_equal(sa_take_event(sa, now, &moved_to), SA_QUIET);
}

static void time_ends_an_sa_even_if_nobody_asks(void **state)
{
	struct sa *sa =
		add((struct sa_config){ .limits = { .rekey_seconds = 10, .life_seconds = 20 } });

	assert_event(sa, START + SECONDS(10) - 1, SA_QUIET);
	assert_event(sa, START + SECONDS(10), SA_WANTS_REKEY);
	assert_true(esp_tunnel_is_up(tunnel, START + SECONDS(20) - 1));
	assert_false(esp_tunnel_is_up(tunnel, START + SECONDS(20)));
	assert_event(sa, START + SECONDS(20), SA_EXPIRED);
}

static void volume_ends_an_sa(void **state)
{
	struct sa *sa =
		add((struct sa_config){ .limits = { .rekey_bytes = 100, .life_bytes = 200 } });

	sa->traffic.bytes = 99;
	assert_event(sa, START, SA_QUIET);
	sa->traffic.bytes = 100;
	assert_event(sa, START, SA_WANTS_REKEY);
	sa->traffic.bytes = 200;
	assert_event(sa, START, SA_EXPIRED);
	assert_false(sa_can_send(sa, START));
}

static void short_numbers_ask_for_new_keys_in_good_time(void **state)
{
	for (unsigned is_inbound = 0; is_inbound < 2; is_inbound++) {
		struct sa *plain = add((struct sa_config){ .is_inbound = is_inbound });
		struct sa *extended =
			add((struct sa_config){ .is_inbound = is_inbound, .has_esn = true });
		const uint64_t used[] = { WRAP / 2, WRAP / 4 * 3, WRAP - 1 };
		const enum sa_event events[] = { SA_QUIET, SA_WANTS_REKEY, SA_EXPIRED };

		for (unsigned i = 0; i < 3; i++) {
			plain->highest_received = extended->highest_received = is_inbound * used[i];
			plain->next_sequence = extended->next_sequence = !is_inbound * used[i] + 1;
			assert_event(plain, START, events[i]);
			assert_event(extended, START, SA_QUIET);
		}
	}
}

static void a_number_is_extended_to_the_nearest(void **state)
{
	assert_int_equal(esp_extend_sequence(0, 1), 1);
	assert_int_equal(esp_extend_sequence(5, UINT32_MAX), UINT32_MAX);
	assert_int_equal(esp_extend_sequence(WRAP - 2, 3), WRAP + 3);
	assert_int_equal(esp_extend_sequence(WRAP - 2, 0), WRAP);
	assert_int_equal(esp_extend_sequence(WRAP + 3, UINT32_MAX), WRAP - 1);
	for (unsigned i = 0; i < 1000; i++) {
		uint64_t highest = WRAP + random_word() / 2,
			 near = highest + (int32_t)random_word();

		assert_int_equal(esp_extend_sequence(highest, near), near);
	}
}

static void an_spi_names_one_sa(void **state)
{
	struct sa *sa = add((struct sa_config){ .spi = 0x10500, .is_inbound = true });

	assert_ptr_equal(sa_by_spi(htobe32(0x10500)), sa);
	assert_null(sa_by_spi(htobe32(0x20500)));
	assert_null(add((struct sa_config){ .spi = 0x20500, .is_inbound = true }));
	assert_non_null(add((struct sa_config){ .spi = 0x600 }));
	assert_null(add((struct sa_config){ .spi = 0x600 }));
	assert_null(sa_by_spi(htobe32(0x600)));
	for (unsigned i = 0; i < SPI_SLOTS; i++)
		assert_int_not_equal(spi_reserve() % SPI_SLOTS, 0x500);
	sa_remove(sa);
	assert_null(sa_by_spi(htobe32(0x10500)));
}

static bool holds(struct selector destination, uint8_t protocol, uint16_t port, uint16_t fragment)
{
	struct address from = { { 10, 1, 0, 2 }, IPV4 }, to = { { 10, 3, 0, 2 }, IPV4 };
	uint8_t ip[sizeof(struct ipv4_header) + sizeof(struct udp_header)];
	struct udp_header *udp = (void *)ip_write_header(ip, &from, &to, protocol, 0, sizeof *udp);
	struct policy policy;

	*udp = (struct udp_header){ .destination_port = htobe16(port) };
	as_ipv4(ip)->fragment = htobe16(fragment);
	policy_init(&policy, (struct selectors){ &anything, 1 },
		    (struct selectors){ &destination, 1 });

	bool is_held = policy_holds(&policy, ip, IPV4, sizeof ip);

	policy_free(&policy);
	return is_held;
}

static void a_selector_holds_its_range_protocol_and_ports(void **state)
{
	const uint32_t host = 0x0a030002;
	const struct selector dns = { host, host, 53, 54, IPV4, IPPROTO_UDP };

	assert_true(
		holds((struct selector){ host, host, 0, UINT16_MAX, IPV4, 0 }, IPPROTO_GRE, 0, 1));
	assert_false(
		holds((struct selector){ host + 1, UINT32_MAX, 0, UINT16_MAX, IPV4, 0 }, 0, 0, 0));
	assert_false(holds((struct selector){ 0, host - 1, 0, UINT16_MAX, IPV4, 0 }, 0, 0, 0));
	assert_false(holds((struct selector){ 0, -1, 0, UINT16_MAX, IPV6, 0 }, 0, 0, 0));
	for (unsigned port = 52; port <= 55; port++)
		assert_int_equal(holds(dns, IPPROTO_UDP, port, 0), port == 53 || port == 54);
	assert_false(holds(dns, IPPROTO_TCP, 53, 0));
	assert_true(holds(dns, IPPROTO_UDP, 53, IPV4_MORE));
	assert_false(holds(dns, IPPROTO_UDP, 53, 1));
}

static int remove_sas(void **state)
{
	sas_remove_all(tunnel);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(time_ends_an_sa_even_if_nobody_asks, remove_sas),
		cmocka_unit_test_teardown(volume_ends_an_sa, remove_sas),
		cmocka_unit_test_teardown(short_numbers_ask_for_new_keys_in_good_time, remove_sas),
		cmocka_unit_test_teardown(an_spi_names_one_sa, remove_sas),
		cmocka_unit_test(a_number_is_extended_to_the_nearest),
		cmocka_unit_test(a_selector_holds_its_range_protocol_and_ports),
	};
	struct error error;

	assert_true(sodium_init() >= 0);
	tunnel = esp_tunnel_set(&(struct esp_tunnel_config){ "esp0", .mtu = 1420 }, &error);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
