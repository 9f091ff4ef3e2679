/* A linux: port on one end of a veth pair, `near`, and a packet socket on the other, `far`. */
#include <linux/if_ether.h>
#include <net/if.h>
#include <poll.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "devices/linux/linux.h"
#include "devices/linux/segmentation.h"
#include "devices/linux/socket.h"
#include "devices/tests/frames.h"
#include "devices/tests/rig.h"

enum { BURST = 512, NOBODY = 65534 };

static struct device *port;
static int far;

static int tap_into(const char *name)
{
	int fd = open_socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK);

	assert_true(set_option(fd, SOL_PACKET, PACKET_VNET_HDR, true));
	assert_true(set_buffer_size(fd, SO_RCVBUFFORCE, SO_RCVBUF, 32 << 20));
	assert_true(packet_socket_bind(fd, (int)if_nametoindex(name), ETH_P_ALL));
	return fd;
}

static void plug(uint16_t mtu, uint16_t queues)
{
	run("ip link add near address 02:00:00:00:00:01 mtu 9000 type veth peer far mtu 9000");
	run("ip link set near up && ip link set far up");
	port = open_device("linux:near", mtu, queues);
	WAIT_UNTIL(port->ops->link_is_up(port));
	run("until ip link show far | grep -q 'state UP'; do sleep 0.01; done");
	far = tap_into("far");
}

static int unplug(void **state)
{
	close(far);
	port->ops->close(port);
	run("nft flush ruleset; ! ip link show near >/dev/null 2>&1 || ip link del near");
	return rte_mempool_full(pool) ? 0 : -1;
}

static bool inject(int fd, void *frame, size_t length, struct virtio_net_hdr offload)
{
	struct iovec parts[] = { { &offload, sizeof offload }, { frame, length } };

	return writev(fd, parts, RTE_DIM(parts)) > 0;
}

static bool inject_numbered(int fd, uint16_t length, uint32_t number)
{
	uint8_t frame[POOL_ROOM];

	write_numbered(frame, length, number);
	return inject(fd, frame, length, (struct virtio_net_hdr){ 0 });
}

static void await_at_far(uint16_t length, uint32_t number)
{
	uint8_t bytes[sizeof(struct virtio_net_hdr) + POOL_ROOM];
	size_t skipped = sizeof(struct virtio_net_hdr);
	ssize_t size;

	WAIT_UNTIL((size = read(far, bytes, sizeof bytes)) > 0);
	assert_numbered(bytes + skipped, size - skipped, length, number);
}

struct __attribute__((packed, aligned(2))) datagram {
	struct rte_ether_hdr ethernet;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t payload[60000];
};

enum { HEADERS = offsetof(struct datagram, payload) };

/* A super-frame if `segment_size` is not zero. The payload counts up from `first`. */
static void inject_udp(uint16_t flow, uint16_t fragment, uint16_t payload, uint16_t segment_size,
		       uint8_t first)
{
	static struct datagram frame;
	struct virtio_net_hdr offload = { 0 };

	frame.ethernet = (struct rte_ether_hdr){ port_mac, port_mac, RTE_BE16(ETH_P_IP) };
	frame.ip = (struct rte_ipv4_hdr){ .version_ihl = RTE_IPV4_VHL_DEF,
					  .total_length = htons(28 + payload),
					  .fragment_offset = htons(fragment),
					  .next_proto_id = IPPROTO_UDP };
	frame.ip.hdr_checksum = ~rte_raw_cksum((uint8_t *)&frame + ETH_HLEN, sizeof frame.ip);
	frame.udp = (struct rte_udp_hdr){ htons(flow), htons(9), htons(8 + payload), 0 };
	for (unsigned i = 0; i < payload; i++)
		frame.payload[i] = (uint8_t)(first + i);
	if (segment_size)
		offload = (struct virtio_net_hdr){ .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
						   .gso_type = VIRTIO_NET_HDR_GSO_UDP_L4,
						   .gso_size = segment_size,
						   .csum_start = offsetof(struct datagram, udp),
						   .csum_offset = 6 };
	assert_true(inject(far, &frame, HEADERS + payload, offload));
}

static void await_udp(uint16_t payload, uint8_t first)
{
	struct rte_mbuf *frame = await_frame(port, 0);

	assert_int_equal(frame->pkt_len, HEADERS + payload);
	assert_int_equal(*rte_pktmbuf_mtod_offset(frame, uint8_t *, HEADERS), first);
	rte_pktmbuf_free(frame);
}

static unsigned drain(void)
{
	struct rte_mbuf *frame;
	unsigned count = 0;

	for (; port->ops->receive(port, 0, &frame, 1); count++)
		rte_pktmbuf_free(frame);
	return count;
}

