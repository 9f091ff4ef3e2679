/* Getting sessions back, after a restart or a replaced key, under an injected clock. */
#include <sodium.h>

#include "control/tests/world.h"
#include "packet/punt_queues.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/pacer.h"
#include "tunnels/wireguard/timers.h"

#include "base/tests/test.h"

enum { INITIATION = MESSAGE_INITIATION, RESPONSE = MESSAGE_RESPONSE, DATA = MESSAGE_TRANSPORT };
enum { NOBODYS_PORT = 9, LOAD = PUNT_QUEUE_SIZE / 4 };

static void connect_a_to_b(void)
{
	send_data(&a);
	pass(SECONDS(1));
	assert_int_equal(b.delivered, 1);
}

/* Peers of `a` that never answer. */
static void add_silent_peers(unsigned count)
{
	struct peer_config config = { .endpoint = a.peer_config.endpoint };
	struct error error;

	config.endpoint.port = htobe16(NOBODYS_PORT);
	while (count--) {
		randombytes_buf(config.public_key, KEY_LEN);
		timers_start_initiating(peer_set(a.tunnel, &config, &error));
	}
}

static void initiations_that_fall_due_together_are_paced(void **state)
{
	add_silent_peers(INITIATIONS_PER_SECOND / 4);
	pass(100);
	assert_int_equal(a.sent[INITIATION].count, INITIATION_BURST + INITIATIONS_PER_SECOND / 10);
	pass(150);
	assert_int_equal(a.sent[INITIATION].count, INITIATIONS_PER_SECOND / 4);
}

/* The others are removed while they wait. */
static void a_peer_with_traffic_overtakes_the_idle_ones(void **state)
{
	add_silent_peers(INITIATIONS_PER_SECOND);
	pass(0);
	timers_start_initiating(a.peer);
	pass(10);
	assert_null(a.peer->sending);
	send_data(&a);
	pass(10);
	assert_int_equal(b.delivered, 1);
}

static struct response withheld_response(void)
{
	b.mute[RESPONSE] = true;
	send_data(&a);
	pass(0);
	b.mute[RESPONSE] = false;
	return b.last_response;
}

static void flood_a_with(struct response forgery)
{
	struct cookie_holder holder = { 0 };

	forgery.encrypted_nothing[0] ^= 1;
	cookie_add_macs(&holder, a.tunnel->identity.public_key, &forgery, sizeof forgery,
			world_now);
	for (unsigned i = 0; i < LOAD; i++)
		deliver_message(&b, &forgery, sizeof forgery);
}

static void a_response_that_was_asked_for_passes_a_flood_of_others(void **state)
{
	struct response response = withheld_response();

	flood_a_with((struct response){ .type = RESPONSE });
	flood_a_with(
		(struct response){ .type = RESPONSE, .receiver = response.receiver ^ INDEX_SLOTS });
	deliver_message(&b, &response, sizeof response);
	pass(0);
	assert_int_equal(b.delivered, 1);
	assert_int_equal(drops(DROP_COOKIE_REQUIRED), 2 * LOAD);
}

static void an_initiation_lets_only_one_response_past_the_flood_defences(void **state)
{
	flood_a_with(withheld_response());
	pass(0);
	assert_int_equal(drops(DROP_COOKIE_REQUIRED), LOAD - 1);
	pass(SECONDS(6));
	assert_int_equal(b.delivered, 1);
}

static void set_preshared_key(struct side *side, uint8_t filler)
{
	memset(side->peer_config.preshared_key, filler, KEY_LEN);
	reconfigure(side);
}

static void a_preshared_key_that_is_added_replaced_or_removed_ends_the_session(void **state)
{
	const uint8_t keys[] = { 1, 2, 0 };

	connect_a_to_b();
	for (unsigned i = 0; i < RTE_DIM(keys); i++) {
		unsigned initiations = a.sent[INITIATION].count;

		set_preshared_key(&a, keys[i]);
		send_data(&b);
		pass(SECONDS(1));
		assert_int_equal(drops(DROP_UNKNOWN_SESSION), i + 1);
		assert_int_equal(a.delivered, i);
		assert_null(a.peer->sending);
		assert_int_equal(a.sent[INITIATION].count, initiations + 1);

		set_preshared_key(&b, keys[i]);
		pass(SECONDS(1));
		send_data(&b);
		pass(SECONDS(1));
		assert_int_equal(a.delivered, i + 1);
	}
}

