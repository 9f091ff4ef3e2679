/* memif: ports against DPDK's own client, in a scratch folder. */
#include <poll.h>
#include <pthread.h>
#include <rte_alarm.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/rcu.h"
#include "devices/memif/protocol.h"
#include "devices/tests/eal.h"
#include "devices/tests/rig.h"

#define PATH "port.sock"

enum { BURST = 32, BUFFER_SIZE = 1600 };

static struct device *start_client(uint16_t queues, uint16_t buffer_size)
{
	struct error error;
	struct ethdev *client = eal_memif_client(PATH, queues, buffer_size, pool, &error);

	assert_non_null(client);
	return &client->device;
}

static struct device *connect_client(struct device *port, uint16_t queues, uint16_t buffer_size)
{
	struct device *client = start_client(queues, buffer_size);
	struct rte_mbuf *none;

	WAIT_UNTIL(client->ops->link_is_up(client));
	assert_true(port->ops->link_is_up(port));
	/* Receiving is what offers buffers to the port. */
	for (uint16_t queue = 0; queue < queues; queue++)
		rte_eth_rx_burst(ethdev_of(client)->port, queue, &none, 0);
	return client;
}

static void close_and_forget(void *argument)
{
	struct device *_Atomic *slot = argument, *client = *slot;

	client->ops->close(client);
	*slot = NULL;
}

/* On DPDK's interrupt thread, which would otherwise handle the port's hang-up meanwhile. */
static void close_client(struct device *client)
{
	static struct device *_Atomic closing;

	closing = client;
	assert_int_equal(rte_eal_alarm_set(1, close_and_forget, (void *)&closing), 0);
	WAIT_UNTIL(!closing);
}

static void disconnect_client(struct device *port, struct device *client)
{
	close_client(client);
	WAIT_UNTIL(!port->ops->link_is_up(port));
}

static bool has_mappings(unsigned wanted)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned found = 0;
	char line[512];

	if (!maps)
		return false;
	while (fgets(line, sizeof line, maps))
		found += strstr(line, "memif_region") != NULL;
	fclose(maps);
	return found == wanted;
}

static void close_dismissed(struct device *client)
{
	WAIT_UNTIL(has_mappings(0));
	close_client(client);
}

static int unix_socket(int (*attach)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = PATH };
	int fd = open_socket(AF_UNIX, SOCK_SEQPACKET);

	assert_int_equal(attach(fd, (struct sockaddr *)&address, sizeof address), 0);
	return fd;
}

static void assert_carries(struct device *port, struct device *client, uint16_t length)
{
	transmit_numbered(client, 0, length, 1);
	await_numbered(port, 0, length, 1);
	transmit_numbered(port, 0, length, 2);
	await_numbered(client, 0, length, 2);
}

static int leaves_nothing(void **state)
{
	unlink(PATH);
	run("test -z \"$(ls -A)\"");
	return rte_mempool_full(pool) ? 0 : -1;
}

static void carries_every_size_up_to_jumbo(void **state)
{
	struct device *port = open_device("memif:" PATH, JUMBO_MTU, 1);
	struct device *client = connect_client(port, 1, JUMBO_MTU + RTE_ETHER_HDR_LEN);

	/* Each slot is used several times, for long and short frames. */
	for (unsigned length = JUMBO_MTU + RTE_ETHER_HDR_LEN; length > 20; length -= 3) {
		assert_carries(port, client, length);
		assert_carries(port, client, 60);
	}
	disconnect_client(port, client);

	enum { TAGGED = JUMBO_MTU + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN };

	client = connect_client(port, 1, TAGGED);
	assert_carries(port, client, TAGGED);
	disconnect_client(port, client);
	port->ops->close(port);
}

static void takes_nothing_without_a_client(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	struct rte_mbuf *frame = numbered(60, 0);

	assert_false(port->ops->link_is_up(port));
	assert_int_equal(port->ops->active_queues(port), 0);
	assert_false(port->ops->is_backed_up(port, 0));
	assert_silent(port, 0);
	assert_int_equal(port->ops->transmit(port, 0, &frame, 1), 0);
	rte_pktmbuf_free(frame);
	port->ops->close(port);
}

