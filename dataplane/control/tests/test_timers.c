/* WireGuard's timers and key rotation, each to its deadline, under an injected clock. */
#include "control/tests/world.h"
#include "tunnels/wireguard/timers.h"

#include "base/tests/test.h"

enum { INITIATION = MESSAGE_INITIATION, RESPONSE = MESSAGE_RESPONSE, DATA = MESSAGE_TRANSPORT };

static void connect_a_to_b(void)
{
	send_data(&a);
	pass(0);
	assert_int_equal(b.delivered, 1);
}

/* Data from one side each second; the other side's keepalives answer it. */
static void stream(struct side *from, unsigned seconds)
{
	while (seconds--) {
		pass(SECONDS(1));
		send_data(from);
		pass(0);
	}
}

static void an_unused_peer_is_silent(void **state)
{
	pass(SECONDS(600));
	assert_int_equal(a.sent[INITIATION].count + a.sent[KEEPALIVE].count, 0);
}

static void retries_every_five_seconds_for_ninety(void **state)
{
	uint8_t ephemeral[KEY_LEN];
	instant_t start = world_now, shortest = NEVER, longest = 0;

	mute_all(&a, true);
	send_data(&a);
	pass(SECONDS(1));
	memcpy(ephemeral, a.last_initiation.ephemeral, KEY_LEN);
	pass(SECONDS(200));
	assert_memory_not_equal(ephemeral, a.last_initiation.ephemeral, KEY_LEN);

	const instant_t *at = a.sent[INITIATION].at;
	unsigned sent = a.sent[INITIATION].count;

	for (unsigned i = 1; i < sent; i++) {
		shortest = RTE_MIN(shortest, at[i] - at[i - 1]);
		longest = RTE_MAX(longest, at[i] - at[i - 1]);
	}
	assert_int_equal(at[0], start);
	assert_true(shortest >= 5000 && shortest < longest && longest <= 5340);
	assert_in_range(at[sent - 1] - start, SECONDS(90) - 5340, SECONDS(90));
	assert_null(a.peer->initiation);
	assert_int_equal(drops(DROP_HANDSHAKE_TIMEOUT), 1);

	mute_all(&a, false);
	connect_a_to_b();
}

static void holds_128_packets_through_a_lost_initiation(void **state)
{
	mute_all(&a, true);
	for (unsigned i = 0; i < 200; i++)
		send_data(&a);
	pass(SECONDS(1));
	mute_all(&a, false);
	pass(SECONDS(5));
	assert_int_equal(b.delivered, 128);
	assert_int_equal(drops(DROP_PEER_QUEUE_FULL), 72);
}

static void data_gets_one_keepalive_after_ten_seconds(void **state)
{
	connect_a_to_b();

	instant_t start = world_now;

	pass(SECONDS(100));
	assert_int_equal(b.sent[KEEPALIVE].count, 1);
	assert_int_equal(b.sent[KEEPALIVE].at[0], start + SECONDS(10));

	/* A keepalive is not data: only the one that confirmed the key, and no new handshake. */
	assert_int_equal(a.sent[KEEPALIVE].count, 1);
	assert_int_equal(a.sent[INITIATION].count, 1);
}

static void a_reply_makes_the_keepalive_needless(void **state)
{
	connect_a_to_b();
	pass(SECONDS(9));
	send_data(&b);
	pass(SECONDS(30));
	assert_int_equal(b.sent[KEEPALIVE].count, 0);
}

static void unanswered_data_starts_a_handshake_after_fifteen_seconds(void **state)
{
	connect_a_to_b();
	pass(SECONDS(23));
	mute_all(&b, true);

	instant_t first = world_now + SECONDS(1);

	stream(&a, 17);
	assert_int_equal(a.sent[INITIATION].count, 2);
	assert_int_equal(a.sent[INITIATION].at[1], first + SECONDS(15));
}

static void the_initiator_rekeys_on_sending_at_120_seconds(void **state)
{
	instant_t start = world_now;

	connect_a_to_b();
	stream(&a, 400);
	assert_int_equal(a.sent[INITIATION].count, 4);
	for (unsigned i = 0; i < 4; i++)
		assert_int_equal(a.sent[INITIATION].at[i], start + i * SECONDS(120));
	assert_int_equal(b.sent[INITIATION].count, 0);
	assert_int_equal(b.delivered, 401);
}

static void the_initiator_rekeys_on_receiving_at_165_seconds(void **state)
{
	instant_t start = world_now;

	connect_a_to_b();
	pass(SECONDS(160));
	stream(&b, 8);
	assert_int_equal(a.sent[INITIATION].count, 2);
	assert_int_equal(a.sent[INITIATION].at[1], start + SECONDS(165));
	assert_int_equal(b.sent[INITIATION].count, 0);
	assert_int_equal(a.delivered, 8);
}