static void a_new_preshared_key_ends_a_handshake_that_awaits_confirmation(void **state)
{
	a.mute[DATA] = a.mute[KEEPALIVE] = b.mute[INITIATION] = true;
	send_data(&a);
	pass(0);
	set_preshared_key(&b, 1);
	deliver_message(&a, a.last_data, sizeof a.last_data);
	mute_all(&a, false);
	pass(0);
	assert_int_equal(drops(DROP_UNKNOWN_SESSION), 1);
	assert_int_equal(b.delivered, 0);
}

static void a_late_confirmation_does_not_stop_the_handshake_for_a_new_key(void **state)
{
	connect_a_to_b();
	b.mute[INITIATION] = true;
	set_preshared_key(&b, 1);
	pass(0);
	peer_raise(b.peer, PEER_KEY_CONFIRMED);
	timers_handle_events(b.peer);
	pass(SECONDS(6));
	assert_int_equal(b.sent[INITIATION].count, 2);
}

static void the_same_preshared_key_ends_nothing(void **state)
{
	set_preshared_key(&a, 1);
	set_preshared_key(&b, 1);
	connect_a_to_b();
	set_preshared_key(&b, 1);
	send_data(&a);
	pass(SECONDS(30));
	assert_int_equal(b.delivered, 2);
	assert_int_equal(a.sent[INITIATION].count + b.sent[INITIATION].count, 1);
}

static struct endpoint nowhere(void)
{
	struct endpoint endpoint = a.peer_config.endpoint;

	endpoint.port = htobe16(NOBODYS_PORT);
	return endpoint;
}

static void a_stale_restored_endpoint_gives_way_to_the_configured_one(void **state)
{
	learned_restore(a.peer, nowhere());
	pass(SECONDS(1));
	assert_int_equal(a.sent[INITIATION].count, 1);
	assert_null(a.peer->sending);
	pass(SECONDS(5));
	assert_non_null(a.peer->sending);
	assert_int_equal(learned_endpoint(a.peer).port, 0);
}

static void a_restored_endpoint_is_tried_again_after_the_configured_one(void **state)
{
	struct endpoint real = a.peer_config.endpoint;

	a.peer_config.endpoint = nowhere();
	reconfigure(&a);
	learned_restore(a.peer, real);
	mute_all(&a, true);
	pass(SECONDS(1));
	mute_all(&a, false);
	pass(SECONDS(10));
	assert_non_null(a.peer->sending);
	assert_int_equal(learned_endpoint(a.peer).port, real.port);
}

static void an_initiation_alone_teaches_no_endpoint(void **state)
{
	withheld_response();
	assert_null(learned_take_news());
	pass(SECONDS(6));

	const struct peer *first = learned_take_news(), *second = learned_take_news();

	assert_true(first && second && first != second);
	assert_false(learned_has_news());
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_begin, world_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(initiations_that_fall_due_together_are_paced),
		TEST(a_peer_with_traffic_overtakes_the_idle_ones),
		TEST(a_response_that_was_asked_for_passes_a_flood_of_others),
		TEST(an_initiation_lets_only_one_response_past_the_flood_defences),
		TEST(a_preshared_key_that_is_added_replaced_or_removed_ends_the_session),
		TEST(a_new_preshared_key_ends_a_handshake_that_awaits_confirmation),
		TEST(a_late_confirmation_does_not_stop_the_handshake_for_a_new_key),
		TEST(the_same_preshared_key_ends_nothing),
		TEST(a_stale_restored_endpoint_gives_way_to_the_configured_one),
		TEST(a_restored_endpoint_is_tried_again_after_the_configured_one),
		TEST(an_initiation_alone_teaches_no_endpoint),
	};

	world_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
