/* A super-frame must come apart into the frames built from slices of its payload. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "devices/linux/segmentation.h"
#include "devices/tests/frames.h"

enum { ROOM = 2048 };

static void build_super(struct frame *frame, struct shape shape, uint32_t payload, uint16_t size)
{
	uint8_t tcp = shape.ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;

	build(frame, shape, (struct slice){ .length = payload, .flags = FIN | PSH | ACK | CWR });
	frame->offload.gso_size = size;
	frame->offload.gso_type =
		shape.udp ? VIRTIO_NET_HDR_GSO_UDP_L4 : tcp | VIRTIO_NET_HDR_GSO_ECN;
}

enum { SHAPES = 32 * 3 };

static struct shape shape_number(unsigned n)
{
	/* A tunnel shows only through a partial checksum. */
	return (struct shape){ n & 1, n & 2, n & 4, n & 8, n & 16 || n >= 32, n / 32 };
}

static struct frame super, wanted;
static struct segmenter segmenter;

static bool start(uint32_t room)
{
	return segmenter_start(&segmenter, super.bytes, super.length, &super.offload, room);
}

static void assert_cuts(struct shape shape, uint32_t payload, uint16_t size)
{
	uint8_t segment[ROOM];

	build_super(&super, shape, payload, size);
	assert_true(start(ROOM));
	shape.partial = false;
	for (struct slice slice = { 0 }; slice.offset < payload; slice.offset += size) {
		bool last = payload - slice.offset <= size;

		slice.length = last ? payload - slice.offset : size;
		slice.flags = ACK | (last ? FIN | PSH : 0) | (slice.index ? 0 : CWR);
		build(&wanted, shape, slice);
		assert_true(segmenter_has_more(&segmenter));
		assert_int_equal(segmenter_next(&segmenter, segment), wanted.length);
		assert_memory_equal(segment, wanted.bytes, wanted.length);
		slice.index++;
	}
	assert_false(segmenter_has_more(&segmenter));
}

static void cuts_every_shape_into_its_wire_frames(void **state)
{
	for (unsigned n = 0; n < SHAPES; n++) {
		assert_cuts(shape_number(n), 65000, 1448);
		assert_cuts(shape_number(n), 3 * 1001, 1001);
		assert_cuts(shape_number(n), 1401, 1400);
		assert_cuts(shape_number(n), 100, 60000);
		assert_cuts(shape_number(n), 5, 1);
	}
}

static void finishes_the_checksum_of_every_shape(void **state)
{
	for (unsigned n = 0; n < 32; n++)
		for (struct slice slice = { 0 }; slice.length < 70; slice.length++) {
			struct shape shape = shape_number(n);

			build(&super, shape, slice);
			shape.partial = false;
			build(&wanted, shape, slice);
			assert_true(
				finish_partial_checksum(super.bytes, super.length, &super.offload));
			assert_memory_equal(super.bytes, wanted.bytes, wanted.length);
		}
}

static void never_writes_a_zero_udp_checksum(void **state)
{
	struct virtio_net_hdr offload = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_offset = 6 };
	uint8_t udp[8] = { 0xff, 0xff };

	assert_true(finish_partial_checksum(udp, sizeof udp, &offload));
	assert_memory_equal(udp + 6, "\xff\xff", 2);
}

static void gives_sctp_its_crc(void **state)
{
	struct virtio_net_hdr offload = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_offset = 8 };
	uint8_t sctp[32] = { 0 };

	assert_true(finish_partial_checksum(sctp, sizeof sctp, &offload));
	assert_memory_equal(sctp + 8, "\xaa\x36\x91\x8a", 4); /* RFC 3720, B.4 */
	assert_false(finish_partial_checksum(sctp, 11, &offload));
}

static void counts_what_it_abandons(void **state)
{
	uint8_t segment[ROOM];

	build_super(&super, (struct shape){ .partial = true }, 4001, 1000);
	assert_true(start(ROOM));
	segmenter_next(&segmenter, segment);
	assert_int_equal(segmenter_abandon(&segmenter), 4);
	assert_false(segmenter_has_more(&segmenter));
}

#define ASSERT_REFUSED_AFTER(damage) \
	do { \
		build_super(&super, (struct shape){ .partial = true }, 3000, 1000); \
		damage; \
		assert_false(start(1054)); \
		assert_false(segmenter_has_more(&segmenter)); \
	} while (0)

static void refuses_what_it_cannot_cut(void **state)
{
	build_super(&super, (struct shape){ .partial = true }, 3000, 1000);
	assert_true(start(1054));
	ASSERT_REFUSED_AFTER(super.offload.gso_size++);
	ASSERT_REFUSED_AFTER(super.offload.gso_size = 0);
	ASSERT_REFUSED_AFTER(super.offload.gso_type = VIRTIO_NET_HDR_GSO_UDP);
	ASSERT_REFUSED_AFTER(super.offload.gso_type = VIRTIO_NET_HDR_GSO_UDP_L4);
	ASSERT_REFUSED_AFTER(super.offload.gso_type = VIRTIO_NET_HDR_GSO_TCPV6);
	ASSERT_REFUSED_AFTER(super.offload.csum_start += 2);
	ASSERT_REFUSED_AFTER(super.length--);
	ASSERT_REFUSED_AFTER(super.bytes[13] = 6);	   /* ARP */
	ASSERT_REFUSED_AFTER(super.bytes[14] = 0x44);	   /* a short IP header */
	ASSERT_REFUSED_AFTER(super.bytes[20] = 0x20);	   /* a fragment */
	ASSERT_REFUSED_AFTER(super.bytes[34 + 12] = 0x40); /* a short TCP header */
}

/* Exact allocations let the sanitizer see any stray byte. Returns whether it was cut. */
static bool process_in_tight_memory(uint32_t room)
{
	uint8_t *frame = memcpy(malloc(super.length), super.bytes, super.length);
	uint8_t *segment = malloc(room);
	bool cut = segmenter_start(&segmenter, frame, super.length, &super.offload, room);

	while (segmenter_has_more(&segmenter))
		assert_in_range(segmenter_next(&segmenter, segment), 1, room);
	finish_partial_checksum(frame, super.length, &super.offload);
	free(segment);
	free(frame);
	return cut;
}

static void stays_in_bounds_whatever_the_damage(void **state)
{
	enum { TRIALS = 100000 };
	unsigned seed = 1, cut = 0;

	for (unsigned trial = 0; trial < TRIALS; trial++) {
		build_super(&super, shape_number(trial % SHAPES), rand_r(&seed) % 60, 16);
		for (int hits = rand_r(&seed) % 6; hits > 0; hits--)
			super.bytes[rand_r(&seed) % super.length] = (uint8_t)rand_r(&seed);
		if (rand_r(&seed) % 4 == 0)
			((uint8_t *)&super.offload)[rand_r(&seed) % sizeof super.offload] =
				(uint8_t)rand_r(&seed);
		if (rand_r(&seed) % 4 == 0)
			super.length = 1 + rand_r(&seed) % super.length;
		cut += process_in_tight_memory(40 + rand_r(&seed) % 300);
	}
	assert_in_range(cut, TRIALS / 10, TRIALS * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cuts_every_shape_into_its_wire_frames),
		cmocka_unit_test(finishes_the_checksum_of_every_shape),
		cmocka_unit_test(never_writes_a_zero_udp_checksum),
		cmocka_unit_test(gives_sctp_its_crc),
		cmocka_unit_test(counts_what_it_abandons),
		cmocka_unit_test(refuses_what_it_cannot_cut),
		cmocka_unit_test(stays_in_bounds_whatever_the_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
