#include "control/tests/world.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "control/punted.h"
#include "control/tuntap.h"
#include "devices/tests/eal.h"
#include "packet/inject.h"
#include "pipeline/stages.h"
#include "pipeline/threads.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"
#include "tunnels/wireguard/output.h"
#include "tunnels/wireguard/timers.h"

#include "base/tests/test.h"

enum { STEP_MS = 10, WIRE_ROOM = 1024, PORT_OF_A = 1000, PORT_OF_B = 2000 };

struct side a, b;
instant_t world_now = SECONDS(10000);

static struct worker *worker;
static struct rte_ring *wire;
static struct prefix own, far;
/* The sides share a route table, so neither can own an address: data goes to a multicast group. */
enum { HOST, GROUP };
static struct prefix inside[2][2];

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_ring_dequeue_burst(wire, (void **)frames, room, NULL);
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	for (unsigned i = 0; i < frame_count; i++) {
		const struct udp_header *udp = (const void *)(buffer_bytes(frames[i]) + 34);
		const struct transport_header *message = (const void *)(udp + 1);
		struct side *from = be16toh(udp->source_port) == PORT_OF_A ? &a : &b;
		unsigned kind = be16toh(udp->length) == 40 ? KEEPALIVE : message->type;

		from->sent[kind].at[from->sent[kind].count++ % LOG_ROOM] = world_now;
		if (kind == MESSAGE_INITIATION)
			memcpy(&from->last_initiation, message, sizeof from->last_initiation);
		if (kind == MESSAGE_RESPONSE)
			memcpy(&from->last_response, message, sizeof from->last_response);
		if (kind == MESSAGE_TRANSPORT)
			memcpy(from->last_data, message, sizeof from->last_data);

		/* Both sides send to the far address, and seem to each other to be there. */
		struct ipv4_header *ip = (struct ipv4_header *)udp - 1;

		memcpy(ip->source, far.address.bytes, 4);
		memcpy(ip->destination, own.address.bytes, 4);
		if (from->mute[kind] || rte_ring_enqueue(wire, frames[i]) != 0)
			rte_pktmbuf_free(frames[i]);
	}
	return frame_count;
}

static struct backlog unknown(struct device *device, uint16_t queue)
{
	return (struct backlog){ 0 };
}

void tuntap_deliver(struct rte_mbuf *buffer)
{
	(metadata_of(buffer)->interface == a.tunnel->interface.id ? &a : &b)->delivered++;
	rte_pktmbuf_free(buffer);
}

void world_init(void)
{
	static const struct device_ops ops = { receive, transmit, .backlog = unknown };
	static struct device device = { .ops = &ops, .queues = 1 };
	struct error error;
	const char *why;

	eal_start();
	assert_true(sodium_init() >= 0 && buffers_init(8191, 1500, &error));
	punt_queues_init();
	wire = ring_create(WIRE_ROOM, sizeof(void *), 0);

	struct trunk *trunk = trunk_add(
		&device, &(struct device_config){ .name = "wire", .mac = { { 2 } }, .mtu = 1500 });

	port_set(&(struct port_config){ "wan", trunk, UNTAGGED, ONLY_OUTSIDE, 1500 }, &error);

	worker = allocate_aligned(sizeof *worker);
	worker->aead = aead_select("auto", &why);
	worker->instance = instances[instance_count++] = instance_create(0, 1);
	worker->instance->rx_bell = &worker->bell;
	is_configured = true;

	prefix_parse("10.0.0.1/32", &inside[0][HOST]);
	prefix_parse("10.0.0.2/32", &inside[1][HOST]);
	for (unsigned i = 0; i < 2; i++)
		prefix_parse("224.0.0.1/32", &inside[i][GROUP]);
	prefix_parse("192.0.2.1/32", &own);
	prefix_parse("192.0.2.2/32", &far);
	route_add(&(struct route){ OUTSIDE, own, .hop.kind = HOP_LOCAL });
	route_add(&(struct route){ OUTSIDE, far, .hop.kind = HOP_PORT });
	interface_add_address(&ports[0].interface, (struct own_address){ own.address, 24 });
	neighbour_set(0, &far.address, trunk->mac.addr_bytes, false);
}

static void add_tunnel(struct side *side, const char *name, uint16_t port)
{
	struct tunnel_config config = { name, .listen_port = port, .mtu = 1420 };
	struct error error;

	randombytes_buf(config.private_key, KEY_LEN);
	memset(side, 0, sizeof *side);
	side->tunnel = tunnel_set(&config, &error);
}

void reconfigure(struct side *side)
{
	struct error error;

	side->peer = peer_set(side->tunnel, &side->peer_config, &error);
}

static void add_peer(struct side *side, const struct side *other)
{
	struct peer_config *config = &side->peer_config;

	memcpy(config->public_key, other->tunnel->identity.public_key, KEY_LEN);
	memcpy(config->endpoint.remote, far.address.bytes, 4);
	config->endpoint.port = other->tunnel->listen_port;
	config->allowed_ips = (struct prefix_list){ inside[other == &b], 2 };
	reconfigure(side);
}

int world_begin(void **state)
{
	add_tunnel(&a, "a", PORT_OF_A);
	add_tunnel(&b, "b", PORT_OF_B);
	add_peer(&a, &b);
	add_peer(&b, &a);
	memset(&worker->counters, 0, sizeof worker->counters);
	memset(&control_counters, 0, sizeof control_counters);
	return 0;
}

int world_end(void **state)
{
	tunnel_remove(a.tunnel);
	tunnel_remove(b.tunnel);
	pass(SECONDS(2));
	return (int)buffers_in_use();
}

void send_data(struct side *from)
{
	struct rte_mbuf *buffer = inject_allocate(sizeof(struct ipv4_header));

	ip_write_header(buffer_bytes(buffer), &inside[from == &b][HOST].address,
			&inside[from == &a][GROUP].address, IPPROTO_UDP, 0, 0);
	inject(buffer, (struct metadata){ .injection = INJECT_INTO_TUNNEL,
					  .interface = from->tunnel->interface.id });
}

void deliver_message(struct side *from, const void *message, unsigned len)
{
	struct endpoint to = peer_endpoint(from->peer);

	wg_send_message(from->tunnel, &to, message, len);
}

static void settle(void)
{
	static struct batch batch;

	do {
		while (rx_stage(worker, &batch, world_now)) {
			classify_stage(worker, &batch);
			crypto_stage(worker, &batch);
			tx_stage(worker, &batch);
		}
		punted_read(world_now);
		timers_run(world_now, UINT_MAX);
		reclaim();
	} while (!punt_queues_are_empty() || !rte_ring_empty(worker->instance->from_control) ||
		 worker->instance->chores_wanted);
}

void pass(instant_t milliseconds)
{
	instant_t end = world_now + milliseconds;

	for (settle(); world_now < end; settle())
		world_now = RTE_MIN(world_now + STEP_MS, end);
}

void mute_all(struct side *side, bool muted)
{
	memset(side->mute, muted, sizeof side->mute);
}

uint64_t drops(enum drop reason)
{
	return worker->counters.drops[reason] + control_counters.drops[reason];
}
