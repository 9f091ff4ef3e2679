/* DPDK's bonding driver, on members that are rings. The test is the switch at their other ends. */
#include <err.h>
#include <rte_eth_bond_8023ad.h>
#include <rte_eth_ring.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <stdlib.h>

#include "devices/pci/bond.h"
#include "devices/tests/rig.h"

enum { MEMBERS = 2, RING = 1024, SWITCH_KEY = 77, FLOWS = 32, FULL_FRAME = 1518 };

static const struct rte_ether_addr switch_mac = { { 2, 0, 0, 0, 0, 0x55 } };

static struct member {
	char name[32];
	uint16_t port;
	struct rte_ring *to_gateway, *to_switch;
	struct rte_ether_addr first_mac; /* that it was given */
} members[MEMBERS];

static struct device *device;
static struct error error;

/* The ring driver has no such call. This takes the place of DPDK's, for the bonding driver too. */
int rte_eth_dev_default_mac_addr_set(uint16_t port, struct rte_ether_addr *mac)
{
	for (struct member *member = members; member < members + MEMBERS; member++)
		if (member->port == port && rte_is_zero_ether_addr(&member->first_mac))
			member->first_mac = *mac;
	return 0;
}

static struct device_config lay_cables(enum bond_mode mode)
{
	static unsigned made;
	struct device_config config = { .name = "bond:uplink",
					.mac = port_mac,
					.mtu = RTE_ETHER_MTU,
					.queues = 2,
					.may_sleep = true,
					.inline_ipsec = true,
					.pool = pool,
					.bond = { .mode = mode, .member_count = MEMBERS } };

	for (unsigned i = 0; i < MEMBERS; i++) {
		struct member *member = &members[i];
		char name[16];

		*member = (struct member){ 0 };
		snprintf(name, sizeof name, "in%u", ++made);
		member->to_gateway = rte_ring_create(name, RING, SOCKET_ID_ANY, 0);
		snprintf(name, sizeof name, "out%u", made);
		member->to_switch = rte_ring_create(name, RING, SOCKET_ID_ANY, 0);
		member->port = rte_eth_from_rings(name, &member->to_gateway, 1, &member->to_switch,
						  1, rte_socket_id());
		snprintf(member->name, sizeof member->name, "pci:net_ring_%s", name);
		config.bond.members[i] = member->name;
	}
	return config;
}

static void open_bond(enum bond_mode mode)
{
	struct device_config config = lay_cables(mode);

	device = device_open(&config, &error);
	if (!device)
		errx(EXIT_FAILURE, "%s", error.text);
	assert_null(device->ipsec);
	assert_int_equal(device->ops->wakeup_fd(device, 0), -1); /* so it is polled while idle */
	for (unsigned i = 0; i < MEMBERS; i++)
		assert_memory_equal(&members[i].first_mac, &port_mac, sizeof port_mac);
}

static struct rte_mbuf *take(struct rte_ring *ring)
{
	void *frame;

	return rte_ring_dequeue(ring, &frame) ? NULL : frame;
}

static void empty(struct rte_ring *ring)
{
	for (struct rte_mbuf *frame; (frame = take(ring));)
		rte_pktmbuf_free(frame);
}

static int leaves_no_buffer(void **state)
{
	if (device)
		device->ops->close(device);
	device = NULL;
	for (unsigned i = 0; i < MEMBERS; i++) {
		empty(members[i].to_gateway);
		empty(members[i].to_switch);
	}
	return (int)rte_mempool_in_use_count(pool);
}

static struct member_status status_of(unsigned member)
{
	return bond_member_status(ethdev_of(device)->bond, member);
}

static bool states_are(enum member_state first, enum member_state second)
{
	return status_of(0).state == first && status_of(1).state == second;
}

static bool has_type(const struct rte_mbuf *frame, uint16_t type)
{
	return rte_pktmbuf_mtod(frame, struct rte_ether_hdr *)->ether_type == htons(type);
}

