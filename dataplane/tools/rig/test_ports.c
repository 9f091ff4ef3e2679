/* test-ports MODE PROTOCOL: VLANs, one arm, and ports that change under traffic. */
#include <err.h>
#include <rte_ip.h>
#include <unistd.h>

#include "base/reclaim.h"
#include "control/commands/commands.h"
#include "control/icmp_errors.h"
#include "packet/inject.h"
#include "pipeline/capture.h"
#include "pipeline/vlan.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"
#include "tools/rig/rig.h"
#include "tools/rig/traffic.h"

#include "base/tests/test.h"

enum { ROOM = 4096, LEN = 100, PATIENCE_MS = 120000, MOST_PORTS = 1024, NO_TAG = -1 };

#define AWAIT(condition) \
	for (instant_t until = clock_now() + PATIENCE_MS; !(condition); usleep(100)) \
	assert_true(clock_now() < until)

static struct rte_ring *arriving[RIG_PORTS], *leaving[RIG_PORTS];
static _Atomic unsigned transmit_room = BURST;
static uint64_t next_counter;

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_ring_dequeue_burst(arriving[rig_port_of(device)], (void **)frames, room, NULL);
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	unsigned room = transmit_room;

	return rte_ring_enqueue_burst(leaving[rig_port_of(device)], (void **)frames,
				      RTE_MIN((unsigned)frame_count, room), NULL);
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

/* Apart from the gateway's own code for it. */
static struct rte_mbuf *tagged(struct rte_mbuf *frame, int control)
{
	if (control != NO_TAG) {
		uint8_t *start = (uint8_t *)rte_pktmbuf_prepend(frame, 4);

		memmove(start, start + 4, 12);
		memcpy(start + 12, (uint8_t[]){ 0x81, 0, control >> 8, control }, 4);
	}
	return frame;
}

enum content { CLEARTEXT, CIPHERTEXT, ARP };

static struct rte_mbuf *frame_of(enum content content)
{
	struct rte_mbuf *buffer = buffer_allocate(0);
	uint8_t *frame = buffer_bytes(buffer);
	struct label label = { 0 };

	if (content == ARP)
		buffer_select(buffer, frame, write_arp_frame(frame, "10.1.0.1"));
	else if (content == CLEARTEXT)
		buffer_select(buffer, frame, write_frame_to_encrypt(frame, label, LEN));
	else
		buffer_select(buffer, frame,
			      write_frame_to_decrypt(frame, label, LEN, next_counter++));
	return buffer;
}

static void send_in(unsigned device, struct rte_mbuf *frame, int control)
{
	assert_int_equal(rte_ring_enqueue(arriving[device], tagged(frame, control)), 0);
}

/* Takes the device's next frame, which must have this tag, and returns what it holds. */
static enum content take_out(unsigned device, int vlan)
{
	struct rte_mbuf *frame;
	struct label label;
	uint64_t counter;

	AWAIT(rte_ring_dequeue(leaving[device], (void **)&frame) == 0);
	assert_memory_equal(buffer_bytes(frame) + 6, RIG_MAC.addr_bytes, 6);
	if (vlan != NO_TAG) {
		assert_memory_equal(buffer_bytes(frame) + 12,
				    ((uint8_t[]){ 0x81, 0, vlan >> 8, vlan }), 4);
		rte_pktmbuf_adj(frame, 4);
	}
	assert_memory_equal(buffer_bytes(frame) + 12, ((uint8_t[]){ 8, 0 }), 2);

	bool is_clear = read_decrypted_frame(buffer_bytes(frame), frame->data_len, &label);

	assert_true(is_clear ||
		    read_encrypted_frame(buffer_bytes(frame), frame->data_len, &label, &counter));
	rte_pktmbuf_free(frame);
	return is_clear ? CLEARTEXT : CIPHERTEXT;
}

static void expect_drop(enum drop reason, unsigned device, struct rte_mbuf *frame, int control)
{
	uint64_t before = rig_drops(reason);

	send_in(device, frame, control);
	AWAIT(rig_drops(reason) == before + 1);
}

static struct port *try_port(unsigned number, unsigned vlan, enum zones zones)
{
	char name[IF_NAMESIZE];
	struct error error;

	snprintf(name, sizeof name, "port%u", number);
	return port_set(&(struct port_config){ name, &trunks[LAN], vlan, zones, RTE_ETHER_MTU },
			&error);
}