static bool would_wake(void)
{
	struct pollfd fd = { .fd = port->ops->wakeup_fd(port, 0), .events = POLLIN };

	return poll(&fd, 1, 0) > 0;
}

static void carries_bursts_of_jumbo_frames(void **state)
{
	struct rte_mbuf *frames[BURST];

	plug(JUMBO_MTU, 1);
	/* A queue that drains slowly keeps frames charged to the socket. */
	run("tc qdisc add dev near root tbf rate 200mbit burst 20k limit 10m");
	for (uint32_t i = 0; i < BURST; i++) {
		frames[i] = numbered(JUMBO_MTU + ETH_HLEN, i);
		assert_true(inject_numbered(far, JUMBO_MTU + ETH_HLEN, i));
	}
	assert_int_equal(port->ops->transmit(port, 0, frames, BURST), BURST);
	for (uint32_t i = 0; i < BURST; i++) {
		await_at_far(JUMBO_MTU + ETH_HLEN, i);
		await_numbered(port, 0, JUMBO_MTU + ETH_HLEN, i);
	}
}

/* More than the transmit ring has slots, which they keep while they wait. */
static void keeps_the_order_of_frames_that_wait_in_a_queueing_discipline(void **state)
{
	struct rte_mbuf *frames[BURST];

	plug(RTE_ETHER_MTU, 1);
	run("tc qdisc add dev near root tbf rate 50mbit burst 2k limit 10m");
	for (uint32_t i = 0; i < BURST; i++)
		frames[i] = numbered(1514, i);
	assert_int_equal(port->ops->transmit(port, 0, frames, BURST), BURST);
	for (uint32_t i = 0; i < BURST; i++)
		await_at_far(1514, i);
	run("tc -s qdisc show dev near | grep -q ' %d pkt'", BURST);
}

static void never_sends_a_frame_that_it_gave_back(void **state)
{
	/* The discipline refuses the third, which is longer than its bucket. */
	struct rte_mbuf *frames[] = { numbered(60, 0), numbered(60, 1), numbered(1514, 2),
				      numbered(60, 3) };

	plug(RTE_ETHER_MTU, 1);
	run("tc qdisc add dev near root tbf rate 50mbit burst 1k limit 10m");
	assert_int_equal(port->ops->transmit(port, 0, frames, RTE_DIM(frames)), 2);
	rte_pktmbuf_free_bulk(frames + 2, 2);
	await_at_far(60, 0);
	await_at_far(60, 1);
	transmit_numbered(port, 0, 60, 4);
	transmit_numbered(port, 0, 60, 5);
	await_at_far(60, 4);
	await_at_far(60, 5);
}

static void keeps_super_frames_in_their_place(void **state)
{
	plug(RTE_ETHER_MTU, 1);
	inject_udp(1, 0, 10, 0, 1);
	inject_udp(1, 0, 50001, 1001, 2);
	inject_udp(1, 0, 250, 100, 3); /* fits a slot */
	inject_udp(1, 0, 5000, 0, 4);  /* does not, and is no super-frame */
	await_udp(10, 1);
	for (unsigned i = 0; i < 50; i++)
		await_udp(i < 49 ? 1001 : 952, (uint8_t)(2 + i * 1001));
	await_udp(100, 3);
	await_udp(100, 103);
	await_udp(50, 203);
	await_udp(5000, 4);
	assert_silent(port, 0);
	assert_false(would_wake());
}

static void puts_vlan_tags_back(void **state)
{
	const char *tags[] = { "\x81\x00\xa0\x05", "\x88\xa8\x00\x07", "\x81\x00\x00\x00" };
	uint8_t sent[100];

	plug(RTE_ETHER_MTU, 1);
	for (size_t i = 0; i < RTE_DIM(tags); i++) {
		write_numbered(sent, sizeof sent, 0x11111111);
		memcpy(sent + 12, tags[i], 4);
		assert_true(inject(far, sent, sizeof sent, (struct virtio_net_hdr){ 0 }));

		struct rte_mbuf *frame = await_frame(port, 0);

		assert_int_equal(frame->pkt_len, sizeof sent);
		assert_memory_equal(rte_pktmbuf_mtod(frame, void *), sent, sizeof sent);
		rte_pktmbuf_free(frame);
	}
}

/* Full-sized and bulk, so they are joined, and the far end gets a super-frame with its tag apart.
 */
