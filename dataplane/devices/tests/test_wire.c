/*
 * Two kernels with their offloads on talk through two ports, so the receiving one judges every
 * checksum and length. The ports are used without privilege.
 *
 *     host 1: eth0 --- linux:one === this test === linux:two or memif: --- eth0 :host 2
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "devices/linux/segmentation.h"
#include "devices/tests/rig.h"

enum { BURST = 32, QUEUES = 2, NOBODY = 65534, STREAM_BYTES = 4 << 20, CHUNK = 251 * 256 };

static int home, hosts[2];
static struct device *ports[2];
static char *bridge_program;
static pid_t bridge;
static uint8_t pattern[2 * CHUNK];

static unsigned refusals_left;

typeof(sendmmsg) __real_sendmmsg, __wrap_sendmmsg;

/* Plays Linux 6.1 while refusals are left. */
int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
	const struct virtio_net_hdr *offload = messages->msg_hdr.msg_iov->iov_base;

	if (!refusals_left || offload->gso_type != VIRTIO_NET_HDR_GSO_UDP_L4)
		return __real_sendmmsg(fd, messages, count, flags);
	refusals_left--;
	errno = EINVAL;
	return -1;
}

static void enter(int namespace)
{
	assert_int_equal(setns(namespace, CLONE_NEWNET), 0);
}

static void make_host(unsigned host)
{
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	hosts[host] = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
}

static void address_host(unsigned host)
{
	run("ip address add 10.0.0.%u/24 dev eth0 && ip address add fd00::%u/64 dev eth0 nodad",
	    host + 1, host + 1);
	run("ip link set eth0 address 02:00:00:00:01:0%u up", host + 1);
	for (unsigned family = 0; family < 2; family++)
		run("ip neighbour add %s%u lladdr 02:00:00:00:01:0%u dev eth0",
		    family ? "fd00::" : "10.0.0.", 2 - host, 2 - host);
	enter(home);
}

static void attach_by_veth(unsigned host, const char *name)
{
	const char *interface = strchr(name, ':') + 1;

	make_host(host);
	run("ip link add eth0 type veth peer %s netns /proc/%d/fd/%d", interface, getpid(), home);
	address_host(host);
	run("ip link set %s up", interface);
	ports[host] = open_device(name, RTE_ETHER_MTU, QUEUES);
	WAIT_UNTIL(ports[host]->ops->link_is_up(ports[host]));
	enter(hosts[host]);
	run("until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done");
	enter(home);
}

static void start_bridge(char *queues)
{
	char *arguments[] = { bridge_program, "port.sock", "eth0", "--queues", queues, NULL };

	enter(hosts[1]);
	assert_int_equal(posix_spawn(&bridge, bridge_program, NULL, NULL, arguments, environ), 0);
	assert_int_equal(seteuid(NOBODY), 0);
	WAIT_UNTIL(ports[1]->ops->link_is_up(ports[1]));
	assert_int_equal(seteuid(0), 0);
	address_host(1);
}

static int end_bridge(int signal)
{
	int status;

	kill(bridge, signal);
	waitpid(bridge, &status, 0);
	bridge = 0;
	WAIT_UNTIL(!ports[1]->ops->link_is_up(ports[1]));
	return status;
}

static int take_down(void **state)
{
	assert_int_equal(seteuid(0), 0);
	if (bridge)
		end_bridge(SIGKILL);
	for (unsigned host = 0; host < 2; host++) {
		assert_int_equal(ports[host]->ops->losses(ports[host]).unusable, 0);
		ports[host]->ops->close(ports[host]);
		close(hosts[host]);
	}
	unlink("port.sock");
	return 0;
}

static void forward(void)
{
	struct rte_mbuf *frames[BURST];

	for (unsigned i = 0; i < 2 * QUEUES; i++) {
		struct device *from = ports[i / QUEUES], *to = ports[1 - i / QUEUES];
		uint16_t count = from->ops->receive(from, i % QUEUES, frames, BURST);

		for (uint16_t j = 0; j < count; j++)
			assert_in_range(frames[j]->pkt_len, 1, RTE_ETHER_HDR_LEN + RTE_ETHER_MTU);

		uint16_t sent = to->ops->transmit(to, i % QUEUES, frames, count);

		rte_pktmbuf_free_bulk(frames + sent, count - sent);
	}
}