static struct port *add_port(unsigned vlan, enum zones zones)
{
	struct port *port = try_port(vlan, vlan, zones);

	assert_non_null(port);
	return port;
}

static struct address parsed(const char *text)
{
	struct address address;

	assert_true(address_parse(text, &address));
	return address;
}

/* Narrower than the rig's own default routes. */
static struct route route_by(const struct port *port, enum zone zone, bool is_resolved)
{
	struct address host = zone == INSIDE ? parsed("10.1.0.2") : rig_endpoint(0);
	struct route route = { zone, prefix_of(&host, 8),
			       .hop = { .interface = port->interface.id, .kind = HOP_PORT } };

	route_add(&route);
	if (is_resolved)
		neighbour_set(port->interface.id, &host, (uint8_t[MAC_LEN]){ 2, 2 }, false);
	return route;
}

static uint64_t packets_received(const struct port *port)
{
	return status_total(&control_counters.interfaces[port->interface.id].received.packets);
}

static int remove_tagged_ports(void **state)
{
	void *buffer;

	for (unsigned id = RIG_PORTS; id < PORT_IDS; id++)
		if (port_by_id(id))
			port_remove(&ports[id]);
	AWAIT(!reclaim());
	for (enum punt kind = 0; kind < PUNT_KINDS; kind++)
		while (rte_ring_sc_dequeue(punt_queues.buffers[kind], &buffer) == 0)
			rte_pktmbuf_free(buffer);
	return !rte_ring_empty(leaving[LAN]) || !rte_ring_empty(leaving[WAN]);
}

static void only_a_ports_own_tag_is_taken(void **state)
{
	for (unsigned with_vlans = 0; with_vlans < 2; with_vlans++) {
		struct rte_mbuf *service_tagged = tagged(frame_of(CLEARTEXT), 20);

		if (with_vlans)
			add_port(20, ONLY_INSIDE);
		memcpy(buffer_bytes(service_tagged) + 12, (uint8_t[]){ 0x88, 0xa8 }, 2);
		expect_drop(DROP_UNKNOWN_VLAN, LAN, service_tagged, NO_TAG);
		expect_drop(DROP_UNKNOWN_VLAN, LAN, frame_of(CLEARTEXT), 21);
		expect_drop(DROP_UNKNOWN_VLAN, LAN, frame_of(CLEARTEXT), 4095);
		expect_drop(DROP_UNKNOWN_VLAN, WAN, frame_of(CIPHERTEXT), 20);
		expect_drop(DROP_SECOND_VLAN_TAG, LAN, tagged(frame_of(CLEARTEXT), 20), 20);
		expect_drop(DROP_SECOND_VLAN_TAG, LAN, tagged(frame_of(CLEARTEXT), 20), 0);
		send_in(LAN, frame_of(CLEARTEXT), 0xa000); /* only a priority */
		assert_int_equal(take_out(WAN, NO_TAG), CIPHERTEXT);
		send_in(WAN, frame_of(CIPHERTEXT), 0xa000);
		assert_int_equal(take_out(LAN, NO_TAG), CLEARTEXT);
	}
}

static void a_thousand_interleaved_vlans_are_told_apart(void **state)
{
	const unsigned last = MOST_PORTS - RIG_PORTS;
	struct port *each[MOST_PORTS];
	uint64_t before[MOST_PORTS];

	for (unsigned vlan = 1; vlan <= last; vlan++) {
		each[vlan] = add_port(vlan, vlan % 2 ? ONLY_INSIDE : ONLY_OUTSIDE);
		before[vlan] = packets_received(each[vlan]);
	}
	assert_null(try_port(MOST_PORTS, MOST_PORTS, ONLY_INSIDE));
	assert_null(try_port(1, 2, ONLY_INSIDE));

	struct route in = route_by(each[777], INSIDE, true),
		     out = route_by(each[778], OUTSIDE, true);
	unsigned encrypted = 0;

	for (unsigned vlan = 1; vlan <= last; vlan++)
		send_in(LAN, frame_of(vlan % 2 ? CLEARTEXT : CIPHERTEXT), (int)vlan);
	for (unsigned i = 0; i < last; i++) {
		struct rte_mbuf *frame;

		AWAIT(rte_ring_dequeue(leaving[LAN], (void **)&frame) == 0);

		bool is_outside = buffer_bytes(frame)[15] == 778 % 256;

		rte_ring_enqueue(leaving[WAN], frame); /* which is otherwise unused */
		assert_int_equal(take_out(WAN, 777 + is_outside),
				 is_outside ? CIPHERTEXT : CLEARTEXT);
		encrypted += is_outside;
	}
	assert_int_equal(encrypted, last / 2);
	for (unsigned vlan = 1; vlan <= last; vlan++)
		assert_int_equal(packets_received(each[vlan]), before[vlan] + 1);
	expect_drop(DROP_OUTSIDE_NOT_LOCAL, LAN, frame_of(CLEARTEXT), 2);
	route_remove(&in);
	route_remove(&out);
}

