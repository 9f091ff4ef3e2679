/* WireGuard's timers under random traffic and loss, against the rules of the protocol's paper. */
#include "control/tests/world.h"

#include "base/tests/test.h"

enum { TICK_MS = 100, ROUNDS = 12 };

/* On a sound path and under one key, a keepalive goes just when data has waited for a reply. */
static void keepalives_follow_the_model(void **state)
{
	struct side *sides[] = { &a, &b };
	instant_t owed_since[] = { 0, world_now }, end = world_now + SECONDS(119);
	unsigned expected[] = { 1, 0 }, rarity = 20 + random_below(200);

	send_data(&a);
	for (pass(0); world_now < end;) {
		pass(TICK_MS);
		for (unsigned i = 0; i < 2; i++) {
			if (owed_since[i] && world_now == owed_since[i] + KEEPALIVE_TIMEOUT) {
				expected[i]++;
				owed_since[i] = 0;
			}
			assert_int_equal(sides[i]->sent[KEEPALIVE].count, expected[i]);
		}
		for (unsigned i = 0; i < 2; i++) {
			if (random_below(rarity))
				continue;
			send_data(sides[i]);
			pass(0);
			owed_since[i] = 0;
			owed_since[!i] = owed_since[!i] ? owed_since[!i] : world_now;
		}
	}
	assert_int_equal(a.sent[MESSAGE_INITIATION].count + b.sent[MESSAGE_INITIATION].count, 1);
}

static bool has_fresh_response(const struct side *side, instant_t at)
{
	for (unsigned i = 0; i < side->sent[MESSAGE_RESPONSE].count; i++)
		if (at - side->sent[MESSAGE_RESPONSE].at[i] < REJECT_AFTER_TIME)
			return true;
	return false;
}

static void assert_keeps_the_rules(const struct side *side)
{
	const instant_t *initiations = side->sent[MESSAGE_INITIATION].at;

	for (unsigned i = 1; i < side->sent[MESSAGE_INITIATION].count; i++)
		assert_true(initiations[i] - initiations[i - 1] >= REKEY_TIMEOUT);
	for (unsigned kind = MESSAGE_TRANSPORT; kind <= KEEPALIVE; kind++)
		for (unsigned i = 0; i < side->sent[kind].count; i++)
			assert_true(has_fresh_response(&a, side->sent[kind].at[i]) ||
				    has_fresh_response(&b, side->sent[kind].at[i]));
}

static void whatever_is_lost_it_recovers_and_then_forgets(void **state)
{
	for (unsigned i = 0; i < 100; i++) {
		struct side *side = random_below(2) ? &a : &b;

		if (random_below(3))
			send_data(side);
		else
			side->mute[random_below(MESSAGE_KINDS)] = !random_below(3);
		pass(random_below(random_below(20) ? SECONDS(3) : SECONDS(60)));
	}
	mute_all(&a, false);
	mute_all(&b, false);
	send_data(&a);
	pass(KEEPALIVE_TIMEOUT + 3 * REKEY_TIMEOUT);

	unsigned before = a.delivered + b.delivered;

	send_data(&a);
	send_data(&b);
	pass(2 * REKEY_TIMEOUT);
	assert_true(a.delivered + b.delivered >= before + 2);
	pass(3 * REJECT_AFTER_TIME + KEEPALIVE_TIMEOUT);
	assert_null(a.peer->current);
	assert_null(b.peer->current);
	assert_keeps_the_rules(&a);
	assert_keeps_the_rules(&b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(keepalives_follow_the_model, world_begin,
						world_end),
		cmocka_unit_test_setup_teardown(whatever_is_lost_it_recovers_and_then_forgets,
						world_begin, world_end),
	};
	int failures = 0;

	world_init();
	for (unsigned round = 0; round < ROUNDS; round++)
		failures += cmocka_run_group_tests(tests, NULL, NULL);
	return failures;
}
