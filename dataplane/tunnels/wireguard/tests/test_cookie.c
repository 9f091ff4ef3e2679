/* What guards the handshake: MACs, cookies, the limit per address, and timestamps. */
#include <sodium.h>

#include "tunnels/wireguard/cookie.h"
#include "tunnels/wireguard/source_limit.h"
#include "tunnels/wireguard/timestamp.h"

#include "base/tests/test.h"

static const instant_t START = SECONDS(1000);
static const uint8_t PUBLIC_KEY[KEY_LEN] = { 1 };
static const struct endpoint SENDER = { .remote = { 192, 0, 2, 2 }, .port = 1, .family = IPV4 };

static void a_cookie_proves_one_address_and_port_for_two_minutes(void **state)
{
	struct initiation message = { .type = MESSAGE_INITIATION, .sender = 7 };
	struct endpoint other_port = SENDER, other_address = SENDER;
	struct cookie_holder holder = { 0 };
	struct cookie_checker checker;
	struct cookie_reply reply;
	const size_t len = sizeof message;

	cookie_checker_init(&checker, PUBLIC_KEY);
	cookie_add_macs(&holder, PUBLIC_KEY, &message, len, START);
	assert_true(mac1_is_valid(&checker, &message, len));
	assert_false(mac2_is_valid(&checker, &message, len, &SENDER, START));

	cookie_write_reply(&checker, &message, len, &SENDER, START, &reply);
	assert_int_equal(reply.receiver, 7);
	reply.nonce[0] ^= 1;
	assert_false(cookie_read_reply(&holder, PUBLIC_KEY, &reply, START));
	reply.nonce[0] ^= 1;
	assert_true(cookie_read_reply(&holder, PUBLIC_KEY, &reply, START));
	assert_false(cookie_read_reply(&holder, PUBLIC_KEY, &reply, START));

	instant_t last_moment = START + COOKIE_LIFETIME - 1;

	other_port.port++;
	other_address.remote[3]++;
	cookie_add_macs(&holder, PUBLIC_KEY, &message, len, last_moment);
	assert_true(mac2_is_valid(&checker, &message, len, &SENDER, last_moment));
	assert_false(mac2_is_valid(&checker, &message, len, &other_port, last_moment));
	assert_false(mac2_is_valid(&checker, &message, len, &other_address, last_moment));
	assert_false(mac2_is_valid(&checker, &message, len, &SENDER, last_moment + 1));

	cookie_add_macs(&holder, PUBLIC_KEY, &message, len, last_moment + 1);
	assert_true(sodium_is_zero(message.macs.mac2, COOKIE_LEN));
	message.ephemeral[0] ^= 1;
	assert_false(mac1_is_valid(&checker, &message, len));
}

static void no_two_replies_share_a_nonce(void **state)
{
	enum { REPLIES = 200 };
	struct initiation message = { .type = MESSAGE_INITIATION };
	struct cookie_reply replies[REPLIES];
	struct cookie_checker checker;

	cookie_checker_init(&checker, PUBLIC_KEY);
	for (unsigned i = 0; i < REPLIES; i++) {
		cookie_write_reply(&checker, &message, sizeof message, &SENDER, START, &replies[i]);
		for (unsigned earlier = 0; earlier < i; earlier++)
			assert_memory_not_equal(replies[i].nonce, replies[earlier].nonce,
						sizeof replies[i].nonce);
	}
}

static void the_limit_is_per_ipv4_address_and_per_ipv6_subnet(void **state)
{
	struct endpoint v4 = SENDER, v6 = { .remote = { 0xfd }, .family = IPV6 };

	for (unsigned i = 0; i < 10; i++) {
		v4.port++;
		v6.remote[8]++;
		assert_int_equal(source_is_within_limit(&v4, START), i < 5);
		assert_int_equal(source_is_within_limit(&v6, START), i < 5);
	}
	assert_false(source_is_within_limit(&v4, START + 49));
	assert_true(source_is_within_limit(&v4, START + 50));
	v4.remote[3]++;
	v6.remote[7]++;
	assert_true(source_is_within_limit(&v4, START));
	assert_true(source_is_within_limit(&v6, START));
}

static void timestamps_rise_whatever_the_wall_clock_does(void **state)
{
	const uint8_t expected[TIMESTAMP_LEN] = { 0x40, 0, 0, 0, 0, 0, 0x03, 0xf2, 0x1d, 0, 0, 0 };
	uint8_t last[TIMESTAMP_LEN], next[TIMESTAMP_LEN];

	timestamp_set_floor(1000500, START);
	timestamp_next(last, 5, START);
	assert_memory_equal(last, expected, TIMESTAMP_LEN);
	for (unsigned i = 1; i < 1000; i++) {
		timestamp_next(next, random_below(2000000), START + i * MIN_INITIATION_INTERVAL_MS);
		assert_true(memcmp(next, last, TIMESTAMP_LEN) > 0);
		memcpy(last, next, TIMESTAMP_LEN);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cookie_proves_one_address_and_port_for_two_minutes),
		cmocka_unit_test(no_two_replies_share_a_nonce),
		cmocka_unit_test(the_limit_is_per_ipv4_address_and_per_ipv6_subnet),
		cmocka_unit_test(timestamps_rise_whatever_the_wall_clock_does),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