static void a_vlan_is_captured_and_counted_without_its_tag(void **state)
{
	struct port *port = add_port(20, ONLY_INSIDE);
	struct traffic *sent = &control_counters.interfaces[port->interface.id].sent;
	struct route route = route_by(port, INSIDE, true);
	struct capture *capture = capture_create(10, 200);
	uint64_t bytes = status_total(&sent->bytes);

	poke(&capture->interface_numbers[port->interface.id], 1);
	publish(&port->capture, capture);
	transmit_room = 0;
	expect_drop(DROP_PORT_BLOCKED, WAN, frame_of(CIPHERTEXT), NO_TAG);
	transmit_room = BURST;
	send_in(WAN, frame_of(CIPHERTEXT), NO_TAG);
	take_out(LAN, 20);
	send_in(LAN, frame_of(CLEARTEXT), NO_TAG); /* another port's */
	take_out(WAN, NO_TAG);
	send_in(LAN, frame_of(CLEARTEXT), 20);
	take_out(WAN, NO_TAG);
	route_remove(&route);
	remove_tagged_ports(state);
	assert_int_equal(status_total(&sent->bytes), bytes + RTE_ETHER_HDR_LEN + LEN);
	assert_int_equal(capture_packets(capture), 3);

	const uint8_t directions[] = { DIRECTION_NONE, DIRECTION_SENT, DIRECTION_RECEIVED };

	for (unsigned i = 0; i < RTE_DIM(directions); i++) {
		const struct capture_record *record =
			(const void *)(capture->records + (size_t)i * capture_len(capture) / 3);

		assert_int_equal(record->direction, directions[i]);
		assert_int_equal(record->len, RTE_ETHER_HDR_LEN + LEN);
	}
	capture_destroy(capture);
}

static struct route arm_routes[3];

static int add_arm(void **state)
{
	struct port *arm = add_port(30, BOTH_ZONES);
	struct address own = parsed("192.0.2.1");

	arm_routes[0] = route_by(arm, INSIDE, true);
	arm_routes[1] = route_by(arm, OUTSIDE, true);
	arm_routes[2] =
		(struct route){ INSIDE, host_prefix(&own),
				.hop = { .interface = arm->interface.id, .kind = HOP_LOCAL } };
	route_add(&arm_routes[2]);
	return 0;
}

static int remove_arm(void **state)
{
	for (unsigned i = 0; i < RTE_DIM(arm_routes); i++)
		route_remove(&arm_routes[i]);
	return remove_tagged_ports(state);
}

/* Gives a frame's IPv4 packet another length and fragment field. */
static struct rte_mbuf *reshaped(struct rte_mbuf *frame, unsigned len, uint16_t fragment_field)
{
	struct rte_ipv4_hdr *ip = (void *)(buffer_bytes(frame) + RTE_ETHER_HDR_LEN);

	ip->total_length = htobe16(len);
	ip->fragment_offset = htobe16(fragment_field);
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	buffer_select(frame, buffer_bytes(frame), RTE_ETHER_HDR_LEN + len);
	return frame;
}

static struct rte_mbuf *too_big_for_tunnel(uint16_t fragment_field)
{
	struct rte_mbuf *frame = buffer_allocate(0);

	write_frame_to_encrypt(buffer_bytes(frame), (struct label){ 0 }, RTE_ETHER_MTU);
	return reshaped(frame, RTE_ETHER_MTU, fragment_field);
}

