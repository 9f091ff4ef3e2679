/* Inline IPsec on real threads: rekeys under traffic, while the NIC always has frames to send. */
#include <sched.h>

#include "tools/rig/offload/site.h"
#include "tools/rig/rig.h"

#include "base/tests/test.h"

enum { REKEYS = 40, ROUND = 200, LEN = 200 };

static struct wire_frame await_frame(enum site_port port)
{
	struct wire_frame frame;

	while (!nic_send(nics[port], &frame))
		sched_yield();
	return frame;
}

static struct site_sa generation(unsigned number, bool is_inbound)
{
	return (struct site_sa){ .spi = 0x1000 + 2 * number + is_inbound,
				 .is_inbound = is_inbound };
}

/* The SAs before `number` go while this round's packets are in the stages and in the NIC. */
static void run_round(unsigned number)
{
	for (unsigned i = 0; i < ROUND; i++) {
		struct wire_frame outgoing = frame_from_lan(1, LEN);
		struct wire_frame incoming =
			frame_from_far_end(generation(number, true), i + 1, 1, LEN);

		nic_receive(nics[SITE_LAN], &outgoing, 0);
		nic_receive(nics[SITE_WAN], &incoming, 0);
		if (number && i == ROUND / 2) {
			site_remove(generation(number - 1, false));
			site_remove(generation(number - 1, true));
			site_tend(1);
		}
	}
	for (unsigned i = 0; i < ROUND; i++) {
		struct wire_frame decrypted = await_frame(SITE_LAN);

		assert_true(shows_secret(decrypted.bytes, decrypted.len));
		assert_int_equal(far_end_decrypts(await_frame(SITE_WAN), LEN), i + 1);
		if (i == ROUND / 2)
			site_tend(0);
	}
	while (nics[SITE_WAN]->outbound_sas > 1)
		site_tend(1);
}

static void rekeys_lose_and_expose_nothing(void **state)
{
	for (unsigned number = 0; number < REKEYS; number++) {
		site_add(generation(number, false));
		site_add(generation(number, true));
		run_round(number);
	}
	assert_in_range(nics[SITE_WAN]->encrypted, ROUND, REKEYS * ROUND);
	assert_int_equal(nics[SITE_WAN]->decrypted, REKEYS * ROUND);
}

static void closing_erases_the_nics_keys(void **state)
{
	site_begin(state);
	site_add(generation(0, false));
	site_add(generation(0, true));
	assert_int_equal(nics[SITE_WAN]->outbound_sas + nics[SITE_WAN]->inbound_sas, 2);
	site_remove(generation(0, false));
	site_remove(generation(0, true));
	site_close();
	assert_int_equal(nics[SITE_WAN]->outbound_sas + nics[SITE_WAN]->inbound_sas, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(rekeys_lose_and_expose_nothing, site_begin,
						site_end),
		cmocka_unit_test(closing_erases_the_nics_keys),
	};
	struct placement placement =
		argc > 1 && !strcmp(argv[1], "rss") ? rig_instances(3) : rig_pipeline(2, false, 2);

	site_open(true, &placement);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