#define FORWARD_UNTIL(condition) WAIT_UNTIL((forward(), condition))

struct ends {
	int sender, receiver;
};

static void add_ip_options(int fd, int family)
{
	static const uint8_t no_operations[8] = { 1, 1, 1, 1, 1, 1, 1, 1 };
	static const uint8_t padding[8] = { 0, 0, 1, 4 };

	assert_int_equal(family == AF_INET ?
				 setsockopt(fd, IPPROTO_IP, IP_OPTIONS, no_operations, 8) :
				 setsockopt(fd, IPPROTO_IPV6, IPV6_DSTOPTS, padding, 8),
			 0);
}

/* Connects to `address`, which is that of host `to`, and gives up privilege. */
static struct ends open_ends(unsigned to, const char *address, int type, bool options)
{
	struct addrinfo *found;
	struct ends ends;

	assert_int_equal(getaddrinfo(address, "0", NULL, &found), 0);
	enter(hosts[to]);
	ends.receiver = open_socket(found->ai_family, type | SOCK_NONBLOCK);
	enter(hosts[1 - to]);
	ends.sender = open_socket(found->ai_family, type | SOCK_NONBLOCK);
	enter(home);
	if (options)
		add_ip_options(ends.sender, found->ai_family);
	FORWARD_UNTIL(!bind(ends.receiver, found->ai_addr, found->ai_addrlen));
	getsockname(ends.receiver, found->ai_addr, &found->ai_addrlen);
	listen(ends.receiver, 1);
	FORWARD_UNTIL(!connect(ends.sender, found->ai_addr, found->ai_addrlen));
	freeaddrinfo(found);
	assert_int_equal(seteuid(NOBODY), 0);
	return ends;
}

static void close_ends(struct ends ends)
{
	assert_int_equal(seteuid(0), 0);
	close(ends.sender);
	close(ends.receiver);
}

static void assert_streams(unsigned to, const char *address, bool options)
{
	struct ends ends = open_ends(to, address, SOCK_STREAM, options);
	static uint8_t bytes[CHUNK];
	int connection;

	FORWARD_UNTIL((connection = accept(ends.receiver, NULL, NULL)) >= 0);
	for (size_t sent = 0, received = 0; received < STREAM_BYTES;) {
		ssize_t size = write(ends.sender, pattern + sent % CHUNK, CHUNK);

		sent += RTE_MAX(size, 0);
		FORWARD_UNTIL((size = recv(connection, bytes, CHUNK, MSG_DONTWAIT)) > 0);
		assert_memory_equal(bytes, pattern + received % CHUNK, size);
		received += size;
	}
	close(connection);
	close_ends(ends);
}

/* With `size` equal to `total`, the kernel sends fragments instead of a super-frame. */
static void assert_datagrams(const char *address, bool options, int total, int size)
{
	struct ends ends = open_ends(1, address, SOCK_DGRAM, options);
	static uint8_t bytes[CHUNK];
	ssize_t length;

	if (size < total)
		assert_int_equal(setsockopt(ends.sender, SOL_UDP, UDP_SEGMENT, &size, sizeof size),
				 0);
	assert_int_equal(write(ends.sender, pattern, total), total);
	for (int offset = 0; offset < total; offset += size) {
		FORWARD_UNTIL((length = read(ends.receiver, bytes, CHUNK)) > 0);
		assert_int_equal(length, RTE_MIN(size, total - offset));
		assert_memory_equal(bytes, pattern + offset, length);
	}
	close_ends(ends);
}

/* TCP would repair a wrong segment by sending it again. */
static void assert_no_bad_segments(unsigned host)
{
	enter(hosts[host]);
	run("test -z \"$(nstat -as '*Csum*' '*HdrErrors' '*Truncated*' TcpInErrs | sed 1d)\"");
	enter(home);
}