static void one_arm_fragments_and_reassembles(void **state)
{
	const unsigned header = sizeof(struct ipv4_header), start = RTE_ETHER_HDR_LEN + header,
		       cut = 64;
	struct rte_mbuf *first = frame_of(CIPHERTEXT), *second = buffer_allocate(0);
	unsigned rest = first->data_len - start - cut;

	memcpy(buffer_bytes(second), buffer_bytes(first), start);
	memcpy(buffer_bytes(second) + start, buffer_bytes(first) + start + cut, rest);
	send_in(LAN, reshaped(second, header + rest, cut / 8), 30);
	send_in(LAN, reshaped(first, header + cut, RTE_IPV4_HDR_MF_FLAG), 30);
	assert_int_equal(take_out(LAN, 30), CLEARTEXT);

	send_in(LAN, too_big_for_tunnel(0), 30);
	assert_int_equal(take_out(LAN, 30), CIPHERTEXT);
	assert_int_equal(take_out(LAN, 30), CIPHERTEXT);
}

static void one_arm_sends_icmp_errors_but_quotes_nothing_decrypted(void **state)
{
	struct rte_mbuf *offender, *error;

	send_in(LAN, too_big_for_tunnel(RTE_IPV4_HDR_DF_FLAG), 30);
	AWAIT(rte_ring_sc_dequeue(punt_queues.buffers[PUNT_TOO_BIG], (void **)&offender) == 0);

	struct rte_mbuf *copy = buffer_allocate(offender->data_len);

	memcpy(buffer_bytes(copy), buffer_bytes(offender), offender->data_len);
	*metadata_of(copy) = *metadata_of(offender);
	tell_sender(offender, clock_now());
	AWAIT(rte_ring_dequeue(leaving[LAN], (void **)&error) == 0);

	const uint8_t *ip = buffer_bytes(error) + sizeof(struct tagged_header);

	assert_memory_equal(buffer_bytes(error) + 12, ((uint8_t[]){ 0x81, 0, 0, 30 }), 4);
	assert_memory_equal(ip_destination(ip, IPV4), parsed("10.1.0.2").bytes, 4);
	assert_memory_equal(ip + 20, ((uint8_t[]){ 3, 4 }), 2); /* fragmentation needed */
	assert_int_equal(ip[26] << 8 | ip[27], 1420);
	rte_pktmbuf_free(error);

	/* The same packet, had it come out of a tunnel. */
	uint64_t created = peek(&control_counters.created);

	metadata_of(copy)->interface = rig_tunnel->interface.id;
	tell_sender(copy, clock_now());
	assert_int_equal(peek(&control_counters.created), created);
}

static void one_arm_carries_both_ways(void **state)
{
	unsigned encrypted = 0;

	for (unsigned i = 0; i < 200; i++)
		send_in(LAN, frame_of(i % 2 ? CLEARTEXT : CIPHERTEXT), 30);
	for (unsigned i = 0; i < 200; i++)
		encrypted += take_out(LAN, 30) == CIPHERTEXT;
	assert_int_equal(encrypted, 100);

	/* The route for 10/8 leads back out of the arm, and must not take over. */
	if (rig_speaks_esp) {
		struct esp_tunnel *tunnel = rig_outbound_sa(0)->tunnel;

		sas_remove_all(tunnel);
		expect_drop(DROP_IPSEC_DOWN, LAN, frame_of(CLEARTEXT), 30);
	}
}

/* Every id is used and used again meanwhile. */
static void changing_ports_costs_others_no_packet(void **state)
{
	uint64_t dropped = rig_drops(DROP_NONE);

	add_port(20, ONLY_INSIDE);
	for (unsigned round = 0; round < 2 * PORT_IDS / BURST; round++) {
		for (unsigned i = 0; i < BURST; i++) {
			send_in(LAN, frame_of(CLEARTEXT), i % 2 ? 20 : NO_TAG);
			assert_non_null(try_port(0, 100 + i, ONLY_INSIDE + i % 3));
		}
		port_remove(port_by_name("port0"));
		for (unsigned i = 0; i < BURST; i++)
			assert_int_equal(take_out(WAN, NO_TAG), CIPHERTEXT);
		AWAIT(!reclaim());
	}
	assert_int_equal(rig_drops(DROP_NONE), dropped);
}

static unsigned held_for_neighbours(void)
{
	unsigned held = 0;

	for (unsigned i = 0; i < instance_count; i++)
		held += peek(&instances[i]->tx.awaiting_neighbour.count);
	return held;
}

static bool newest_sample_is_for(enum drop reason, const struct address *destination)
{
	struct drop_sample newest[SAMPLES_PER_REASON];
	unsigned found = 0;

	for (unsigned i = 0; i < worker_count; i++)
		found = samples_collect(&workers[i]->counters.samples, reason, newest, found);
	return found && address_equal(&newest->destination, destination);
}

