/* DPDK's null device, with a callback that makes it behave as a vector driver with a queue. */
#include <rte_ethdev.h>
#include <string.h>

#include "devices/pci/ethdev_receive.h"
#include "devices/tests/eal.h"

#include "base/tests/test.h"

enum { LARGEST_ROOM = 100 };

static struct rte_mempool *pool;
static struct ethdev *ethdev;
static struct {
	uint32_t queued, given, taken; /* frames are numbered from 0 */
	bool splits_frames;
} nic;

static void split(struct rte_mbuf *frame)
{
	struct rte_mbuf *tail = rte_pktmbuf_alloc(pool);

	assert_non_null(tail);
	*rte_pktmbuf_append(tail, 1) = 'z';
	assert_int_equal(rte_pktmbuf_chain(frame, tail), 0);
}

static uint16_t simulate(uint16_t port, uint16_t queue, struct rte_mbuf **frames, uint16_t made,
			 uint16_t room, void *unused)
{
	uint16_t count = RTE_MIN(made >> nic.splits_frames, nic.queued - nic.given);

	assert_int_equal(room, RECEIVE_STEP);
	rte_pktmbuf_free_bulk(frames + count, made - count);
	for (uint16_t i = 0; i < count; i++) {
		*rte_pktmbuf_mtod(frames[i], uint32_t *) = nic.given++;
		if (nic.splits_frames)
			split(frames[i]);
	}
	return count;
}

static struct device *open_null(uint16_t queues, uint16_t mtu)
{
	struct device_config config = { .name = "null",
					.mac = { { 2 } },
					.mtu = mtu,
					.queues = queues,
					.may_sleep = true,
					.pool = pool };
	struct error error;

	memset(&nic, 0, sizeof nic);
	ethdev = eal_virtual_device("net_null0", "", &config, &error);
	assert_non_null(ethdev);
	return &ethdev->device;
}

static const struct rte_eth_rxtx_callback *callback;

static struct device *open_nic(uint16_t mtu)
{
	struct device *device = open_null(1, mtu);

	callback = rte_eth_add_rx_callback(ethdev->port, 0, simulate, NULL);
	assert_non_null(callback);
	return device;
}

static int leaves_no_buffer(void **state)
{
	if (callback)
		rte_eth_remove_rx_callback(ethdev->port, 0, callback);
	callback = NULL;
	ethdev->device.ops->close(&ethdev->device);
	return (int)rte_mempool_in_use_count(pool);
}

static void fill_any_room(struct device *device)
{
	struct rte_mbuf *frames[LARGEST_ROOM];

	for (unsigned round = 0; round < 5000; round++) {
		uint16_t room = random_below(LARGEST_ROOM + 1);

		nic.queued += random_below(LARGEST_ROOM - 5);

		uint16_t count = device->ops->receive(device, 0, frames, room);

		assert_int_equal(count, RTE_MIN(room, nic.queued - nic.taken));
		for (uint16_t i = 0; i < count; i++)
			assert_int_equal(*rte_pktmbuf_mtod(frames[i], uint32_t *), nic.taken++);
		rte_pktmbuf_free_bulk(frames, count);
	}
}

static void any_room_is_filled_in_order(void **state)
{
	fill_any_room(open_nic(RTE_ETHER_MTU));
}

static void so_it_is_when_each_frame_takes_two_descriptors(void **state)
{
	struct device *device = open_nic(9000);

	nic.splits_frames = true;
	fill_any_room(device);
}

static struct rte_eth_stats nic_stats;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
typeof(rte_eth_stats_get) __wrap_rte_eth_stats_get;

int __wrap_rte_eth_stats_get(uint16_t port, struct rte_eth_stats *stats)
{
	*stats = nic_stats;
	return 0;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)

static void losses_grow_past_a_counter_that_wraps(void **state)
{
	struct device *device = open_null(1, RTE_ETHER_MTU);

	for (uint64_t lost = 0; lost < 20000000000; lost += 3000000000) {
		nic_stats = (struct rte_eth_stats){ .imissed = (uint32_t)lost, .ierrors = lost };
		assert_int_equal(device->ops->losses(device).overflow, lost);
		assert_int_equal(device->ops->losses(device).unusable, lost);
	}
}

static void ixgbes_full_queues_count_as_overflow(void **state)
{
	struct device *device = open_null(2, RTE_ETHER_MTU);

	nic_stats = (struct rte_eth_stats){ .imissed = 1, .q_errors = { 20, 300 } };
	assert_int_equal(device->ops->losses(device).overflow, 1);
	ethdev->nics[0].traits = driver_traits("net_ixgbe");
	assert_int_equal(device->ops->losses(device).overflow, 321);
}

static void closing_frees_the_frames_that_wait(void **state)
{
	struct device *device = open_nic(RTE_ETHER_MTU);
	struct rte_mbuf *frame;

	nic.queued = RECEIVE_STEP;
	assert_int_equal(device->ops->receive(device, 0, &frame, 1), 1);
	rte_pktmbuf_free(frame);
	assert_int_equal(rte_mempool_in_use_count(pool), RECEIVE_STEP - 1);
}

static void a_jumbo_frame_in_pieces_is_joined(void **state)
{
	struct device *device = open_nic(9000);
	struct rte_mbuf *frame;

	nic.queued = 1;
	nic.splits_frames = true;
	assert_int_equal(device->ops->receive(device, 0, &frame, 1), 1);
	assert_int_equal(frame->nb_segs, 1);
	assert_int_equal(rte_pktmbuf_mtod(frame, char *)[frame->data_len - 1], 'z');
	rte_pktmbuf_free(frame);
}

static void several_queues_are_fed_by_rss(void **state)
{
	struct device *device = open_null(4, 1400);
	struct rte_eth_conf conf;

	assert_int_equal(device->queues, 4);
	assert_int_equal(rte_eth_dev_conf_get(ethdev->port, &conf), 0);
	assert_int_equal(conf.rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
	assert_int_equal(conf.rxmode.mtu, 1400);
	assert_int_equal(conf.txmode.offloads, 0);
}

static void a_driver_that_tells_nothing_is_polled(void **state)
{
	struct device *device = open_null(1, RTE_ETHER_MTU);

	assert_int_equal(device->ops->wakeup_fd(device, 0), -1);
	assert_false(device->ops->is_backed_up(device, 0));
	assert_int_equal(device->ops->backlog(device, 0).room, 0);
}

#define TEST(name) cmocka_unit_test_teardown(name, leaves_no_buffer)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_room_is_filled_in_order),
		TEST(so_it_is_when_each_frame_takes_two_descriptors),
		TEST(losses_grow_past_a_counter_that_wraps),
		TEST(ixgbes_full_queues_count_as_overflow),
		TEST(closing_frees_the_frames_that_wait),
		TEST(a_jumbo_frame_in_pieces_is_joined),
		TEST(several_queues_are_fed_by_rss),
		TEST(a_driver_that_tells_nothing_is_polled),
	};

	eal_start();
	pool = eal_pool("frames", 1023, 2048);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