static void carries_tagged_frames_of_the_whole_mtu(void **state)
{
	enum { RUN = 5 };
	static struct frame sent[RUN];
	struct rte_mbuf *frames[RUN];

	plug(RTE_ETHER_MTU, 1);
	run("ip link set near mtu 1500 && ip link set far mtu 1500");

	struct device *other = open_device("linux:far", RTE_ETHER_MTU, 1);

	for (unsigned n = 0; n < 8; n++) {
		struct shape shape = { .ipv6 = n & 1, .udp = n & 2, .vlan = true };

		if (n == 4)
			run("ethtool -K near tx off >/dev/null"); /* now the kernel segments */
		build(sent, shape, (struct slice){ 0 });

		uint32_t payload = ETH_HLEN + RTE_VLAN_HLEN + RTE_ETHER_MTU - sent->length;

		for (unsigned i = 0; i < RUN; i++) {
			build(&sent[i], shape, (struct slice){ i * payload, payload, i, ACK });
			frames[i] = numbered(sent[i].length, 0);
			memcpy(rte_pktmbuf_mtod(frames[i], void *), sent[i].bytes, sent[i].length);
		}
		assert_int_equal(port->ops->transmit(port, 0, frames, 1), 1);
		assert_int_equal(port->ops->transmit(port, 0, frames + 1, RUN - 1), RUN - 1);
		for (unsigned i = 0; i < RUN; i++) {
			struct rte_mbuf *frame = await_frame(other, 0);

			assert_int_equal(frame->pkt_len, sent[i].length);
			assert_memory_equal(rte_pktmbuf_mtod(frame, void *), sent[i].bytes,
					    sent[i].length);
			rte_pktmbuf_free(frame);
		}
	}
	other->ops->close(other);
}

static void is_promiscuous_only_while_a_port_is_tagged(void **state)
{
	struct error error;

	plug(RTE_ETHER_MTU, 1);
	assert_true(device_add_port(port, 0, 1, &error));
	run("ip -d link show near | grep -q 'promiscuity 0'");
	assert_int_equal(seteuid(NOBODY), 0);
	assert_true(device_add_port(port, 20, 1, &error) && device_add_port(port, 20, 2, &error) &&
		    device_add_port(port, 30, 3, &error));
	device_remove_port(port, 20);
	assert_int_equal(seteuid(0), 0);
	run("ip -d link show near | grep -q 'promiscuity 1'");
	device_remove_port(port, 30);
	run("ip -d link show near | grep -q 'promiscuity 0'");
}

static void spreads_whole_flows_and_sees_nothing_outgoing(void **state)
{
	enum { FLOWS = 64, EACH = 4 };
	uint8_t seen[2][FLOWS] = { 0 };
	unsigned total[2] = { 0 };
	struct rte_mbuf *frame;

	plug(RTE_ETHER_MTU, 2);
	transmit_numbered(port, 1, 60, 0);
	for (unsigned i = 0; i < FLOWS * EACH; i++)
		inject_udp(i % FLOWS, 0, 10, 0, i % FLOWS);
	inject_udp(0, RTE_IPV4_HDR_MF_FLAG, 8, 0, FLOWS); /* merging would hold it back */
	for (unsigned i = 0, queue = 0; i < FLOWS * EACH + 1; i++) {
		WAIT_UNTIL(port->ops->receive(port, queue ^= 1, &frame, 1));
		assert_in_range(frame->pkt_len, HEADERS + 8, HEADERS + 10);

		uint8_t flow = *rte_pktmbuf_mtod_offset(frame, uint8_t *, HEADERS);

		if (flow < FLOWS)
			seen[queue][flow]++;
		total[queue]++;
		rte_pktmbuf_free(frame);
	}
	assert_silent(port, 0);
	assert_silent(port, 1);
	assert_true(total[0] > 1 && total[1] > 1);
	for (unsigned flow = 0; flow < FLOWS; flow++)
		assert_true(seen[0][flow] == EACH || seen[1][flow] == EACH);
}

static void works_behind_the_firewall_that_holds_off_the_kernel(void **state)
{
	plug(RTE_ETHER_MTU, 1);

	int unmarked = tap_into("near");

	assert_true(inject_numbered(unmarked, 60, 1));
	await_at_far(60, 1);
	run("nft 'table netdev t {"
	    " chain i { type filter hook ingress device near priority 0; policy drop; };"
	    " chain e { type filter hook egress device near priority 0; policy drop;"
	    " meta mark %#x accept; }; }'",
	    LINUX_PORT_MARK);
	inject_numbered(unmarked, 60, 2);
	close(unmarked);
	transmit_numbered(port, 0, 60, 3);
	await_at_far(60, 3);

	struct rte_mbuf *of_control = numbered(60, 5);

	assert_int_equal(port->ops->transmit_for_control(port, &of_control, 1), 1);
	await_at_far(60, 5);
	assert_true(inject_numbered(far, 60, 4));
	await_numbered(port, 0, 60, 4);
}

static void asks_for_all_multicast_only_while_open(void **state)
{
	plug(RTE_ETHER_MTU, 1);
	run("ip -d link show near | grep -q 'promiscuity 0 *allmulti 1'");
	port->ops->close(port);
	run("ip -d link show near | grep -q 'promiscuity 0 *allmulti 0'");
	port = open_device("linux:near", RTE_ETHER_MTU, 1);
}

