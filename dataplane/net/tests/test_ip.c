#include <stdlib.h>

#include "net/icmp.h"
#include "net/mss.h"

#include "base/tests/test.h"

static uint8_t *write_packet(uint8_t *ip, enum family family, uint8_t protocol, enum ecn ecn,
			     unsigned payload_len)
{
	struct address source, destination;

	address_parse(family == IPV4 ? "10.1.0.2" : "fd00:1::2", &source);
	address_parse(family == IPV4 ? "10.2.0.2" : "fd00:2::2", &destination);
	return ip_write_header(ip, &source, &destination, protocol, ecn, payload_len);
}

static void assert_valid(const uint8_t *ip, unsigned room)
{
	unsigned len;

	assert_int_equal(ip_validate(ip, ip_family(ip), room, &len), DROP_NONE);
}

static void the_checksum_agrees_with_rfc_1071(void **state)
{
	const uint8_t example[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7, 0x01 };

	assert_int_equal(be16toh(checksum_fold(checksum_bytes(example, 8))), 0xddf2);
	assert_int_equal(be16toh(checksum_fold(checksum_bytes(example, 9))), 0xdef2);
	assert_int_equal(checksum_fold(UINT64_MAX), 0xffff);
}

static void the_checksum_of_a_long_packet_is_that_of_its_words(void **state)
{
	static uint8_t bytes[UINT16_MAX + 1];

	for (unsigned round = 0; round < 200; round++) {
		unsigned len = round < 4 ? UINT16_MAX - round : 1 + random_below(2000);
		uint64_t sum = 0;

		for (unsigned i = 0; i < len; i++) {
			bytes[1 + i] = round < 4 ? UINT8_MAX : 1 + random_below(UINT8_MAX);
			sum += i % 2 ? bytes[1 + i] : bytes[1 + i] << 8;
		}
		assert_int_equal(be16toh(checksum_fold(checksum_bytes(bytes + 1, len))),
				 1 + (sum - 1) % UINT16_MAX);
	}
}

static void lowering_the_ttl_keeps_every_checksum_right(void **state)
{
	uint8_t ip[60];

	for (unsigned id = 0; id <= UINT16_MAX; id++) {
		write_packet(ip, IPV4, IPPROTO_UDP, ECN_NOT_ECT, 0);
		as_ipv4(ip)->id = id;
		as_ipv4(ip)->ttl = 2;
		ipv4_set_checksum(ip);
		assert_true(ip_lower_ttl(ip, IPV4));
		assert_false(ip_lower_ttl(ip, IPV4));
		assert_int_equal(as_ipv4(ip)->ttl, 1);
		assert_valid(ip, sizeof ip);
	}
}

static void ecn_merges_as_rfc_6040_says(void **state)
{
	/* By inner, then outer; -1 is a drop. */
	static const int merged[4][4] = {
		[ECN_NOT_ECT] = { ECN_NOT_ECT, ECN_NOT_ECT, ECN_NOT_ECT, -1 },
		[ECN_ECT1] = { ECN_ECT1, ECN_ECT1, ECN_ECT1, ECN_CE },
		[ECN_ECT0] = { ECN_ECT0, ECN_ECT1, ECN_ECT0, ECN_CE },
		[ECN_CE] = { ECN_CE, ECN_CE, ECN_CE, ECN_CE },
	};
	uint8_t ip[40];

	for (unsigned i = 0; i < FAMILIES * 16; i++) {
		unsigned family = i / 16, inner = i / 4 % 4, outer = i % 4;

		write_packet(ip, family, IPPROTO_UDP, inner, 0);
		assert_int_equal(ip_merge_ecn(ip, outer) ? (int)ip_ecn(ip, family) : -1,
				 merged[inner][outer]);
		assert_valid(ip, sizeof ip);
	}
}