static void either_side_rekeys_after_enough_messages(void **state)
{
	connect_a_to_b();
	pass(SECONDS(6));
	b.peer->sending->next_nonce = REKEY_AFTER_MESSAGES - 1;
	stream(&b, 1);
	assert_int_equal(b.sent[INITIATION].count, 0);
	stream(&b, 1);
	assert_int_equal(b.sent[INITIATION].count, 1);
	assert_int_equal(a.delivered, 2);
}

static void a_key_stops_encrypting_before_its_counter_runs_out(void **state)
{
	connect_a_to_b();
	a.mute[INITIATION] = true;
	a.peer->sending->next_nonce = LAST_NONCE_RUN - 1;
	stream(&a, 3);
	assert_int_equal(a.sent[DATA].count, 2);
	assert_true(a.peer->sending->next_nonce < REJECT_AFTER_MESSAGES);
}

static void a_key_neither_encrypts_nor_decrypts_from_180_seconds(void **state)
{
	connect_a_to_b();
	a.mute[INITIATION] = b.mute[INITIATION] = true;
	pass(SECONDS(178));
	stream(&a, 2);
	assert_int_equal(a.sent[DATA].count, 2);
	assert_int_equal(b.delivered, 2);

	a.peer->sending->created_at = world_now; /* a peer that disagrees about the age */
	pass(SECONDS(1));
	assert_int_equal(drops(DROP_KEY_EXPIRED), 1);
	assert_int_equal(b.delivered, 2);
}

static void all_keys_are_erased_at_540_seconds(void **state)
{
	connect_a_to_b();

	uint32_t index = a.peer->current->local_index;

	pass(SECONDS(540) - 1);
	assert_true(keypair_by_index(index) && b.peer->current);
	pass(1);
	assert_null(keypair_by_index(index));
	assert_false(a.peer->sending || a.peer->current || a.peer->previous || a.peer->next);
	assert_false(b.peer->sending || b.peer->current || b.peer->previous || b.peer->next);
}

static void a_persistent_keepalive_calls_at_once_and_fills_silences(void **state)
{
	instant_t start = world_now;

	a.peer_config.persistent_keepalive = 25;
	reconfigure(&a);
	pass(SECONDS(60));
	assert_int_equal(a.sent[KEEPALIVE].count, 3);
	for (unsigned i = 0; i < 3; i++)
		assert_int_equal(a.sent[KEEPALIVE].at[i], start + i * SECONDS(25));
	stream(&a, 50);
	assert_int_equal(a.sent[KEEPALIVE].count, 3);

	pass(SECONDS(1000));
	assert_true(keypair_can_send(a.peer->sending, world_now));
}

static void a_responder_sends_nothing_under_an_unconfirmed_key(void **state)
{
	a.mute[DATA] = a.mute[KEEPALIVE] = true;
	send_data(&a);
	pass(SECONDS(1));
	send_data(&b);
	pass(SECONDS(1));
	assert_int_equal(b.sent[RESPONSE].count, 1);
	assert_int_equal(b.sent[DATA].count + b.sent[INITIATION].count, 0);

	mute_all(&a, false);
	stream(&a, 1);
	assert_int_equal(a.delivered, 1);
}

static void the_old_key_serves_until_the_new_one_is_confirmed(void **state)
{
	connect_a_to_b();
	pass(SECONDS(120));
	a.mute[KEEPALIVE] = true;
	stream(&a, 1);
	assert_non_null(b.peer->next);
	stream(&b, 1);
	assert_int_equal(a.delivered, 1);
	stream(&a, 1);
	assert_null(b.peer->next);
	assert_int_equal(b.delivered, 3);
}

static void both_sides_may_initiate_at_once_again_and_again(void **state)
{
	for (unsigned second = 0; second < 400; second++) {
		send_data(&a);
		send_data(&b);
		pass(SECONDS(1));
		assert_int_equal(a.delivered, second + 1);
		assert_int_equal(b.delivered, second + 1);
	}
	assert_int_equal(a.sent[INITIATION].count, 4);
	assert_int_equal(b.sent[INITIATION].count, 4);
}

static void cross_handshakes(void)
{
	send_data(&a);
	send_data(&b);
	pass(0);
}

static void a_late_packet_survives_crossed_handshakes(void **state)
{
	uint8_t late[sizeof b.last_data];

	cross_handshakes();
	pass(SECONDS(119));
	b.mute[DATA] = true;
	send_data(&b);
	pass(SECONDS(1));
	memcpy(late, b.last_data, sizeof late);
	b.mute[DATA] = false;
	cross_handshakes();
	assert_int_equal(a.sent[RESPONSE].count + b.sent[RESPONSE].count, 4);
	deliver_message(&b, late, sizeof late);
	pass(0);
	assert_int_equal(a.delivered, 3);
}

