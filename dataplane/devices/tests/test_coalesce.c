/* Whatever is joined must come apart again into the very same frames. */
#include <rte_ip.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "devices/linux/coalesce.h"
#include "devices/tests/frames.h"

enum { MOST = 70, ROOM = 2048, SIZE = 1201, SHAPES = 8 };

static struct frame scratch;
static _Alignas(8) uint8_t bytes[MOST][ROOM];
static struct rte_mbuf buffers[MOST], *frames[MOST];
static struct preamble preamble;

static struct shape shape_number(unsigned n)
{
	return (struct shape){ .ipv6 = n & 1, .udp = n & 2, .vlan = n & 4 };
}

static void place(unsigned i, struct shape shape, struct slice slice)
{
	build(&scratch, shape, slice);
	buffers[i].buf_addr = memcpy(bytes[i], scratch.bytes, scratch.length);
	buffers[i].data_len = (uint16_t)scratch.length;
	frames[i] = &buffers[i];
}

static void place_run(struct shape shape, unsigned count, uint32_t size)
{
	for (unsigned i = 0; i < count; i++)
		place(i, shape, (struct slice){ i * size, size, i, ACK });
}

static void assert_comes_apart(uint16_t joined)
{
	uint32_t headers = preamble.offload.hdr_len, length = headers;
	struct segmenter segmenter;
	uint8_t segment[ROOM];

	memcpy(scratch.bytes, preamble.headers, headers);
	for (unsigned i = 0; i < joined; i++) {
		memcpy(scratch.bytes + length, bytes[i] + headers, frames[i]->data_len - headers);
		length += frames[i]->data_len - headers;
	}
	assert_true(segmenter_start(&segmenter, scratch.bytes, length, &preamble.offload, ROOM));
	for (unsigned i = 0; i < joined; i++) {
		assert_int_equal(segmenter_next(&segmenter, segment), frames[i]->data_len);
		assert_memory_equal(segment, bytes[i], frames[i]->data_len);
	}
	assert_false(segmenter_has_more(&segmenter));
}

static uint16_t join(uint16_t count)
{
	uint16_t joined = coalesce(frames, count, true, &preamble);

	if (joined > 1)
		assert_comes_apart(joined);
	else
		assert_memory_equal(&preamble.offload, &(struct virtio_net_hdr){ 0 },
				    sizeof preamble.offload);
	return joined;
}

static void joins_as_much_as_a_packet_holds(void **state)
{
	for (unsigned n = 0; n < SHAPES; n++) {
		place_run(shape_number(n), MOST, SIZE);
		assert_int_equal(join(1), 1);
		assert_int_equal(join(5), 5);
		assert_int_equal(join(MOST), UINT16_MAX / SIZE);
	}
}

static void ends_with_a_short_or_pushed_frame(void **state)
{
	for (unsigned n = 0; n < SHAPES; n++) {
		struct shape shape = shape_number(n);

		place_run(shape, 2, SIZE);
		place(2, shape, (struct slice){ 2 * SIZE, 300, 2, ACK });
		place(3, shape, (struct slice){ 2 * SIZE + 300, SIZE, 3, ACK });
		assert_int_equal(join(4), 3);
		place(1, shape, (struct slice){ SIZE, SIZE, 1, ACK | PSH });
		assert_int_equal(join(4), shape.udp ? 3 : 2);
	}
}

static void leaves_apart_what_would_change(void **state)
{
	const struct slice misfits[] = {
		{ SIZE + 1, SIZE, 1, ACK },   { SIZE, SIZE + 1, 1, ACK },   { SIZE, SIZE, 2, ACK },
		{ SIZE, SIZE, 1, ACK | FIN }, { SIZE, SIZE, 1, ACK | CWR },
	};

	for (size_t i = 0; i < RTE_DIM(misfits); i++) {
		place_run(shape_number(0), 1, SIZE);
		place(1, shape_number(0), misfits[i]);
		assert_int_equal(join(2), 1);
	}
	place_run((struct shape){ .options = true }, 2, SIZE);
	assert_int_equal(join(2), 1);
	place(0, (struct shape){ .vlan = true }, (struct slice){ 0, SIZE, 0, ACK });
	place(1, shape_number(0), (struct slice){ SIZE, SIZE, 1, ACK });
	assert_int_equal(join(2), 1);
	place_run(shape_number(0), 2, COALESCE_MIN_PAYLOAD - 1);
	assert_int_equal(join(2), 1);
}

static void never_hides_a_changed_byte(void **state)
{
	for (unsigned n = 0; n < SHAPES; n++) {
		place_run(shape_number(n), 3, SIZE);
		for (unsigned i = 0; i < 3; i++)
			for (unsigned at = 0; at < frames[i]->data_len; at++) {
				bytes[i][at] ^= 1 << at % 8;
				assert_int_equal(join(3), RTE_MAX(i, 1U));
				bytes[i][at] ^= 1 << at % 8;
			}
	}
}

static void joins_unsummed_udp_that_may_not_be_fragmented(void **state)
{
	place_run((struct shape){ .udp = true }, 2, SIZE);
	for (unsigned i = 0; i < 2; i++) {
		struct rte_ipv4_hdr *ip = (void *)(bytes[i] + 14);

		ip->packet_id = ip->hdr_checksum = 0;
		ip->fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
		ip->hdr_checksum = rte_ipv4_cksum(ip);
		memset(bytes[i] + 40, 0, 2);
	}
	assert_int_equal(coalesce(frames, 2, true, &preamble), 2);
	assert_int_equal(coalesce(frames, 2, false, &preamble), 1);
}

static void stays_within_a_frame_that_is_cut_short(void **state)
{
	for (unsigned n = 0; n < SHAPES; n++)
		for (uint16_t length = 1; length < 200; length++) {
			place_run(shape_number(n), 2, SIZE);
			buffers[1].buf_addr = memcpy(malloc(length), bytes[1], length);
			buffers[1].data_len = length;
			assert_int_equal(join(2), 1);
			free(buffers[1].buf_addr);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(joins_as_much_as_a_packet_holds),
		cmocka_unit_test(ends_with_a_short_or_pushed_frame),
		cmocka_unit_test(leaves_apart_what_would_change),
		cmocka_unit_test(never_hides_a_changed_byte),
		cmocka_unit_test(joins_unsummed_udp_that_may_not_be_fragmented),
		cmocka_unit_test(stays_within_a_frame_that_is_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