static void answer_lacpdu(unsigned member, struct rte_mbuf *request)
{
	const struct lacpdu_header *heard = rte_pktmbuf_mtod(request, void *);
	struct rte_mbuf *frame = numbered(sizeof *heard, 0);
	struct lacpdu_header *answer = rte_pktmbuf_mtod(frame, void *);

	assert_memory_equal(&heard->lacpdu.actor.port_params.system, &port_mac, sizeof port_mac);
	*answer = *heard;
	answer->eth_hdr.src_addr = answer->lacpdu.actor.port_params.system = switch_mac;
	answer->lacpdu.actor.port_params.key = htons(SWITCH_KEY);
	answer->lacpdu.actor.port_params.port_number = htons(10 + member);
	answer->lacpdu.actor.state = STATE_LACP_ACTIVE | STATE_LACP_SHORT_TIMEOUT |
				     STATE_AGGREGATION | STATE_SYNCHRONIZATION | STATE_COLLECTING |
				     STATE_DISTRIBUTING;
	answer->lacpdu.partner.port_params = heard->lacpdu.actor.port_params;
	answer->lacpdu.partner.state = heard->lacpdu.actor.state;
	assert_int_equal(rte_ring_enqueue(members[member].to_gateway, frame), 0);
}

/* The switch runs LACP on its first so many ports. The gateway only polls, as an idle one does. */
static bool negotiate(unsigned ports)
{
	for (unsigned i = 0; i < ports; i++) {
		for (struct rte_mbuf *frame; (frame = take(members[i].to_switch));) {
			assert_true(has_type(frame, RTE_ETHER_TYPE_SLOW));
			answer_lacpdu(i, frame);
			rte_pktmbuf_free(frame);
		}
	}
	assert_silent(device, 0);
	return true;
}

struct __attribute__((packed, aligned(2))) tagged_datagram {
	struct rte_ether_hdr ethernet;
	struct rte_vlan_hdr tag;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint16_t number;
};

/* Flows that differ only in a port. Returns how many went by the first member; none may split. */
static unsigned send_flows(void)
{
	enum { EACH = 3 };
	unsigned next[MEMBERS][FLOWS] = { 0 }, on_first = 0;

	for (unsigned i = 0; i < FLOWS * EACH; i++) {
		struct rte_mbuf *frame = numbered(FULL_FRAME, 0);

		*rte_pktmbuf_mtod(frame, struct tagged_datagram *) = (struct tagged_datagram){
			{ switch_mac, port_mac, htons(RTE_ETHER_TYPE_VLAN) },
			{ htons(20), htons(RTE_ETHER_TYPE_IPV4) },
			{ .version_ihl = RTE_IPV4_VHL_DEF, .next_proto_id = IPPROTO_UDP },
			{ .src_port = htons(i % FLOWS) },
			i / FLOWS
		};
		assert_int_equal(device->ops->transmit(device, 0, &frame, 1), 1);
	}
	for (unsigned i = 0; i < MEMBERS; i++) {
		for (struct rte_mbuf *frame; (frame = take(members[i].to_switch));) {
			const struct tagged_datagram *got = rte_pktmbuf_mtod(frame, void *);

			if (has_type(frame, RTE_ETHER_TYPE_SLOW))
				answer_lacpdu(i, frame);
			else if (got->tag.eth_proto == htons(RTE_ETHER_TYPE_IPV4))
				assert_int_equal(got->number, next[i][ntohs(got->udp.src_port)]++);
			rte_pktmbuf_free(frame);
		}
	}
	for (unsigned flow = 0; flow < FLOWS; flow++) {
		assert_int_equal(next[0][flow] + next[1][flow], EACH);
		on_first += next[0][flow] == EACH;
	}
	return on_first;
}

static void arrive(unsigned member, uint32_t number)
{
	assert_int_equal(rte_ring_enqueue(members[member].to_gateway, numbered(FULL_FRAME, number)),
			 0);
}

static void lacp_comes_up_while_idle_shares_flows_and_survives_a_pulled_cable(void **state)
{
	open_bond(BOND_LACP);
	WAIT_UNTIL(states_are(MEMBER_NEGOTIATING, MEMBER_NEGOTIATING));
	assert_false(device->ops->link_is_up(device));
	assert_false(status_of(0).has_partner);

	WAIT_UNTIL(negotiate(MEMBERS) && states_are(MEMBER_ACTIVE, MEMBER_ACTIVE));
	assert_true(device->ops->link_is_up(device));

	struct member_status second = status_of(1);

	assert_memory_equal(&second.partner_mac, &switch_mac, sizeof switch_mac);
	assert_true(second.has_partner && second.partner_key == SWITCH_KEY &&
		    second.partner_port == 11);
	assert_in_range(send_flows(), 1, FLOWS - 1);

	for (unsigned i = 0; i < MEMBERS; i++) {
		struct rte_mbuf *frame = numbered(FULL_FRAME, 0);

		arrive(i, i);
		await_numbered(device, 0, FULL_FRAME, i);
		memset(rte_pktmbuf_mtod(frame, void *), 0xff, RTE_ETHER_ADDR_LEN);
		assert_int_equal(rte_ring_enqueue(members[i].to_gateway, frame), 0);
		rte_pktmbuf_free(await_frame(device, 0));
	}

	rte_eth_dev_set_link_down(members[1].port);
	WAIT_UNTIL(negotiate(1) && states_are(MEMBER_ACTIVE, MEMBER_DOWN));
	assert_int_equal(send_flows(), FLOWS);
	arrive(1, 0); /* was in its queue */
	WAIT_UNTIL(negotiate(1) && rte_ring_empty(members[1].to_gateway));
}