static void a_key_that_only_decrypts_is_erased_while_we_keep_initiating(void **state)
{
	cross_handshakes();

	uint32_t index = a.peer->next->local_index;

	b.mute[INITIATION] = true;
	stream(&a, 200);
	assert_null(keypair_by_index(index));
	assert_int_equal(b.delivered, 201);
}

static void a_replayed_initiation_changes_nothing(void **state)
{
	connect_a_to_b();
	pass(SECONDS(1));
	deliver_message(&a, &a.last_initiation, sizeof a.last_initiation);
	pass(SECONDS(1));
	assert_int_equal(drops(DROP_STALE_TIMESTAMP), 1);
	assert_int_equal(b.sent[RESPONSE].count, 1);
	assert_null(b.peer->next);
}

static void a_wrong_preshared_key_never_connects(void **state)
{
	a.peer_config.preshared_key[0] = 1;
	reconfigure(&a);
	stream(&a, 1);
	assert_int_equal(drops(DROP_BAD_HANDSHAKE), 1);
	assert_null(a.peer->sending);

	b.peer_config.preshared_key[0] = 1;
	reconfigure(&b);
	pass(SECONDS(6));
	assert_int_equal(b.delivered, 1);
}

static void under_load_a_cookie_gets_the_retry_through(void **state)
{
	for (unsigned tick = 0; tick < 100; tick++) {
		struct initiation junk = { .type = MESSAGE_INITIATION };
		struct cookie_holder holder = { 0 };

		cookie_add_macs(&holder, b.tunnel->identity.public_key, &junk, sizeof junk,
				world_now);
		for (unsigned i = 0; i < 200; i++)
			deliver_message(&a, &junk, sizeof junk);
		if (tick == 1)
			send_data(&a);
		pass(180);
	}
	/* Both sides are under load here, but a response that was asked for needs no cookie. */
	assert_int_equal(drops(DROP_COOKIE_REQUIRED), 100 * 200 + 1);
	assert_int_equal(b.delivered, 1);
}

static void a_request_to_initiate_is_retried_for_ninety_seconds(void **state)
{
	mute_all(&a, true);
	timers_start_initiating(a.peer);
	pass(SECONDS(200));
	assert_in_range(a.sent[INITIATION].count, 17, 19);
	assert_null(a.peer->initiation);
}

static void a_second_request_to_initiate_prolongs_the_first(void **state)
{
	mute_all(&a, true);
	timers_start_initiating(a.peer);
	pass(SECONDS(89));
	timers_start_initiating(a.peer);
	pass(SECONDS(60));
	mute_all(&a, false);
	pass(SECONDS(6));
	assert_non_null(a.peer->sending);
}

static void a_request_to_initiate_leaves_a_session_alone(void **state)
{
	connect_a_to_b();
	timers_start_initiating(a.peer);
	pass(SECONDS(60));
	assert_int_equal(a.sent[INITIATION].count, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_begin, world_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_unused_peer_is_silent),
		TEST(retries_every_five_seconds_for_ninety),
		TEST(holds_128_packets_through_a_lost_initiation),
		TEST(data_gets_one_keepalive_after_ten_seconds),
		TEST(a_reply_makes_the_keepalive_needless),
		TEST(unanswered_data_starts_a_handshake_after_fifteen_seconds),
		TEST(the_initiator_rekeys_on_sending_at_120_seconds),
		TEST(the_initiator_rekeys_on_receiving_at_165_seconds),
		TEST(either_side_rekeys_after_enough_messages),
		TEST(a_key_stops_encrypting_before_its_counter_runs_out),
		TEST(a_key_neither_encrypts_nor_decrypts_from_180_seconds),
		TEST(all_keys_are_erased_at_540_seconds),
		TEST(a_persistent_keepalive_calls_at_once_and_fills_silences),
		TEST(a_responder_sends_nothing_under_an_unconfirmed_key),
		TEST(the_old_key_serves_until_the_new_one_is_confirmed),
		TEST(both_sides_may_initiate_at_once_again_and_again),
		TEST(a_late_packet_survives_crossed_handshakes),
		TEST(a_key_that_only_decrypts_is_erased_while_we_keep_initiating),
		TEST(a_replayed_initiation_changes_nothing),
		TEST(a_wrong_preshared_key_never_connects),
		TEST(under_load_a_cookie_gets_the_retry_through),
		TEST(a_request_to_initiate_is_retried_for_ninety_seconds),
		TEST(a_second_request_to_initiate_prolongs_the_first),
		TEST(a_request_to_initiate_leaves_a_session_alone),
	};

	world_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
