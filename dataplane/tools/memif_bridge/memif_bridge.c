/*
 * memif-bridge: a memif client with a TAP device behind it, so that stock tools can use a memif
 * port. It prints "connected" whenever its link comes up, and connects again when the port
 * restarts.
 *
 * The copying runs as an alarm on EAL's interrupt thread. That thread also unmaps the rings when
 * the port leaves, so the two cannot overlap.
 */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <rte_alarm.h>
#include <rte_ethdev.h>
#include <rte_hash_crc.h>
#include <rte_net.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "devices/pci/ethdev.h"
#include "devices/tests/eal.h"

enum {
	BURST = 32,
	ROUNDS_PER_ALARM = 64,
	BUSY_PAUSE_US = 10,
	IDLE_PAUSE_US = 200,
	CALL_PAUSE_US = 500 * 1000,
	MAX_QUEUES = 16,
	MAX_BUFFER_SIZE = 16384,
};

static const char usage[] = "usage: memif-bridge SOCKET TAPNAME [--queues N] [--buffer-size N]";

/* The interrupt thread's, once the first alarm is set. */
static struct {
	struct ethdev *link;
	struct rte_mempool *pool;
	int tap;
	uint16_t queues, buffer_size;
	bool connected;
	uint64_t next_call; /* in timer cycles */
} bridge = { .queues = 1, .buffer_size = 2048 };

static uint32_t flow_hash(const struct rte_mbuf *frame)
{
	struct rte_net_hdr_lens lengths = { 0 };
	uint32_t type = rte_net_get_ptype(
		frame, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	uint32_t transport = type & RTE_PTYPE_L4_MASK;
	const uint8_t *ip = rte_pktmbuf_mtod_offset(frame, const uint8_t *, lengths.l2_len);
	uint32_t sum = 0;

	if (RTE_ETH_IS_IPV4_HDR(type))
		sum = rte_raw_cksum(ip + offsetof(struct rte_ipv4_hdr, src_addr), 8);
	else if (RTE_ETH_IS_IPV6_HDR(type))
		sum = rte_raw_cksum(ip + offsetof(struct rte_ipv6_hdr, src_addr), 32);
	if (transport == RTE_PTYPE_L4_TCP || transport == RTE_PTYPE_L4_UDP)
		sum += rte_raw_cksum(ip + lengths.l3_len, 2 * sizeof(uint16_t));
	return rte_hash_crc_4byte(sum, 0);
}

static bool copy_one_from_tap(void)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(bridge.pool);

	if (!frame)
		return false;

	/* One byte more shows a frame that is too long. */
	ssize_t length = read(bridge.tap, rte_pktmbuf_mtod(frame, void *), bridge.buffer_size + 1U);

	if (length <= 0 || length > bridge.buffer_size || !rte_pktmbuf_append(frame, length) ||
	    !rte_eth_tx_burst(bridge.link->port, flow_hash(frame) % bridge.queues, &frame, 1))
		rte_pktmbuf_free(frame);
	return length > 0;
}

static unsigned copy_to_tap(uint16_t queue)
{
	struct rte_mbuf *frames[BURST];
	uint16_t count = rte_eth_rx_burst(bridge.link->port, queue, frames, BURST);

	for (uint16_t i = 0; i < count; i++) {
		/* It fails while the TAP is down; the frame is then lost, as on a wire. */
		ssize_t written __rte_unused =
			write(bridge.tap, rte_pktmbuf_mtod(frames[i], void *), frames[i]->data_len);
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

static bool copy_both_ways(void)
{
	unsigned copied = 0;

	while (copied < BURST && copy_one_from_tap())
		copied++;
	for (uint16_t queue = 0; queue < bridge.queues; queue++)
		copied += copy_to_tap(queue);
	return copied > 0;
}

static void postpone_call(void)
{
	bridge.next_call = rte_get_timer_cycles() + rte_get_timer_hz() * CALL_PAUSE_US / US_PER_S;
}

static void keep_connected(void)
{
	struct device *device = &bridge.link->device;
	bool connected = device->ops->link_is_up(device);

	if (connected && !bridge.connected)
		puts("connected");
	bridge.connected = connected;
	if (connected) {
		postpone_call();
	} else if (rte_get_timer_cycles() > bridge.next_call) {
		rte_eth_dev_stop(bridge.link->port);
		rte_eth_dev_start(bridge.link->port);
		postpone_call();
	}
}

static void pump(void *unused)
{
	unsigned rounds = 0;

	keep_connected();
	while (bridge.connected && rounds < ROUNDS_PER_ALARM && copy_both_ways())
		rounds++;
	if (rte_eal_alarm_set(rounds ? BUSY_PAUSE_US : IDLE_PAUSE_US, pump, NULL))
		errx(EXIT_FAILURE, "cannot set an alarm");
}

static uint16_t number(const char *option, unsigned long most)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 10);

	if (*end || value < 1 || value > most)
		errx(EXIT_FAILURE, "%s must be 1 to %lu", option, most);
	return (uint16_t)value;
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = { { "queues", required_argument, NULL, 'q' },
						 { "buffer-size", required_argument, NULL, 'b' },
						 { 0 } };

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'q')
			bridge.queues = number("--queues", MAX_QUEUES);
		else if (option == 'b')
			bridge.buffer_size = number("--buffer-size", MAX_BUFFER_SIZE);
		else
			errx(EXIT_FAILURE, usage);
	}
	if (argc - optind != 2)
		errx(EXIT_FAILURE, usage);
}

static int create_tap(const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
	int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (!memccpy(request.ifr_name, name, '\0', sizeof request.ifr_name))
		errx(EXIT_FAILURE, "%s is too long for a device's name", name);
	if (tap < 0 || ioctl(tap, TUNSETIFF, &request))
		err(EXIT_FAILURE, "cannot create %s", name);
	return tap;
}

int main(int argc, char **argv)
{
	struct error error;
	sigset_t ending;
	int ended_by;

	parse_options(argc, argv);
	const char *path = argv[optind];

	bridge.tap = create_tap(argv[optind + 1]);
	setlinebuf(stdout);
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	pthread_sigmask(SIG_BLOCK, &ending, NULL);

	eal_start();
	bridge.pool = eal_pool("bridge", 1023, bridge.buffer_size + 1);
	bridge.link =
		eal_memif_client(path, bridge.queues, bridge.buffer_size, bridge.pool, &error);
	if (!bridge.link)
		errx(EXIT_FAILURE, "%s", error.text);
	postpone_call();
	if (rte_eal_alarm_set(1, pump, NULL))
		errx(EXIT_FAILURE, "cannot set an alarm");

	sigwait(&ending, &ended_by);
	_exit(EXIT_SUCCESS); /* the interrupt thread is still copying */
}