static void what_was_for_an_inside_port_never_leaves_by_its_outside_successor(void **state)
{
	struct port *port = add_port(40, ONLY_INSIDE);
	struct address host = parsed("10.1.0.2");
	uint64_t dropped = rig_drops(DROP_NONE);

	neighbour_remove(port->interface.id, &host);

	struct route route = route_by(port, INSIDE, false);

	send_in(WAN, frame_of(CIPHERTEXT), NO_TAG);
	AWAIT(held_for_neighbours() || rig_drops(DROP_NONE) > dropped);
	add_port(40, ONLY_OUTSIDE);
	neighbour_set(port->interface.id, &host, (uint8_t[MAC_LEN]){ 2, 2 }, false);
	release_held_packets();
	AWAIT(rig_drops(DROP_NONE) == dropped + 1);
	usleep(110000); /* so that the next drop is sampled */
	expect_drop(DROP_NOT_CONFIGURED, WAN, frame_of(CIPHERTEXT), NO_TAG); /* by the old route */
	AWAIT(newest_sample_is_for(DROP_NOT_CONFIGURED, &host));
	route_remove(&route);
}

/* Nobody reads the queue here, as if the control thread were far behind. */
static void floods_on_other_vlans_leave_room_for_arp(void **state)
{
	struct rte_ring *queue = punt_queues.buffers[PUNT_DISCOVERY];
	const struct port *quiet = add_port(9, ONLY_INSIDE);
	uint64_t dropped = rig_drops(DROP_TWIN_RATE_LIMITED);
	const unsigned flood = 2 * PUNT_QUEUE_SIZE;
	struct rte_mbuf *last = NULL;

	for (unsigned vlan = 1; vlan <= 4; vlan++)
		add_port(vlan, ONLY_INSIDE);
	for (unsigned i = 0; i < flood; i++)
		send_in(LAN, frame_of(ARP), 1 + (int)i % 4);
	AWAIT(rte_ring_count(queue) + rig_drops(DROP_TWIN_RATE_LIMITED) - dropped == flood);

	unsigned queued = rte_ring_count(queue);

	send_in(LAN, frame_of(ARP), 9);
	AWAIT(rte_ring_count(queue) > queued);
	for (unsigned i = 0; i <= queued; i++) {
		rte_pktmbuf_free(last);
		rte_ring_sc_dequeue(queue, (void **)&last);
	}
	assert_int_equal(metadata_of(last)->interface, quiet->interface.id);
	assert_false(is_tagged(buffer_bytes(last)));
	rte_pktmbuf_free(last);
}

#define TEST(name) cmocka_unit_test_teardown(name, remove_tagged_ports)
#define ARM_TEST(name) cmocka_unit_test_setup_teardown(name, add_arm, remove_arm)

int main(int argc, char **argv)
{
	static const struct device_ops ops = { receive, transmit,  is_backed_up,
					       backlog, wakeup_fd, .close = NULL };
	const struct CMUnitTest tests[] = {
		TEST(only_a_ports_own_tag_is_taken),
		TEST(a_thousand_interleaved_vlans_are_told_apart),
		TEST(a_vlan_is_captured_and_counted_without_its_tag),
		TEST(changing_ports_costs_others_no_packet),
		TEST(what_was_for_an_inside_port_never_leaves_by_its_outside_successor),
		TEST(floods_on_other_vlans_leave_room_for_arp),
		ARM_TEST(one_arm_fragments_and_reassembles),
		ARM_TEST(one_arm_sends_icmp_errors_but_quotes_nothing_decrypted),
		ARM_TEST(one_arm_carries_both_ways), /* last, since it takes the SAs away */
	};

	if (argc != 3)
		errx(EXIT_FAILURE, "give a mode and a protocol");

	struct placement placement = strcmp(argv[1], "pipeline") ?
					     rig_instances(strcmp(argv[1], "rss") ? 1 : 2) :
					     rig_pipeline(2, true, 1);

	rig_set_up(&(struct rig_plan){ placement, &ops, NULL, 1, true,
				       .speaks_esp = !strcmp(argv[2], "esp") });
	for (unsigned device = 0; device < RIG_PORTS; device++) {
		arriving[device] = ring_create(ROOM, sizeof(void *), 0);
		leaving[device] = ring_create(ROOM, sizeof(void *), 0);
	}
	rig_start();

	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	threads_stop();
	while (reclaim())
		;
	return failed;
}