/* Takes what the member has sent, and marks the VLANs on which it has announced the MAC. */
static bool has_announced(unsigned member, bool seen[VLAN_IDS], unsigned vlans)
{
	unsigned count = 0;

	for (struct rte_mbuf *frame; (frame = take(members[member].to_switch));) {
		const struct tagged_datagram *got = rte_pktmbuf_mtod(frame, void *);
		bool is_tagged = has_type(frame, RTE_ETHER_TYPE_VLAN);

		assert_memory_equal(&got->ethernet.src_addr, &port_mac, sizeof port_mac);
		assert_true(rte_is_broadcast_ether_addr(&got->ethernet.dst_addr));
		assert_int_equal(is_tagged ? got->tag.eth_proto : got->ethernet.ether_type,
				 htons(RTE_ETHER_TYPE_RARP));
		seen[is_tagged ? ntohs(got->tag.vlan_tci) : 0] = true;
		rte_pktmbuf_free(frame);
	}
	for (unsigned vlan = 0; vlan < VLAN_IDS; vlan++)
		count += seen[vlan];
	return count == vlans;
}

static void a_backup_takes_over_and_tells_the_switch_on_every_vlan(void **state)
{
	enum { PORTS = 300, STEP = 13 };
	bool seen[MEMBERS][VLAN_IDS] = { 0 };

	open_bond(BOND_ACTIVE_BACKUP);
	WAIT_UNTIL(states_are(MEMBER_ACTIVE, MEMBER_BACKUP));
	assert_int_equal(send_flows(), FLOWS);
	for (unsigned i = 0; i < PORTS; i++)
		assert_true(device_add_port(device, i * STEP, 1, &error));
	WAIT_UNTIL(has_announced(0, seen[0], PORTS));
	assert_true(rte_ring_empty(members[1].to_switch));

	arrive(1, 1); /* a switch floods to the backup too */
	WAIT_UNTIL(negotiate(0) && rte_ring_empty(members[1].to_gateway));

	device_remove_port(device, STEP);
	rte_eth_dev_set_link_down(members[0].port);
	WAIT_UNTIL(has_announced(1, seen[1], PORTS - 1));
	assert_true(seen[1][0] && !seen[1][STEP]);
	assert_true(states_are(MEMBER_DOWN, MEMBER_ACTIVE));
	arrive(1, 2);
	await_numbered(device, 0, FULL_FRAME, 2);

	rte_eth_dev_set_link_up(members[0].port);
	WAIT_UNTIL(states_are(MEMBER_BACKUP, MEMBER_ACTIVE));
	for (unsigned i = 0; i < MEMBERS; i++)
		rte_eth_dev_set_link_down(members[i].port);
	WAIT_UNTIL(!device->ops->link_is_up(device));
}

static void assert_bond_refused(const struct device_config *config, const char *words)
{
	assert_null(device_open(config, &error));
	assert_non_null(strstr(error.text, words));
}

static void explains_what_it_cannot_bond(void **state)
{
	struct device_config config = lay_cables(BOND_LACP);

	assert_int_equal(device_buffers_per_queue(&config), 256 + MEMBERS * (2048 + 1024));
	config.bond.members[1] = config.bond.members[0];
	assert_bond_refused(&config, "twice");
	config.bond.members[1] = "pci:0000:3b:00.0";
	assert_bond_refused(&config, "DPDK has not taken pci:0000:3b:00.0");
	config.bond.member_count = 0;
	assert_bond_refused(&config, "bond:uplink has no members");
}

#define TEST(name) cmocka_unit_test_teardown(name, leaves_no_buffer)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lacp_comes_up_while_idle_shares_flows_and_survives_a_pulled_cable),
		TEST(a_backup_takes_over_and_tells_the_switch_on_every_vlan),
		TEST(explains_what_it_cannot_bond),
	};

	start_rig();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
