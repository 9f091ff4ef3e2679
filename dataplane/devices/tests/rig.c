#include "devices/tests/rig.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "devices/tests/eal.h"

enum { EXIT_SKIPPED = 77 };

struct rte_mempool *pool;
const struct rte_ether_addr port_mac = { { 2, 0, 0, 0, 0, 1 } };

void enter_own_network(void)
{
	if (unshare(CLONE_NEWNET))
		err(getenv("CI") ? EXIT_FAILURE : EXIT_SKIPPED,
		    "these tests need root, to make a network namespace");
}

void start_rig(void)
{
	eal_start();
	pool = eal_pool("test", POOL_SIZE, POOL_ROOM);
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void run(const char *format, ...)
{
	char command[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof command, format, arguments);
	va_end(arguments);
	if (system(command)) // NOLINT(cert-env33-c): the tests' own text
		fail_msg("failed: %s", command);
}

int open_socket(int family, int type)
{
	int fd = socket(family, type | SOCK_CLOEXEC, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "cannot open a socket");
	return fd;
}

static struct device *try_device(const char *name, uint16_t mtu, uint16_t queues,
				 struct error *error)
{
	struct device_config config = {
		.name = name, .mac = port_mac, .mtu = mtu, .queues = queues, .pool = pool
	};

	return device_open(&config, error);
}

struct device *open_device(const char *name, uint16_t mtu, uint16_t queues)
{
	struct error error;
	struct device *device = try_device(name, mtu, queues, &error);

	if (!device) {
		fail_msg("%s", error.text);
		abort(); /* not reached, which cmocka does not declare */
	}
	assert_int_equal(device->queues, queues);
	return device;
}

void assert_refused(const char *name, const char *words)
{
	struct error error = { "" };

	assert_null(try_device(name, RTE_ETHER_MTU, 1, &error));
	if (!strstr(error.text, words))
		fail_msg("\"%s\" lacks \"%s\"", error.text, words);
}

void write_numbered(uint8_t *frame, uint16_t length, uint32_t number)
{
	enum { EXPERIMENTAL_TYPE = 0x88b5 };
	struct rte_ether_hdr header = { .dst_addr = port_mac,
					.src_addr = { { 2, 0, 0, 0, 0, 2 } },
					.ether_type = RTE_BE16(EXPERIMENTAL_TYPE) };

	for (uint32_t i = 0; i < length; i++)
		frame[i] = (uint8_t)(i % 251 + number);
	memcpy(frame, &header, sizeof header);
	memcpy(frame + sizeof header, &number, sizeof number);
}

struct rte_mbuf *numbered(uint16_t length, uint32_t number)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	if (!frame)
		errx(EXIT_FAILURE, "the pool has run out");
	write_numbered(rte_pktmbuf_mtod(frame, uint8_t *), length, number);
	frame->pkt_len = frame->data_len = length;
	return frame;
}

void assert_numbered(const uint8_t *frame, size_t length, uint16_t wanted_length, uint32_t number)
{
	uint8_t wanted[POOL_ROOM];

	assert_int_equal(length, wanted_length);
	write_numbered(wanted, wanted_length, number);
	assert_memory_equal(frame, wanted, wanted_length);
}

void transmit_numbered(struct device *device, uint16_t queue, uint16_t length, uint32_t number)
{
	struct rte_mbuf *frame = numbered(length, number);

	WAIT_UNTIL(device->ops->transmit(device, queue, &frame, 1));
}

struct rte_mbuf *await_frame(struct device *device, uint16_t queue)
{
	struct rte_mbuf *frame = NULL;

	WAIT_UNTIL(device->ops->receive(device, queue, &frame, 1));
	return frame;
}

void await_numbered(struct device *device, uint16_t queue, uint16_t length, uint32_t number)
{
	struct rte_mbuf *frame = await_frame(device, queue);

	assert_numbered(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, length, number);
	assert_int_equal(frame->pkt_len, length);
	rte_pktmbuf_free(frame);
}

void assert_silent(struct device *device, uint16_t queue)
{
	struct rte_mbuf *frame;

	assert_int_equal(device->ops->receive(device, queue, &frame, 1), 0);
}
