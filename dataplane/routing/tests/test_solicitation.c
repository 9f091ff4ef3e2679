#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "routing/solicitation.h"

#include "base/tests/test.h"

static const struct tap_indexes TAPS = { { 7, 9 } };

static struct neighbour_request request_for(uint16_t port, const char *address)
{
	struct neighbour_request request = { .port = port };

	assert_true(address_parse(address, &request.neighbour));
	return request;
}

static void a_request_can_only_have_a_neighbour_resolved(void **state)
{
	struct neighbour_request request = request_for(1, "fe80::2");
	union solicitation_message message;

	assert_true(solicitation_write(&message, &TAPS, &request));

	const struct ndmsg *entry = mnl_nlmsg_get_payload(&message.header);
	const struct nlattr *only = mnl_nlmsg_get_payload_offset(&message.header, sizeof *entry);

	assert_int_equal(message.header.nlmsg_type, RTM_NEWNEIGH);
	assert_int_equal(entry->ndm_ifindex, 9);
	assert_int_equal(entry->ndm_flags, NTF_USE);
	assert_int_equal(mnl_attr_get_type(only), NDA_DST);
	assert_memory_equal(mnl_attr_get_payload(only), request.neighbour.bytes, 16);
	assert_ptr_equal(mnl_attr_next(only), mnl_nlmsg_get_payload_tail(&message.header));
}

static void unsound_requests_are_refused(void **state)
{
	const struct neighbour_request requests[] = {
		request_for(2, "10.0.0.1"), request_for(PORT_IDS, "10.0.0.1"),
		request_for(0, "0.0.0.0"),  request_for(0, "224.0.0.1"),
		request_for(0, "ff02::1"),  { .neighbour = { { 10, 1, 1, 1 }, FAMILIES } },
	};
	union solicitation_message message;

	for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
		assert_false(solicitation_write(&message, &TAPS, &requests[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_can_only_have_a_neighbour_resolved),
		cmocka_unit_test(unsound_requests_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
