/* What the control thread sends by itself, and what it leaves to the pipeline. */
#include "control/direct_send.h"
#include "devices/tests/eal.h"
#include "interfaces/port.h"
#include "packet/batch.h"
#include "packet/inject.h"
#include "pipeline/vlan.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"

#include "base/tests/test.h"

enum { PAYLOAD = 72, FRAME_LEN = RTE_ETHER_HDR_LEN + 20 + PAYLOAD, VLAN = 30 };

static const uint8_t OWN_MAC[MAC_LEN] = { 2, 1 }, NEIGHBOUR_MAC[MAC_LEN] = { 2, 2 };

static struct port *untagged, *tagged;
static struct rte_mbuf *wire[BURST];
static unsigned wire_count, wire_room;

static uint16_t transmit(struct device *device, struct rte_mbuf **frames, uint16_t frame_count)
{
	uint16_t taken = 0;

	while (taken < frame_count && wire_count < wire_room)
		wire[wire_count++] = frames[taken++];
	return taken;
}

static struct prefix parsed(const char *text)
{
	struct prefix prefix;

	assert_true(prefix_parse(text, &prefix));
	return prefix;
}

static void add_neighbour(const struct port *port, const char *host, bool is_stale)
{
	struct address address = parsed(host).address;

	neighbour_set(port->interface.id, &address, NEIGHBOUR_MAC, is_stale);
}

static struct port *add_port(const char *name, struct trunk *trunk, unsigned vlan,
			     const char *subnet)
{
	struct error error;
	struct port *port =
		port_set(&(struct port_config){ name, trunk, vlan, ONLY_OUTSIDE, 1500 }, &error);

	route_add(&(struct route){ OUTSIDE, parsed(subnet),
				   .hop = { port->interface.id, .kind = HOP_PORT } });
	return port;
}

static int set_up(void **state)
{
	static const struct device_ops ops = { .transmit_for_control = transmit }, no_ops;
	static struct device device = { .ops = &ops, .queues = 1 };
	static struct device nic = { .ops = &no_ops, .queues = 1 };
	struct device_config config = { .name = "wire", .mtu = 1500 };
	struct error error;

	eal_start();
	assert_true(buffers_init(1023, 1500, &error));
	memcpy(&config.mac, OWN_MAC, MAC_LEN);

	struct trunk *trunk = trunk_add(&device, &config);

	untagged = add_port("untagged", trunk, UNTAGGED, "192.0.2.0/24");
	tagged = add_port("tagged", trunk, VLAN, "198.51.100.0/24");
	route_add(&(struct route){ OUTSIDE, parsed("10.0.0.0/8"),
				   .hop = { tagged->interface.id, HOP_PORT, .has_gateway = true,
					    .gateway = parsed("198.51.100.2/32").address } });
	add_neighbour(untagged, "192.0.2.2/32", false);
	add_neighbour(untagged, "192.0.2.3/32", true);
	add_neighbour(tagged, "198.51.100.2/32", false);
	config.name = "nic";
	add_neighbour(add_port("nic", trunk_add(&nic, &config), UNTAGGED, "203.0.113.0/24"),
		      "203.0.113.2/32", false);
	return 0;
}

static int clear(void **state)
{
	rte_pktmbuf_free_bulk(wire, wire_count);
	wire_count = 0;
	wire_room = BURST;
	memset(&control_counters, 0, sizeof control_counters);
	return 0;
}

static struct rte_mbuf *packet_to(const char *host)
{
	struct rte_mbuf *buffer = inject_allocate(FRAME_LEN - RTE_ETHER_HDR_LEN);
	struct address source = parsed("192.0.2.1/32").address;
	struct address destination = parsed(host).address;

	ip_write_header(buffer_bytes(buffer), &source, &destination, IPPROTO_UDP, 0, PAYLOAD);
	*metadata_of(buffer) = (struct metadata){ .injection = INJECT_SEND_OUTER };
	return buffer;
}

static void assert_counted(const struct traffic *traffic, uint64_t packets, uint64_t bytes)
{
	assert_int_equal(peek(&traffic->packets), packets);
	assert_int_equal(peek(&traffic->bytes), bytes);
}

static void frames_tags_and_counts_for_each_port(void **state)
{
	struct rte_mbuf *buffers[] = { packet_to("192.0.2.2/32"), packet_to("10.1.2.3/32"),
				       packet_to("198.51.100.2/32"), packet_to("10.1.2.4/32") };

	wire_room = 3;
	assert_int_equal(send_directly(buffers, RTE_DIM(buffers)), 0);
	assert_int_equal(wire_count, 3);
	for (unsigned i = 0; i < wire_count; i++) {
		const uint8_t *frame = buffer_bytes(wire[i]);

		assert_memory_equal(frame, NEIGHBOUR_MAC, MAC_LEN);
		assert_memory_equal(frame + MAC_LEN, OWN_MAC, MAC_LEN);
		assert_memory_equal(frame + MAC_LEN + MAC_LEN,
				    i ? "\x81\x00\x00\x1e\x08\x00" : "\x08\x00\x45\x00\x00\x5c", 6);
	}
	assert_counted(&control_counters.interfaces[untagged->interface.id].sent, 1, FRAME_LEN);
	assert_counted(&control_counters.interfaces[tagged->interface.id].sent, 2, 2UL * FRAME_LEN);
	assert_counted(&control_counters.devices[0].sent, 3, 3 * FRAME_LEN + 2 * RTE_VLAN_HLEN);
	assert_int_equal(peek(&control_counters.drops[DROP_PORT_BLOCKED]), 1);
}

static void leaves_what_needs_more_than_a_frame(void **state)
{
	enum { STALE, UNRESOLVED, UNROUTED, FOR_A_NIC, CAPTURED, NOT_OUTER, LEFT };
	struct rte_mbuf *left[LEFT] = {
		[STALE] = packet_to("192.0.2.3/32"),
		[UNRESOLVED] = packet_to("192.0.2.4/32"),
		[UNROUTED] = packet_to("172.16.0.1/32"),
		[FOR_A_NIC] = packet_to("203.0.113.2/32"),
		[CAPTURED] = packet_to("198.51.100.2/32"),
		[NOT_OUTER] = packet_to("192.0.2.2/32"),
	};
	struct rte_mbuf *buffers[1 + LEFT] = { packet_to("192.0.2.2/32") };

	metadata_of(left[NOT_OUTER])->injection = INJECT_ROUTE;
	memcpy(buffers + 1, left, sizeof left);
	poke(&tagged->capture, (struct capture *)buffers); /* it is never read */
	assert_int_equal(send_directly(buffers, RTE_DIM(buffers)), LEFT);
	poke(&tagged->capture, NULL);
	assert_int_equal(wire_count, 1);
	assert_memory_equal(buffers, left, sizeof left);
	for (unsigned i = 0; i < LEFT; i++)
		assert_int_equal(left[i]->data_len, FRAME_LEN - RTE_ETHER_HDR_LEN);
	rte_pktmbuf_free_bulk(left, LEFT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(frames_tags_and_counts_for_each_port, clear),
		cmocka_unit_test_setup(leaves_what_needs_more_than_a_frame, clear),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