static void serves_clients_with_fewer_queues(void **state)
{
	enum { QUEUES = 4 };
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, QUEUES);

	for (uint16_t rings = QUEUES; rings > 0; rings--) {
		struct device *client = connect_client(port, rings, BUFFER_SIZE);

		assert_int_equal(port->ops->active_queues(port), rings);
		for (uint16_t queue = 0; queue < rings; queue++)
			transmit_numbered(client, queue, 100, queue);
		for (unsigned queue = rings; queue < QUEUES; queue++)
			assert_silent(port, queue);
		for (uint16_t queue = 0; queue < rings; queue++)
			await_numbered(port, queue, 100, queue);
		for (unsigned queue = 0; queue < QUEUES; queue++) {
			transmit_numbered(port, queue, 200, queue);
			await_numbered(client, queue % rings, 200, queue);
		}
		disconnect_client(port, client);
	}
	port->ops->close(port);
}

static void tells_when_it_is_backed_up(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	struct device *client = connect_client(port, 1, BUFFER_SIZE);

	for (uint32_t i = 0; i <= CLIENT_RING_SLOTS / 2; i++) {
		assert_false(port->ops->is_backed_up(port, 0));
		transmit_numbered(client, 0, 60, i);
	}
	assert_true(port->ops->is_backed_up(port, 0));
	assert_true(2 * port->ops->backlog(port, 0).frames > port->ops->backlog(port, 0).room);
	await_numbered(port, 0, 60, 0);
	assert_false(port->ops->is_backed_up(port, 0));
	disconnect_client(port, client);
	port->ops->close(port);
}

static bool is_readable(int fd, int patience_s)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, patience_s * 1000) == 1;
}

static void wakes_for_each_client_and_its_frames(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	int fd = port->ops->wakeup_fd(port, 0);

	assert_true(fd >= 0);
	for (unsigned visit = 0; visit < 3; visit++) {
		assert_false(is_readable(port->ops->wakeup_fd(port, 0), 0));

		struct device *client = connect_client(port, 1, BUFFER_SIZE);

		assert_true(is_readable(fd, 0));
		assert_false(is_readable(port->ops->wakeup_fd(port, 0), 0));
		transmit_numbered(client, 0, 60, 1);
		assert_true(is_readable(fd, 0));
		await_numbered(port, 0, 60, 1);
		assert_int_equal(port->ops->wakeup_fd(port, 0), fd);
		disconnect_client(port, client);
	}
	port->ops->close(port);
}

static void is_not_interrupted_while_busy(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	struct device *client = connect_client(port, 1, BUFFER_SIZE);
	int fd = port->ops->wakeup_fd(port, 0);
	struct epoll_event edge;

	assert_carries(port, client, 60);
	assert_int_equal(epoll_wait(fd, &edge, 1, 0), 1);
	transmit_numbered(client, 0, 60, 1);
	assert_false(is_readable(fd, 0));

	/* That frame brought no interrupt, and must not be slept on. */
	assert_true(is_readable(port->ops->wakeup_fd(port, 0), 0));
	await_numbered(port, 0, 60, 1);
	disconnect_client(port, client);
	port->ops->close(port);
}

enum { ECHOES = 500 };

/* Sleeps after every frame, with no timer to make up for a lost wake-up. */
static void *echo(void *argument)
{
	struct device *port = argument;

	for (unsigned echoed = 0; echoed < ECHOES;) {
		struct rte_mbuf *frame;

		if (port->ops->receive(port, 0, &frame, 1))
			echoed += port->ops->transmit(port, 0, &frame, 1);
		else if (!is_readable(port->ops->wakeup_fd(port, 0), 2 * PATIENCE_S))
			break;
	}
	return NULL;
}

