/* test-churn MODE PROTOCOL: peers, keys, routes and neighbours come and go under full load. */
#include <err.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rcu.h"
#include "base/reclaim.h"
#include "control/commands/commands.h"
#include "packet/inject.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"
#include "tools/rig/rig.h"
#include "tools/rig/traffic.h"
#include "tunnels/wireguard/output.h"

#include "base/tests/test.h"

enum { PEERS = 5, QUEUES = 2, CHANGES = 1500, PACKETS = 20000, PATIENCE_MS = 120000 };

struct nonce {
	uint64_t key, counter;
};

static _Atomic bool has_traffic = true;
static _Atomic uint64_t made, delivered[RIG_PORTS];
static struct encrypted {
	struct nonce *nonces;
	size_t count, room;
} encrypted[QUEUES];

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	unsigned taken = 0;

	for (; taken < room && has_traffic; taken++) {
		uint64_t number = made++;
		struct label label = { .peer = number / 7 % PEERS };
		unsigned len = RIG_SMALLEST_PACKET + number % 200;

		frames[taken] = buffer_allocate(0);
		if (!frames[taken])
			errx(EXIT_FAILURE, "the buffers ran out");

		uint8_t *frame = buffer_bytes(frames[taken]);

		buffer_select(frames[taken], frame,
			      rig_port_of(device) == LAN ?
				      write_frame_to_encrypt(frame, label, len) :
				      write_frame_to_decrypt(frame, label, len, number));
	}
	return taken;
}

static struct nonce nonce_of(const struct rte_mbuf *frame)
{
	const struct ipv4_header *ip = (const void *)(buffer_bytes(frame) + RTE_ETHER_HDR_LEN);
	const struct transport_header *message = (const void *)((struct udp_header *)(ip + 1) + 1);
	const struct esp_header *esp = (const void *)(ip + 1);

	if (ip->source[0] != 192)
		errx(EXIT_FAILURE, "cleartext has left by the outside port");
	return rig_speaks_esp ? (struct nonce){ esp->spi, esp->sequence } :
				(struct nonce){ message->receiver, message->counter };
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	struct encrypted *own = &encrypted[queue];

	if (rig_port_of(device) == WAN) {
		if (own->count + frame_count > own->room) {
			own->room = 2 * (own->count + frame_count);
			own->nonces = resize_array(own->nonces, own->room, sizeof *own->nonces);
		}
		for (unsigned i = 0; i < frame_count; i++)
			own->nonces[own->count++] = nonce_of(frames[i]);
	}
	delivered[rig_port_of(device)] += frame_count;
	rte_pktmbuf_free_bulk(frames, frame_count);
	return frame_count;
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return false;
}

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ 0 };
}

static int wakeup_fd(struct device *device, uint16_t queue)
{
	return -1;
}

/* What the control thread does between requests. Errors to senders are counted already. */
static void take_turn(void)
{
	void *buffer;

	usleep(200);
	for (enum punt kind = 0; kind < PUNT_KINDS; kind++)
		while (rte_ring_sc_dequeue(punt_queues.buffers[kind], &buffer) == 0)
			rte_pktmbuf_free(buffer);
	release_held_packets();
	reclaim();
}

static void flap_neighbour(unsigned port)
{
	struct address neighbour;

	address_parse(port == LAN ? "10.1.0.2" : "192.0.2.254", &neighbour);
	neighbour_remove(port, &neighbour);
	take_turn();
	neighbour_set(port, &neighbour, (const uint8_t[MAC_LEN]){ 2, random_below(9) }, false);
}

static void flap_route(unsigned peer)
{
	struct address endpoint = rig_endpoint(peer);
	struct route route = { OUTSIDE, prefix_of(&endpoint, 8 + random_below(25)),
			       .hop.kind = HOP_BLACKHOLE };

	route_add(&route);
	take_turn();
	route_remove(&route);
}

static void change_something(void)
{
	unsigned peer = random_below(PEERS), what = random_below(5);

	if (what == 0)
		rig_replace_peer(peer);
	else if (what == 1)
		flap_neighbour(random_below(RIG_PORTS));
	else if (what == 2)
		flap_route(peer);
	else if (what == 3 && !rig_speaks_esp)
		wg_send_keepalive(rig_keypair(peer)->peer);
	else
		rig_rekey(peer);
}

static bool is_balanced(void)
{
	uint64_t went = delivered[LAN] + delivered[WAN] + rig_drops(DROP_NONE);

	for (enum drop reason = 0; reason < DROP_END; reason++)
		went += control_counters.drops[reason];
	return made + control_counters.created == went + status_total(&control_counters.consumed);
}

static int compare_nonces(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct nonce));
}

static void assert_no_nonce_twice(void)
{
	size_t all = encrypted[0].count + encrypted[1].count;
	struct nonce *nonces = allocate(all * sizeof *nonces), *end = nonces;

	for (const struct encrypted *own = encrypted; own < encrypted + QUEUES; own++)
		for (size_t i = 0; i < own->count; i++)
			*end++ = own->nonces[i];
	qsort(nonces, all, sizeof *nonces, compare_nonces);
	for (size_t i = 1; i < all; i++)
		assert_true(compare_nonces(&nonces[i - 1], &nonces[i]));
	free(nonces);
}

static void nothing_is_lost_uncounted_or_used_twice(void **state)
{
	instant_t deadline = clock_now() + PATIENCE_MS;

	for (unsigned i = 0; i < CHANGES || delivered[LAN] < PACKETS || delivered[WAN] < PACKETS;
	     i++) {
		assert_true(i < CHANGES || clock_now() < deadline);
		change_something();
		take_turn();
	}
	has_traffic = false;
	rcu_wait_for_readers();
	for (deadline = clock_now() + PATIENCE_MS; !is_balanced() || buffers_in_use(); take_turn())
		assert_true(clock_now() < deadline);
	threads_stop();
	while (reclaim())
		;
	assert_no_nonce_twice();
}

int main(int argc, char **argv)
{
	static const struct device_ops ops = { receive, transmit,  is_backed_up,
					       backlog, wakeup_fd, .close = NULL };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_lost_uncounted_or_used_twice),
	};

	if (argc != 3)
		errx(EXIT_FAILURE, "give a mode and a protocol");
	rig_set_up(&(struct rig_plan){
		strcmp(argv[1], "rss") ? rig_pipeline(2, true, 2) : rig_instances(QUEUES), &ops,
		NULL, PEERS, true, .speaks_esp = !strcmp(argv[2], "esp") });
	rig_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