static unsigned mss_after_clamping(enum family family, unsigned padding, unsigned mss,
				   uint8_t flags)
{
	uint8_t ip[128] = { 0 }, *tcp = write_packet(ip, family, IPPROTO_TCP, ECN_NOT_ECT, 32);
	uint8_t *option = tcp + 20 + padding;

	tcp[12] = 8 << 4;
	tcp[13] = flags;
	memset(tcp + 20, 1, padding);
	memcpy(option, (uint8_t[]){ 2, 4, mss >> 8, mss }, 4);

	uint16_t checksum = transport_checksum(ip, IPPROTO_TCP, tcp, 32);

	memcpy(tcp + 16, &checksum, sizeof checksum);
	clamp_mss(ip, family, tcp + 32 - ip, 1420);
	assert_int_equal(transport_checksum(ip, IPPROTO_TCP, tcp, 32), 0);
	return option[2] << 8 | option[3];
}

static void the_mss_is_clamped_wherever_it_sits(void **state)
{
	for (unsigned padding = 0; padding <= 8; padding++) {
		assert_int_equal(mss_after_clamping(IPV4, padding, 8960, TCP_SYN), 1380);
		assert_int_equal(mss_after_clamping(IPV6, padding, 1440, TCP_SYN | 0x10), 1360);
		assert_int_equal(mss_after_clamping(IPV4, padding, 536, TCP_SYN), 536);
		assert_int_equal(mss_after_clamping(IPV4, padding, 1460, 0x10), 1460);
	}
}

static void an_icmp_error_gets_no_icmp_error(void **state)
{
	uint8_t offender[1500] = { 0 }, error[ICMP_ERROR_MAX_LEN];

	for (enum family family = 0; family < FAMILIES; family++) {
		write_packet(offender, family, IPPROTO_UDP, ECN_NOT_ECT,
			     sizeof offender - ip_fixed_header_len(family));
		assert_true(icmp_error_is_due(offender, sizeof offender));

		struct address source = address_from(family, ip_destination(offender, family));
		unsigned len = icmp_write_error(error, &source, offender, sizeof offender,
						DROP_TOO_BIG, 1420);

		assert_int_equal(len, family == IPV4 ? IPV4_MIN_MTU : IPV6_MIN_MTU);
		assert_valid(error, len);
		assert_false(icmp_error_is_due(error, len));
	}
}

/* Each packet ends where its allocation does, so the sanitizer sees any read past it. */
static void random_payloads_are_never_overrun(void **state)
{
	const uint8_t likely[] = { IPPROTO_TCP,
				   IPPROTO_HOPOPTS,
				   IPPROTO_FRAGMENT,
				   IPPROTO_DSTOPTS,
				   IPPROTO_ICMP,
				   IPPROTO_ICMPV6,
				   1,
				   2,
				   4,
				   0xf2 };

	for (unsigned round = 0; round < 50000; round++) {
		enum family family = random_below(FAMILIES);
		unsigned payload_len = random_below(80),
			 len = ip_fixed_header_len(family) + payload_len;
		uint8_t *ip = malloc(len);
		uint8_t *payload =
			write_packet(ip, family, likely[random_below(6)], 0, payload_len);
		struct transport transport;

		for (unsigned i = 0; i < payload_len; i++)
			payload[i] = likely[random_below(sizeof likely)];
		if (ip_find_transport(ip, family, len, &transport))
			assert_in_range(transport.offset, ip_fixed_header_len(family), len);
		clamp_mss_if_syn(ip, len, 1280);
		icmp_error_is_due(ip, len);
		assert_valid(ip, len);
		free(ip);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_checksum_agrees_with_rfc_1071),
		cmocka_unit_test(the_checksum_of_a_long_packet_is_that_of_its_words),
		cmocka_unit_test(lowering_the_ttl_keeps_every_checksum_right),
		cmocka_unit_test(ecn_merges_as_rfc_6040_says),
		cmocka_unit_test(the_mss_is_clamped_wherever_it_sits),
		cmocka_unit_test(an_icmp_error_gets_no_icmp_error),
		cmocka_unit_test(random_payloads_are_never_overrun),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