static void counts_every_frame_that_it_loses(void **state)
{
	enum { FLOOD = 3000, SUPER_FLOOD = 400 };

	plug(RTE_ETHER_MTU, 1);
	for (uint32_t i = 0; i < FLOOD; i++) {
		if (i == BURST || i == FLOOD / 2)
			WAIT_UNTIL(port->ops->is_backed_up(port, 0) == (i != BURST));
		assert_true(inject_numbered(far, 1514, i));
		if (i == BURST)
			WAIT_UNTIL(port->ops->backlog(port, 0).frames == BURST + 1);
	}

	unsigned kept = 0;

	WAIT_UNTIL((kept += drain()) + port->ops->losses(port).overflow == FLOOD);
	assert_in_range(kept, 2048, FLOOD - 1);

	for (uint32_t i = 0; i < SUPER_FLOOD; i++)
		inject_udp(1, 0, 60000, 6000, 0);
	WAIT_UNTIL(port->ops->is_backed_up(port, 0));
	WAIT_UNTIL((kept += drain() / 10) + port->ops->losses(port).overflow ==
		   FLOOD + SUPER_FLOOD);

	inject_udp(1, 0, 60000, 20000, 0);
	WAIT_UNTIL(drain() == 0 && port->ops->losses(port).unusable == 1);
}

static void drops_and_counts_without_buffers(void **state)
{
	static struct rte_mbuf *all[POOL_SIZE];

	plug(RTE_ETHER_MTU, 1);
	assert_int_equal(rte_pktmbuf_alloc_bulk(pool, all, POOL_SIZE), 0);
	inject_udp(1, 0, 10, 0, 0);
	inject_udp(1, 0, 5000, 1000, 0);
	WAIT_UNTIL(drain() == 0 && port->ops->losses(port).overflow == 6);
	rte_pktmbuf_free_bulk(all, POOL_SIZE);
	assert_false(would_wake());
}

static void survives_link_changes_and_deletion(void **state)
{
	struct rte_mbuf *frame = numbered(60, 0);

	plug(RTE_ETHER_MTU, 1);
	inject_udp(1, 0, 2000, 1000, 0);
	WAIT_UNTIL(would_wake());
	run("ip link set near down");
	assert_false(port->ops->link_is_up(port));
	assert_int_equal(port->ops->transmit(port, 0, &frame, 1), 0);
	assert_int_equal(drain(), 2);

	run("ip link set near up");
	WAIT_UNTIL(port->ops->link_is_up(port));
	WAIT_UNTIL(inject_numbered(far, 60, 1) && would_wake());
	await_numbered(port, 0, 60, 1);
	transmit_numbered(port, 0, 60, 2);
	await_at_far(60, 2);

	run("ip link del near && ip link add near type veth peer far");
	run("ip link set near up && ip link set far up");
	assert_false(port->ops->link_is_up(port));
	assert_false(would_wake());
	assert_int_equal(port->ops->transmit(port, 0, &frame, 1), 0);
	rte_pktmbuf_free(frame);
}

static void explains_what_it_cannot_open(void **state)
{
	plug(RTE_ETHER_MTU, 1);
	assert_refused("linux:absent", "no network device \"absent\"");
	assert_refused("linux:", "no network device");
	assert_refused("linux:near:1", "no network device");
	assert_refused("linux:a-name-that-is-far-too-long", "no network device");
	assert_refused("linux:lo", "not an Ethernet device");
	assert_int_equal(seteuid(NOBODY), 0);
	assert_refused("linux:near", "run as root");
	assert_int_equal(seteuid(0), 0);
}

#define TEST(name) cmocka_unit_test_teardown(name, unplug)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(carries_bursts_of_jumbo_frames),
		TEST(keeps_the_order_of_frames_that_wait_in_a_queueing_discipline),
		TEST(never_sends_a_frame_that_it_gave_back),
		TEST(keeps_super_frames_in_their_place),
		TEST(puts_vlan_tags_back),
		TEST(carries_tagged_frames_of_the_whole_mtu),
		TEST(is_promiscuous_only_while_a_port_is_tagged),
		TEST(spreads_whole_flows_and_sees_nothing_outgoing),
		TEST(works_behind_the_firewall_that_holds_off_the_kernel),
		TEST(asks_for_all_multicast_only_while_open),
		TEST(counts_every_frame_that_it_loses),
		TEST(drops_and_counts_without_buffers),
		TEST(survives_link_changes_and_deletion),
		TEST(explains_what_it_cannot_open),
	};

	enter_own_network();
	run("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6"); /* no chatter */
	start_rig();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
