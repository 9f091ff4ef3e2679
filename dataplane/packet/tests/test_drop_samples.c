/* What a sample reads of a packet, how many are kept, and that a reader never sees half of one. */
#include <pthread.h>
#include <stdlib.h>

#include "packet/drop_samples.h"

#include "base/tests/test.h"

static const instant_t NOW = SECONDS(1000);
static struct drop_samples samples;

static unsigned write_frame(uint8_t *frame, enum family family, uint8_t protocol)
{
	struct address source = { { 10, 0, 0, 1 }, family },
		       destination = { { 10, 0, 0, 2 }, family };
	uint16_t type = htobe16(family == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
	struct udp_header ports = { htobe16(4000), htobe16(53), 0, 0 };
	uint8_t *payload =
		ip_write_header(frame + RTE_ETHER_HDR_LEN, &source, &destination, protocol, 0, 16);

	memcpy(frame + RTE_ETHER_HDR_LEN - sizeof type, &type, sizeof type);
	memcpy(payload, &ports, sizeof ports);
	return payload + 16 - frame;
}

/* From an allocation of just that length, so that the sanitizer sees a read past it. */
static struct drop_sample read_exactly(const uint8_t *frame, unsigned len)
{
	struct drop_sample sample = sample_on(0, NOW);
	uint8_t *copy = malloc(len + 1);
	const uint8_t *message = sample_read_frame(&sample, memcpy(copy + 1, frame, len), len);

	assert_true(!message || message + 8 <= copy + 1 + len);
	free(copy);
	return sample;
}

static void a_cut_frame_gives_only_what_it_has(void **state)
{
	for (enum family family = IPV4; family < FAMILIES; family++) {
		uint8_t frame[128] = { 0 };
		unsigned whole = write_frame(frame, family, IPPROTO_UDP);
		unsigned headers = RTE_ETHER_HDR_LEN + ip_fixed_header_len(family);

		for (unsigned len = 0; len <= whole; len++) {
			struct drop_sample sample = read_exactly(frame, len);

			assert_int_equal(sample.has_macs, len >= RTE_ETHER_HDR_LEN);
			assert_int_equal(sample.has_source, len >= headers);
			assert_int_equal(sample.has_ports, len >= headers + 4);
			assert_int_equal(sample.destination_port, sample.has_ports ? 53 : 0);
		}
	}
}

static void payload_is_never_taken_for_ports(void **state)
{
	uint8_t frame[128] = { 0 };
	struct ipv4_header *ip = as_ipv4(frame + RTE_ETHER_HDR_LEN);

	assert_false(read_exactly(frame, write_frame(frame, IPV4, IPPROTO_ESP)).has_ports);

	unsigned len = write_frame(frame, IPV4, IPPROTO_TCP);

	assert_true(read_exactly(frame, len).has_ports);
	ip->fragment = htobe16(1);
	assert_false(read_exactly(frame, len).has_ports);
	ip->fragment = 0;
	ip->total_length = htobe16(sizeof *ip);
	assert_false(read_exactly(frame, len).has_ports);
}

static void damaged_headers_are_not_read_past(void **state)
{
	static const uint8_t protocols[] = { IPPROTO_UDP, IPPROTO_ESP, IPPROTO_FRAGMENT,
					     IPPROTO_DSTOPTS };

	for (unsigned round = 0; round < 50000; round++) {
		uint8_t frame[128] = { 0 };
		unsigned len = write_frame(frame, round % FAMILIES, protocols[random_below(4)]);

		for (unsigned i = 0; i < 3; i++)
			frame[random_below(len)] = random_below(256);
		read_exactly(frame, random_below(len + 1));
	}
}

static void a_flood_is_sampled_seldom_and_hides_no_other_reason(void **state)
{
	struct drop_sample newest[SAMPLES_PER_REASON];
	unsigned taken = 0;

	for (unsigned i = 0; i <= 100000; i++) {
		struct drop_sample sample = sample_on(0, NOW + i / 100);

		if (sample_is_due(&samples, DROP_BAD_TAG, sample.at)) {
			samples_add(&samples, DROP_BAD_TAG, &sample);
			taken++;
		}
	}
	assert_int_equal(taken, SAMPLES_PER_REASON + 10);
	assert_true(sample_is_due(&samples, DROP_NO_ROUTE, NOW + 1000));
	assert_int_equal(samples_collect(&samples, DROP_NO_ROUTE, newest, 0), 0);
	assert_int_equal(samples_collect(&samples, DROP_BAD_TAG, newest, 0), SAMPLES_PER_REASON);
	for (unsigned i = 0; i < SAMPLES_PER_REASON; i++)
		assert_int_equal(newest[i].at, NOW + 1000 - 100UL * i);
}

static _Atomic bool has_read_enough;

static void *write_samples(void *unused)
{
	for (uint8_t byte = 0; !has_read_enough; byte++) {
		struct drop_sample sample;

		memset(&sample, byte, sizeof sample);
		samples_add(&samples, DROP_REPLAYED, &sample);
	}
	return NULL;
}

static void a_reader_sees_whole_samples(void **state)
{
	struct drop_sample newest[SAMPLES_PER_REASON];
	pthread_t writer;

	assert_int_equal(pthread_create(&writer, NULL, write_samples, NULL), 0);
	for (unsigned seen = 0; seen < 100000;) {
		unsigned found = samples_collect(&samples, DROP_REPLAYED, newest, 0);

		for (unsigned i = 0; i < found; i++, seen++)
			assert_int_equal((uint8_t)newest[i].at,
					 newest[i].public_key[PUBLIC_KEY_LEN - 1]);
	}
	has_read_enough = true;
	pthread_join(writer, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_frame_gives_only_what_it_has),
		cmocka_unit_test(payload_is_never_taken_for_ports),
		cmocka_unit_test(damaged_headers_are_not_read_past),
		cmocka_unit_test(a_flood_is_sampled_seldom_and_hides_no_other_reason),
		cmocka_unit_test(a_reader_sees_whole_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