static void assert_carries_everything(void)
{
	const char *addresses[][2] = { { "10.0.0.1", "10.0.0.2" }, { "fd00::1", "fd00::2" } };

	for (unsigned i = 0; i < 4; i++) {
		const char **pair = addresses[i / 2];
		bool options = i % 2;

		assert_streams(1, pair[1], options);
		assert_streams(0, pair[0], options);
		assert_datagrams(pair[1], options, 99, 99);
		assert_datagrams(pair[1], options, 8000, 8000);
		assert_datagrams(pair[1], options, 40000, 1399);
	}
	assert_no_bad_segments(0);
	assert_no_bad_segments(1);
}

static void between_linux_ports(void **state)
{
	attach_by_veth(0, "linux:one");
	attach_by_veth(1, "linux:two");
	assert_carries_everything();
}

/* The kernel then cuts and sums what was joined, and the receiver checks the result. */
static void between_linux_ports_without_offloads(void **state)
{
	attach_by_veth(0, "linux:plain-one");
	attach_by_veth(1, "linux:plain-two");
	run("ethtool -K plain-one tx off >/dev/null && ethtool -K plain-two tx off >/dev/null");
	assert_carries_everything();
}

/* As a real NIC's driver does, the port's device merges the wire frames that it receives. */
static void from_a_device_that_merges(void **state)
{
	attach_by_veth(0, "linux:gro-one");
	attach_by_veth(1, "linux:gro-two");
	run("ethtool -K gro-one gro on rx-udp-gro-forwarding on >/dev/null");
	enter(hosts[0]);
	run("ethtool -K eth0 tx off >/dev/null");
	enter(home);
	assert_carries_everything();
}

static void inside_the_hosts_own_tunnel(void **state)
{
	attach_by_veth(0, "linux:vx-one");
	attach_by_veth(1, "linux:vx-two");
	for (unsigned host = 0; host < 2; host++) {
		enter(hosts[host]);
		run("ip link add vx up mtu 1450 type vxlan id 1 dstport 4789 remote 10.0.0.%u udpcsum",
		    2 - host);
		run("ip address add 10.1.0.%u/24 dev vx", host + 1);
		enter(home);
	}
	assert_streams(1, "10.1.0.2", false);
	assert_datagrams("10.1.0.2", false, 40000, 1399);
	assert_no_bad_segments(1);
}

static void on_a_kernel_that_refuses_joined_udp(void **state)
{
	attach_by_veth(0, "linux:old-one");
	attach_by_veth(1, "linux:old-two");
	refusals_left = 2;
	assert_datagrams("10.0.0.2", false, 60000, 1200);
	assert_int_equal(refusals_left, 1);
	refusals_left = 0;
}

static void through_a_memif_client_that_is_killed_and_replaced(void **state)
{
	attach_by_veth(0, "linux:three");
	ports[1] = open_device("memif:port.sock", RTE_ETHER_MTU, QUEUES);
	make_host(1);
	start_bridge("2");
	assert_streams(1, "10.0.0.2", false);
	end_bridge(SIGKILL);
	start_bridge("1");
	assert_carries_everything();

	/* The bridge finds a port that was restarted. */
	ports[1]->ops->close(ports[1]);
	ports[1] = open_device("memif:port.sock", RTE_ETHER_MTU, QUEUES);
	assert_streams(1, "10.0.0.2", false);
	assert_int_equal(end_bridge(SIGTERM), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(between_linux_ports, take_down),
		cmocka_unit_test_teardown(between_linux_ports_without_offloads, take_down),
		cmocka_unit_test_teardown(from_a_device_that_merges, take_down),
		cmocka_unit_test_teardown(inside_the_hosts_own_tunnel, take_down),
		cmocka_unit_test_teardown(on_a_kernel_that_refuses_joined_udp, take_down),
		cmocka_unit_test_teardown(through_a_memif_client_that_is_killed_and_replaced,
					  take_down),
	};
	char folder[] = P_tmpdir "/wire-XXXXXX";

	enter_own_network();
	home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	bridge_program = argc == 2 ? realpath(argv[1], NULL) : NULL;
	if (!bridge_program || !mkdtemp(folder) || chdir(folder))
		return EXIT_FAILURE;
	for (size_t i = 0; i < sizeof pattern; i++)
		pattern[i] = (uint8_t)(i % 251);
	start_rig();

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	rmdir(folder);
	return failures;
}
