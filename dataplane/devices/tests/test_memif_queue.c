/* memif: a ring whose client is the test, which can write what DPDK's never would. */
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory.h"
#include "devices/memif/queue.h"
#include "devices/tests/rig.h"

enum { SLOTS = 16, REGION_SIZE = 16384, LAST_BEFORE_WRAP = UINT16_MAX - 1 };

static struct memif_region regions[MEMIF_MAX_REGIONS];
static struct memif_queue queue;
static counter_t unusable;

static int set_up(void **state)
{
	regions[0] = (struct memif_region){ allocate(REGION_SIZE), REGION_SIZE };
	queue = (struct memif_queue){
		.ring = allocate_aligned(sizeof *queue.ring +
					 SLOTS * sizeof(struct memif_descriptor)),
		.regions = regions,
		.interrupt = eventfd(0, EFD_NONBLOCK),
		.slots = SLOTS,
	};
	queue.ring->head = LAST_BEFORE_WRAP;
	queue.ring->tail = LAST_BEFORE_WRAP;
	unusable = 0;
	return 0;
}

static int tear_down(void **state)
{
	close(queue.interrupt);
	free(queue.ring);
	free(regions[0].start);
	return rte_mempool_full(pool) ? 0 : -1;
}

static struct memif_descriptor *offer(uint16_t region, uint32_t offset, uint32_t length,
				      uint16_t flags)
{
	struct memif_descriptor *slot = &queue.ring->descriptors[queue.ring->head++ % SLOTS];

	*slot = (struct memif_descriptor){ flags, region, length, offset, 0 };
	return slot;
}

static void assert_receives_only(uint16_t length, uint32_t number)
{
	struct rte_mbuf *frames[SLOTS];

	assert_int_equal(memif_queue_receive(&queue, pool, frames, SLOTS, &unusable), 1);
	assert_numbered(rte_pktmbuf_mtod(frames[0], uint8_t *), frames[0]->pkt_len, length, number);
	assert_int_equal(memif_queue_ready(&queue), 0);
	rte_pktmbuf_free(frames[0]);
}

static void joins_the_pieces_of_a_frame(void **state)
{
	write_numbered(regions[0].start, 300, 7);
	offer(0, 0, 100, MEMIF_MORE_FOLLOWS);
	offer(0, 100, 1, MEMIF_MORE_FOLLOWS);
	offer(0, 101, 199, 0);
	assert_receives_only(300, 7);
	assert_int_equal(unusable, 0);
}

static void counts_and_skips_bad_frames(void **state)
{
	write_numbered(regions[0].start + REGION_SIZE - 60, 60, 7);
	offer(0, REGION_SIZE - 59, 60, 0);
	offer(0, UINT32_MAX, 60, 0);
	offer(0, 60, UINT32_MAX, 0);
	offer(1, 0, 60, 0);
	offer(MEMIF_MAX_REGIONS, 0, 60, 0);
	offer(0, 0, 0, 0);
	offer(0, 0, POOL_ROOM + 1, 0);
	offer(0, 0, POOL_ROOM, MEMIF_MORE_FOLLOWS);
	offer(0, 0, 1, 0);
	offer(0, REGION_SIZE - 60, 60, 0);
	offer(0, 0, 60, MEMIF_MORE_FOLLOWS);
	assert_receives_only(60, 7);
	assert_int_equal(unusable, 9);
}

static void transmits_only_what_a_slot_holds(void **state)
{
	struct rte_mbuf *frames[] = { numbered(100, 0), numbered(101, 1), numbered(60, 2) };
	const struct memif_descriptor *first = offer(0, 0, 200, MEMIF_MORE_FOLLOWS);

	offer(0, 200, 100, 0);
	offer(0, REGION_SIZE - 99, 100, 0);
	assert_int_equal(memif_queue_transmit(&queue, frames, 3), 1);
	assert_numbered(regions[0].start, first->length, 100, 0);
	assert_int_equal(first->flags, 0);
	assert_int_equal(memif_queue_transmit(&queue, &frames[2], 1), 1);
	assert_int_equal(memif_queue_transmit(&queue, &frames[1], 1), 0);
	rte_pktmbuf_free(frames[1]);
}

static void interrupts_only_a_client_that_asks(void **state)
{
	for (unsigned flags = 0; flags <= MEMIF_INTERRUPTS_MASKED; flags++) {
		struct rte_mbuf *frame = numbered(60, 0);
		eventfd_t interrupts = 0;

		queue.ring->flags = flags;
		offer(0, 0, 100, 0);
		assert_int_equal(memif_queue_transmit(&queue, &frame, 1), 1);
		eventfd_read(queue.interrupt, &interrupts);
		assert_int_equal(interrupts, !flags);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(joins_the_pieces_of_a_frame),
		TEST(counts_and_skips_bad_frames),
		TEST(transmits_only_what_a_slot_holds),
		TEST(interrupts_only_a_client_that_asks),
	};

	start_rig();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