static void loses_no_wakeup(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	struct device *client = connect_client(port, 1, BUFFER_SIZE);
	pthread_t thread;

	pthread_create(&thread, NULL, echo, port);
	for (uint32_t i = 0; i < ECHOES; i++) {
		double deadline = now() + PATIENCE_S;
		struct rte_mbuf *frame;

		/* No sleep here, so that the next frame comes while the port prepares for its own.
		 */
		transmit_numbered(client, 0, 60, i);
		for (; !client->ops->receive(client, 0, &frame, 1); sched_yield())
			assert_true(now() < deadline);
		rte_pktmbuf_free(frame);
	}
	pthread_join(thread, NULL);
	disconnect_client(port, client);
	port->ops->close(port);
}

struct packet_thread {
	pthread_t thread;
	struct device *port;
	uint16_t queue;
	atomic_bool stop;
};

/* Keeps both of its queues as busy as it can. */
static void *flood(void *argument)
{
	struct packet_thread *self = argument;
	struct device *port = self->port;
	struct rte_mbuf *frames[BURST];

	rte_thread_register();
	rcu_register(self->queue);
	rcu_online(self->queue);
	for (; !self->stop; rcu_quiescent(self->queue)) {
		rte_pktmbuf_free_bulk(frames, port->ops->receive(port, self->queue, frames, BURST));
		port->ops->is_backed_up(port, self->queue);
		if (rte_pktmbuf_alloc_bulk(pool, frames, BURST))
			continue;
		for (unsigned i = 0; i < BURST; i++)
			memset(rte_pktmbuf_append(frames[i], 1000), self->queue, 1000);

		uint16_t sent = port->ops->transmit(port, self->queue, frames, BURST);

		rte_pktmbuf_free_bulk(frames + sent, BURST - sent);
	}
	rcu_offline(self->queue);
	rte_thread_unregister();
	return NULL;
}

static void exchange_with_flood(struct device *client)
{
	for (uint32_t i = 0; i < 200; i++) {
		uint16_t queue = i % client->queues;
		struct rte_mbuf *frame = await_frame(client, queue);
		const uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);

		/* Two threads writing one slot would mix their bytes. */
		assert_int_equal(frame->pkt_len, 1000);
		assert_memory_equal(bytes, bytes + 1, 999);
		rte_pktmbuf_free(frame);
		transmit_numbered(client, queue, 1000, i);
	}
}

static void survives_clients_that_come_and_go_under_traffic(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 2);
	static struct packet_thread threads[2];

	for (uint16_t queue = 0; queue < 2; queue++) {
		threads[queue] = (struct packet_thread){ .port = port, .queue = queue };
		pthread_create(&threads[queue].thread, NULL, flood, &threads[queue]);
	}
	for (unsigned visit = 0; visit < 60; visit++) {
		struct device *client = connect_client(port, 1 + visit % 2, BUFFER_SIZE);

		exchange_with_flood(client);
		close_client(client); /* the next one connects at once */
	}
	for (uint16_t queue = 0; queue < 2; queue++) {
		threads[queue].stop = true;
		pthread_join(threads[queue].thread, NULL);
	}
	port->ops->close(port);
}

static void keeps_the_rings_until_readers_have_left(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);
	struct device *client = connect_client(port, 1, BUFFER_SIZE);

	rcu_register(0);
	rcu_online(0);
	disconnect_client(port, client);
	assert_true(has_mappings(1));
	rcu_offline(0);
	port->ops->close(port);
	assert_true(has_mappings(0));
}

static void assert_turned_away(struct device *port, uint16_t queues, uint16_t buffer_size)
{
	struct device *client = start_client(queues, buffer_size);
	int next = unix_socket(connect);
	struct memif_message hello;

	/* The next client is greeted only once the port is done with the first. */
	assert_int_equal(read(next, &hello, sizeof hello), sizeof hello);
	assert_int_not_equal(hello.type, MEMIF_DISCONNECT);
	assert_false(port->ops->link_is_up(port));
	close(next);
	close_dismissed(client);
}

static void refuses_a_client_that_does_not_fit(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);

	assert_turned_away(port, 2, BUFFER_SIZE);
	assert_turned_away(port, 1, RTE_ETHER_MTU + RTE_ETHER_HDR_LEN - 1);

	struct device *client = connect_client(port, 1, RTE_ETHER_MTU + RTE_ETHER_HDR_LEN);

	assert_carries(port, client, RTE_ETHER_MTU + RTE_ETHER_HDR_LEN);
	disconnect_client(port, client);
	port->ops->close(port);
}

