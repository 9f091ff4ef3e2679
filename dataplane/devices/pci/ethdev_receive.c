#include "devices/pci/ethdev_receive.h"

#include <rte_ethdev.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "devices/pci/bond.h"

enum { CALLS_BETWEEN_DRAINS = 16 };

/* A NIC with too few vectors gives several queues one descriptor, and each would drain it. */
static bool find_interrupts(struct ethdev *ethdev)
{
	for (uint16_t queue = 0; queue < ethdev->device.queues; queue++) {
		int fd = rte_eth_dev_rx_intr_ctl_q_get_fd(ethdev->port, queue);

		if (fd < 0 || rte_eth_dev_rx_intr_disable(ethdev->port, queue))
			return false;
		for (uint16_t earlier = 0; earlier < queue; earlier++)
			if (ethdev->receivers[earlier].interrupt_fd == fd)
				return false;
		ethdev->receivers[queue].interrupt_fd = fd;
	}
	return true;
}

void receivers_create(struct ethdev *ethdev, bool has_interrupts)
{
	ethdev->receivers = allocate_aligned(ethdev->device.queues * sizeof *ethdev->receivers);
	ethdev->has_interrupts = has_interrupts && find_interrupts(ethdev);
}

void receivers_destroy(struct ethdev *ethdev)
{
	for (uint16_t queue = 0; ethdev->receivers && queue < ethdev->device.queues; queue++) {
		struct receiver *receiver = &ethdev->receivers[queue];

		rte_pktmbuf_free_bulk(receiver->waiting + receiver->next,
				      receiver->end - receiver->next);
	}
	free(ethdev->receivers);
}

static void set_interrupt(struct ethdev *ethdev, uint16_t queue, bool is_armed)
{
	lock_politely(&ethdev->interrupt_lock);
	if (is_armed)
		rte_eth_dev_rx_intr_enable(ethdev->port, queue);
	else
		rte_eth_dev_rx_intr_disable(ethdev->port, queue);
	rte_spinlock_unlock(&ethdev->interrupt_lock);
	ethdev->receivers[queue].is_armed = is_armed;
}

static uint16_t take_step(const struct ethdev *ethdev, uint16_t queue, struct rte_mbuf **frames)
{
	uint16_t count = rte_eth_rx_burst(ethdev->port, queue, frames, RECEIVE_STEP);

	/* A frame that does not fit its first buffer stays a chain. */
	for (uint16_t i = 0; unlikely(ethdev->may_chain) && i < count; i++)
		rte_pktmbuf_linearize(frames[i]);
	return count;
}

/* Returns whether any frame is waiting. */
static bool fill_waiting(struct ethdev *ethdev, uint16_t queue)
{
	struct receiver *receiver = &ethdev->receivers[queue];

	if (receiver->next == receiver->end) {
		receiver->next = 0;
		receiver->end = take_step(ethdev, queue, receiver->waiting);
	}
	return receiver->end;
}

static uint16_t take_waiting(struct receiver *receiver, struct rte_mbuf **frames, uint16_t room)
{
	uint16_t count = 0;

	while (count < room && receiver->next < receiver->end)
		frames[count++] = receiver->waiting[receiver->next++];
	return count;
}

/* Fills the room exactly if it can: rx takes a short burst to mean that the queue has drained. */
uint16_t ethdev_receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	struct ethdev *ethdev = ethdev_of(device);
	struct receiver *receiver = &ethdev->receivers[queue];
	uint16_t count = take_waiting(receiver, frames, room), step = RECEIVE_STEP;
	/* ixgbe's step is so many descriptors, and a jumbo frame takes two. */
	const uint16_t least_if_more = ethdev->may_chain ? 1 : RECEIVE_STEP;

	while (step >= least_if_more && room - count >= RECEIVE_STEP) {
		step = take_step(ethdev, queue, frames + count);
		count += step;
	}
	while (step >= least_if_more && count < room && fill_waiting(ethdev, queue)) {
		step = receiver->end;
		count += take_waiting(receiver, frames + count, room - count);
	}
	if (unlikely(receiver->is_armed) && count)
		set_interrupt(ethdev, queue, false);
	if (ethdev->bond && receiver->calls++ % CALLS_BETWEEN_DRAINS == 0)
		bond_drain_unused_members(ethdev->bond, queue);
	return count;
}

static bool holds_more_than(uint16_t port, uint16_t queue, int frames)
{
	int status = rte_eth_rx_descriptor_status(port, queue, frames);

	if (status == -ENOTSUP)
		return rte_eth_rx_queue_count(port, queue) > frames;
	return status == RTE_ETH_RX_DESC_DONE;
}

/* A bond is as full as its fullest member, where the next frame is lost. */
bool ethdev_is_backed_up(struct device *device, uint16_t queue)
{
	const struct ethdev *ethdev = ethdev_of(device);

	for (unsigned i = 0; i < ethdev->nic_count; i++)
		if (holds_more_than(ethdev->nics[i].port, queue, ethdev->receive_ring / 2))
			return true;
	return false;
}

/* By bisection: a driver's own count walks the ring, at a cache miss for every few frames. */
static int count_frames(uint16_t port, uint16_t queue, int ring)
{
	int least = 0, most = ring;

	while (least < most) {
		int middle = (least + most) / 2;
		int status = rte_eth_rx_descriptor_status(port, queue, middle);

		if (status == -ENOTSUP)
			return rte_eth_rx_queue_count(port, queue);
		if (status == RTE_ETH_RX_DESC_DONE)
			least = middle + 1;
		else
			most = middle;
	}
	return least;
}

struct backlog ethdev_backlog(struct device *device, uint16_t queue)
{
	const struct ethdev *ethdev = ethdev_of(device);
	int frames = -1;

	for (unsigned i = 0; i < ethdev->nic_count; i++)
		frames = RTE_MAX(frames,
				 count_frames(ethdev->nics[i].port, queue, ethdev->receive_ring));
	return frames < 0 ? (struct backlog){ 0 } :
			    (struct backlog){ frames, ethdev->receive_ring };
}

int ethdev_wakeup_fd(struct device *device, uint16_t queue)
{
	struct ethdev *ethdev = ethdev_of(device);
	int fd = ethdev->receivers[queue].interrupt_fd;
	eventfd_t earlier;

	if (!ethdev->has_interrupts)
		return -1;
	eventfd_read(fd, &earlier);
	set_interrupt(ethdev, queue, true); /* each time: a NIC masks an interrupt that it raises */
	rte_mb();
	/* A frame that came just before raises none. */
	if (fill_waiting(ethdev, queue))
		eventfd_write(fd, 1);
	return fd;
}
