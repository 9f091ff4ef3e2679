/* Fragmenting and reassembly, each as the other's check. */
#include "devices/tests/eal.h"
#include "packet/buffers.h"
#include "packet/reassembly.h"

#include "base/tests/test.h"

static const instant_t NOW = SECONDS(1000);

static struct counters counters;
static struct reassembly reassembly;
static uint8_t original[MAX_PACKET_LEN];

static unsigned split(enum family family, unsigned len, unsigned mtu, struct rte_mbuf **pieces)
{
	static uint16_t id;
	struct address address = { { 0x20 }, family };
	unsigned payload_len = len - ip_fixed_header_len(family);
	struct rte_mbuf *whole = buffer_allocate(len);

	random_fill(ip_write_header(original, &address, &address, IPPROTO_UDP, 0, payload_len),
		    payload_len);
	if (family == IPV4) {
		as_ipv4(original)->id = id++;
		ipv4_set_checksum(original);
	}
	memcpy(buffer_bytes(whole), original, len);
	*metadata_of(whole) = (struct metadata){ .injection = INJECT_ROUTE };
	return fragment(&counters, whole, mtu, pieces, MAX_FRAGMENTS);
}

static struct rte_mbuf *offer(struct rte_mbuf *piece)
{
	const uint8_t *ip = buffer_bytes(piece);
	struct transport transport;
	unsigned len = 0;

	assert_int_equal(ip_validate(ip, ip_family(ip), piece->data_len, &len), DROP_NONE);
	assert_true(ip_find_transport(ip, ip_family(ip), len, &transport));
	assert_true(transport.is_fragment);
	rte_pktmbuf_prepend(piece, RTE_ETHER_HDR_LEN);
	return reassemble(&reassembly, &counters, piece, len, &transport, NOW);
}

static void assert_is_original(struct rte_mbuf *whole, unsigned len)
{
	assert_non_null(whole);
	assert_int_equal(whole->data_len, RTE_ETHER_HDR_LEN + len);
	assert_memory_equal(buffer_bytes(whole) + RTE_ETHER_HDR_LEN, original, len);
	rte_pktmbuf_free(whole);
}

static int expect_no_leak(void **state)
{
	reassembly_expire(&reassembly, &counters, NOW + SECONDS(2));
	memset(&counters, 0, sizeof counters);
	return (int)buffers_in_use();
}

static void any_order_gives_back_the_packet(void **state)
{
	for (unsigned round = 0; round < 500; round++) {
		unsigned mtu = 576 + random_below(1000), len = mtu + 1 + random_below(14000);
		struct rte_mbuf *pieces[MAX_FRAGMENTS], *whole = NULL;

		for (unsigned left = split(round % FAMILIES, len, mtu, pieces); left; left--) {
			unsigned chosen = random_below(left);

			assert_null(whole);
			assert_true(pieces[chosen]->data_len <= mtu);
			whole = offer(pieces[chosen]);
			pieces[chosen] = pieces[left - 1];
		}
		assert_is_original(whole, len);
	}
}

static void an_overlap_spoils_the_datagram_but_a_duplicate_does_not(void **state)
{
	struct rte_mbuf *pieces[MAX_FRAGMENTS];

	assert_int_equal(split(IPV4, 1500, 1000, pieces), 2);
	assert_null(offer(rte_pktmbuf_copy(pieces[0], frame_pool, 0, UINT32_MAX)));
	assert_null(offer(pieces[0]));
	assert_is_original(offer(pieces[1]), 1500);
	assert_int_equal(counters.drops[DROP_BAD_FRAGMENT], 1);

	assert_int_equal(split(IPV4, 1500, 1000, pieces), 2);

	uint8_t *second = buffer_bytes(pieces[1]);

	as_ipv4(second)->fragment = htobe16(be16toh(as_ipv4(second)->fragment) - 1);
	ipv4_set_checksum(second);
	assert_null(offer(pieces[0]));
	assert_null(offer(pieces[1]));
	assert_int_equal(counters.drops[DROP_BAD_FRAGMENT], 3);
}

static void a_flood_is_bounded_and_locks_nobody_out(void **state)
{
	struct rte_mbuf *pieces[MAX_FRAGMENTS];

	for (unsigned round = 0; round < 1000; round++) {
		unsigned made = split(IPV4, round < 500 ? 1000 : 9000, 576, pieces);

		for (unsigned i = 1; i < made; i++)
			assert_null(offer(pieces[i]));
		rte_pktmbuf_free(pieces[0]);
		assert_true(buffers_in_use() <= REASSEMBLY_BUFFERS);
	}
	assert_int_equal(split(IPV6, 1500, 1280, pieces), 2);
	assert_null(offer(pieces[0]));
	assert_is_original(offer(pieces[1]), 1500);
	assert_true(counters.drops[DROP_REASSEMBLY_FULL] > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(any_order_gives_back_the_packet, expect_no_leak),
		cmocka_unit_test_teardown(an_overlap_spoils_the_datagram_but_a_duplicate_does_not,
					  expect_no_leak),
		cmocka_unit_test_teardown(a_flood_is_bounded_and_locks_nobody_out, expect_no_leak),
	};
	struct error error;

	eal_start();
	return !buffers_init(2047, 1500, &error) || cmocka_run_group_tests(tests, NULL, NULL);
}