static void survives_clients_that_talk_nonsense(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);

	for (uint16_t type = 0; type < 12; type++) {
		struct memif_message message;
		int client_fd = unix_socket(connect);

		assert_int_equal(read(client_fd, &message, sizeof message), sizeof message);
		message = (struct memif_message){ .type = type };
		assert_true(write(client_fd, &message, type ? sizeof message : 5) > 0);
		close(client_fd);
	}

	struct device *client = connect_client(port, 1, BUFFER_SIZE);

	assert_carries(port, client, 60);
	disconnect_client(port, client);
	port->ops->close(port);
}

static void a_live_socket_is_busy_and_undisturbed(void **state)
{
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);

	assert_refused("memif:" PATH, "is in use");

	struct device *client = connect_client(port, 1, BUFFER_SIZE);
	int second = unix_socket(connect);
	struct memif_message answer;

	assert_int_equal(read(second, &answer, sizeof answer), sizeof answer);
	assert_string_equal(answer.disconnect.reason, "the port already has a client");
	close(second);
	assert_refused("memif:" PATH, "is in use");
	assert_carries(port, client, 60);

	port->ops->close(port);
	WAIT_UNTIL(!client->ops->link_is_up(client));
	close_dismissed(client);
}

static void replaces_a_stale_socket_with_a_private_one(void **state)
{
	struct stat file;
	mode_t mask = umask(0);

	close(unix_socket(bind));
	struct device *port = open_device("memif:" PATH, RTE_ETHER_MTU, 1);

	umask(mask);
	assert_int_equal(stat(PATH, &file), 0);
	assert_int_equal(file.st_mode, S_IFSOCK | 0600);
	port->ops->close(port);
}

static void takes_any_characters_in_a_path(void **state)
{
	const char *name = "memif:a,role=client [é] $x";
	struct device *port = open_device(name, RTE_ETHER_MTU, 1);

	assert_int_equal(rename(name + strlen("memif:"), PATH), 0);

	struct device *client = connect_client(port, 1, BUFFER_SIZE);

	assert_carries(port, client, 60);
	disconnect_client(port, client);
	port->ops->close(port);
}

static void explains_a_bad_name(void **state)
{
	char name[128];

	snprintf(name, sizeof name, "memif:%0108d", 0);
	assert_refused(name, "1 to 107 bytes");
	assert_refused("memif:", "1 to 107 bytes");
	assert_refused("memif:absent/port.sock", "folder of absent/port.sock does not exist");
	run("echo precious > " PATH);
	assert_refused("memif:" PATH, "not a socket");
	run("grep -q precious " PATH);
	assert_refused("pci:0000:3b:00.0", "DPDK has not taken pci:0000:3b:00.0");
	assert_refused("eth0", "memif:PATH, pci:ADDRESS or bond:NAME");
}

#define TEST(name) cmocka_unit_test_teardown(name, leaves_nothing)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(carries_every_size_up_to_jumbo),
		TEST(takes_nothing_without_a_client),
		TEST(serves_clients_with_fewer_queues),
		TEST(tells_when_it_is_backed_up),
		TEST(wakes_for_each_client_and_its_frames),
		TEST(is_not_interrupted_while_busy),
		TEST(loses_no_wakeup),
		TEST(survives_clients_that_come_and_go_under_traffic),
		TEST(keeps_the_rings_until_readers_have_left),
		TEST(refuses_a_client_that_does_not_fit),
		TEST(survives_clients_that_talk_nonsense),
		TEST(a_live_socket_is_busy_and_undisturbed),
		TEST(replaces_a_stale_socket_with_a_private_one),
		TEST(takes_any_characters_in_a_path),
		TEST(explains_a_bad_name),
	};
	char folder[] = P_tmpdir "/memif-XXXXXX";

	if (!mkdtemp(folder) || chdir(folder))
		return EXIT_FAILURE;
	start_rig();

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	rmdir(folder);
	return failures;
}
