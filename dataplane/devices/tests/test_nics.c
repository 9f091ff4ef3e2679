/*
 * DPDK's null device, made to behave as the sources of other drivers say, beside a real TAP
 * interface in a network namespace of its own.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_timer.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/pci/ethdev.h"
#include "devices/tests/eal.h"
#include "devices/tests/rig.h"

#include "base/tests/test.h"

enum { NOBODY = 65534, UNTRUSTED_GROUPS = 16 };

#define ALL_NODES "33:33:00:00:00:01"
#define MDNS "33:33:00:00:00:fb"

static struct device *device;
static unsigned lan; /* the TAP interface's index */
static instant_t simulated_time;
static struct error error;
static int members = -1; /* the socket by which a program joins groups */

static struct {
	const char *driver;
	int all_multicast_status, mac_status;
	unsigned most_groups, list_calls;
	struct multicast_list list;
	uint16_t mtu;
	uint64_t receive_offloads;
	bool vlans[VLAN_IDS];
	int vlan_status;
} nic;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(rte_eth_dev_info_get);
WRAP(rte_eth_dev_start);
WRAP(rte_eth_dev_set_mtu);
WRAP(rte_eth_dev_default_mac_addr_set);
WRAP(rte_eth_dev_set_mc_addr_list);
WRAP(rte_eth_allmulticast_enable);
WRAP(rte_eth_dev_configure);
WRAP(rte_eth_dev_vlan_filter);

int __wrap_rte_eth_dev_configure(uint16_t id, uint16_t receive_queues, uint16_t transmit_queues,
				 const struct rte_eth_conf *wanted)
{
	struct rte_eth_conf conf = *wanted;

	nic.receive_offloads = conf.rxmode.offloads;
	conf.rxmode.offloads = 0;
	return __real_rte_eth_dev_configure(id, receive_queues, transmit_queues, &conf);
}

int __wrap_rte_eth_dev_vlan_filter(uint16_t id, uint16_t vlan, int is_on)
{
	if (!nic.vlan_status)
		nic.vlans[vlan] = is_on;
	return nic.vlan_status;
}

int __wrap_rte_eth_dev_info_get(uint16_t id, struct rte_eth_dev_info *info)
{
	int status = __real_rte_eth_dev_info_get(id, info);

	info->driver_name = nic.driver;
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN;
	return status;
}

int __wrap_rte_eth_dev_start(uint16_t id)
{
	nic.list.count = 0;
	return __real_rte_eth_dev_start(id);
}

int __wrap_rte_eth_dev_set_mtu(uint16_t id, uint16_t mtu)
{
	nic.mtu = mtu;
	return 0;
}

int __wrap_rte_eth_dev_default_mac_addr_set(uint16_t id, struct rte_ether_addr *mac)
{
	return nic.mac_status;
}

int __wrap_rte_eth_dev_set_mc_addr_list(uint16_t id, struct rte_ether_addr *groups, uint32_t count)
{
	nic.list_calls++;
	if (count > nic.most_groups)
		return -EIO;
	nic.list.count = count;
	memcpy(nic.list.groups, groups, count * sizeof *groups);
	return 0;
}

int __wrap_rte_eth_allmulticast_enable(uint16_t id)
{
	return nic.all_multicast_status;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)

/* What a driver calls. DPDK exports these, but Debian ships no header for them. */
struct rte_eth_dev *rte_eth_dev_allocated(const char *name);
int rte_eth_dev_callback_process(struct rte_eth_dev *device, enum rte_eth_event_type event,
				 void *result);

static void raise_event(enum rte_eth_event_type event)
{
	rte_eth_dev_callback_process(rte_eth_dev_allocated("net_null0"), event, NULL);
}

static struct ethdev *try_open(const char *driver, uint16_t queues)
{
	struct device_config config = { .name = "pci:0000:3b:02.0",
					.mac = { { 2 } },
					.mtu = 1400,
					.queues = queues,
					.pool = pool };

	nic.driver = driver;

	struct ethdev *ethdev = eal_virtual_device("net_null0", "", &config, &error);

	device = ethdev ? &ethdev->device : NULL;
	return ethdev;
}

static struct ethdev *open_nic(const char *driver, uint16_t queues)
{
	struct ethdev *ethdev = try_open(driver, queues);

	assert_non_null(ethdev);
	assert_true(device_add_port(device, 0, lan, &error));
	return ethdev;
}

static void let_pass(unsigned seconds)
{
	for (unsigned i = 0; i < seconds; i++)
		device_tend(device, simulated_time += SECONDS(1));
}

static unsigned make_tap(const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
	assert_int_equal(ioctl(fd, TUNSETIFF, &request), 0);
	return if_nametoindex(name);
}

static void join(unsigned linux_index, unsigned group)
{
	struct ipv6_mreq request = { .ipv6mr_interface = linux_index };

	inet_pton(AF_INET6, "ff02::", &request.ipv6mr_multiaddr);
	request.ipv6mr_multiaddr.s6_addr32[3] = htonl(group);
	assert_int_equal(
		setsockopt(members, IPPROTO_IPV6, IPV6_JOIN_GROUP, &request, sizeof request), 0);
}

static bool hears(const char *group)
{
	struct rte_ether_addr address;

	assert_int_equal(rte_ether_unformat_addr(group, &address), 0);
	for (unsigned i = 0; i < nic.list.count; i++)
		if (rte_is_same_ether_addr(&nic.list.groups[i], &address))
			return true;
	return false;
}

/* Its exit status: `act` runs in a child that is nobody, as the dataplane is by then. */
static int without_privilege(void (*act)(void))
{
	int status;
	pid_t child = fork();

	if (!child) {
		if (setresuid(NOBODY, NOBODY, NOBODY))
			abort();
		act();
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void the_list_follows_the_tap_interface(void **state)
{
	unsigned other = make_tap("other");

	open_nic("net_iavf", 1);
	let_pass(1);
	assert_true(hears(ALL_NODES));
	assert_true(hears("01:00:5e:00:00:01"));
	assert_false(hears("33:33:ff:12:34:56"));

	run("ip address add fd00::12:3456/64 dev lan nodad");
	join(lan, 0xfb);
	for (unsigned group = 0x100; group < 0x200; group++) /* the table takes several reads */
		join(other, group);
	let_pass(1);
	assert_true(hears("33:33:ff:12:34:56"));
	assert_true(hears(MDNS));
	assert_false(hears("33:33:00:00:01:00"));

	nic.most_groups = MAX_MULTICAST_GROUPS;
	assert_true(device_add_port(device, 7, other, &error));
	let_pass(1);
	assert_true(hears("33:33:ff:12:34:56"));
	assert_int_equal(nic.list.count, MAX_MULTICAST_GROUPS);
	device_remove_port(device, 7);
	let_pass(1);
	assert_in_range(nic.list.count, 1, UNTRUSTED_GROUPS);

	run("ip address delete fd00::12:3456/64 dev lan");
	let_pass(1);
	assert_false(hears("33:33:ff:12:34:56"));

	nic.list_calls = 0;
	let_pass(100);
	assert_int_equal(nic.list_calls, 0);
}

static void only_a_nic_that_always_filters_is_told_its_vlans(void **state)
{
	open_nic("net_i40e", 1);
	assert_true(device_add_port(device, 20, lan, &error));
	assert_int_equal(nic.receive_offloads, 0);
	assert_false(nic.vlans[20]);
	device->ops->close(device);

	open_nic("net_iavf", 1);
	assert_int_equal(nic.receive_offloads, RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	assert_true(device_add_port(device, 20, lan, &error));
	assert_true(device_add_port(device, 4094, lan, &error));
	device_remove_port(device, 20);
	assert_true(nic.vlans[4094] && !nic.vlans[20] && !nic.vlans[0]);

	nic.vlan_status = -EIO;
	assert_false(device_add_port(device, 30, lan, &error));
	assert_non_null(strstr(error.text, "pci:0000:3b:02.0 refuses VLAN 30"));
	nic.vlan_status = 0;
	assert_true(device_add_port(device, 30, lan, &error));
	assert_true(nic.vlans[30]);
}

static void expect_mdns(void)
{
	let_pass(1);
	if (!hears(MDNS))
		abort();
}

static void following_it_takes_no_privilege(void **state)
{
	open_nic("net_iavf", 1);
	join(lan, 0xfb);
	assert_int_equal(without_privilege(expect_mdns), EXIT_SUCCESS);
}

static void a_short_list_keeps_what_neighbour_discovery_needs(void **state)
{
	struct ethdev *ethdev = open_nic("net_iavf", 1);

	nic.most_groups = UNTRUSTED_GROUPS - 2;
	for (unsigned group = 1; group <= 2 * MAX_MULTICAST_GROUPS; group++)
		join(lan, group << 8);
	run("ip address add fd00::ab:cdef/64 dev lan nodad");
	let_pass(1);
	assert_int_equal(nic.list.count, nic.most_groups);
	assert_int_equal(ethdev->nics[0].multicast.taken, nic.most_groups);
	assert_true(hears(ALL_NODES));
	assert_true(hears("33:33:ff:ab:cd:ef"));
}

static void a_refused_list_is_tried_again_ever_more_rarely(void **state)
{
	struct ethdev *ethdev = open_nic("net_iavf", 1);

	nic.most_groups = 0;
	let_pass(100);
	assert_int_equal(nic.list_calls, 7 * ethdev->nics[0].multicast.wanted.count);
	nic.most_groups = UNTRUSTED_GROUPS;
	let_pass(100);
	assert_true(hears(ALL_NODES));
}

static void a_function_that_refuses_all_multicast_still_starts(void **state)
{
	nic.all_multicast_status = -EAGAIN;
	open_nic("net_ixgbe_vf", 1);
	let_pass(1);
	assert_true(hears(ALL_NODES));
}

static void bnxt_keeps_all_multicast(void **state)
{
	open_nic("net_bnxt", 1);
	let_pass(1);
	assert_int_equal(nic.list_calls, 0);
}

static void run_on(void)
{
	let_pass(1);
}

static void a_reset_ends_the_dataplane_and_the_next_sets_all_up(void **state)
{
	const enum rte_eth_event_type fatal[] = { RTE_ETH_EVENT_INTR_RESET,
						  RTE_ETH_EVENT_RECOVERY_FAILED };

	for (size_t i = 0; i < RTE_DIM(fatal); i++) {
		open_nic("net_iavf", 1);
		raise_event(RTE_ETH_EVENT_INTR_LSC);
		raise_event(RTE_ETH_EVENT_ERR_RECOVERING);
		assert_int_equal(without_privilege(run_on), EXIT_SUCCESS);
		raise_event(fatal[i]);
		assert_int_equal(without_privilege(run_on), EXIT_FAILURE);
		device->ops->close(device);
	}
	open_nic("net_iavf", 1);
	let_pass(1);
	assert_true(hears(ALL_NODES));
}

static void bark(struct rte_timer *timer, void *unused)
{
	raise_event(RTE_ETH_EVENT_INTR_RESET);
}

static void ena_is_told_its_mtu_and_its_watchdog_runs(void **state)
{
	struct ethdev *ethdev = open_nic("net_ena", 1);
	struct rte_timer watchdog;

	assert_int_equal(nic.mtu, 1400);
	assert_int_equal(rte_timer_subsystem_init(), 0);
	assert_false(nic_needs_reset(ethdev->nics));
	rte_timer_init(&watchdog);
	assert_int_equal(rte_timer_reset(&watchdog, 0, SINGLE, rte_lcore_id(), bark, NULL), 0);
	rte_delay_us_block(10);
	assert_true(nic_needs_reset(ethdev->nics));
	rte_timer_subsystem_finalize();
}

static void a_nic_that_keeps_another_mac_is_refused(void **state)
{
	nic.mac_status = -ENOTSUP;
	assert_null(try_open("net_ena", 1));
	assert_non_null(strstr(error.text, "refuses the port's"));
}

static void vmxnet3_gets_queues_and_rings_that_it_can_have(void **state)
{
	struct ethdev *ethdev = open_nic("net_vmxnet3", 7);

	assert_int_equal(ethdev->device.queues, 4);
	assert_int_equal(2 * ethdev->receive_ring, ETHDEV_RECEIVE_RING);
}

static int set_up(void **state)
{
	memset(&nic, 0, sizeof nic);
	nic.most_groups = UNTRUSTED_GROUPS;
	members = socket(AF_INET6, SOCK_DGRAM, 0);
	return members < 0;
}

static int tear_down(void **state)
{
	if (device)
		device->ops->close(device);
	return close(members);
}

static int make_lan(void **state)
{
	lan = make_tap("lan");
	run("ip link set lan addrgenmode none"); /* whose group would come a moment later */
	run("ip link set lan up");
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_list_follows_the_tap_interface),
		TEST(only_a_nic_that_always_filters_is_told_its_vlans),
		TEST(following_it_takes_no_privilege),
		TEST(a_short_list_keeps_what_neighbour_discovery_needs),
		TEST(a_refused_list_is_tried_again_ever_more_rarely),
		TEST(a_function_that_refuses_all_multicast_still_starts),
		TEST(bnxt_keeps_all_multicast),
		TEST(a_reset_ends_the_dataplane_and_the_next_sets_all_up),
		TEST(ena_is_told_its_mtu_and_its_watchdog_runs),
		TEST(a_nic_that_keeps_another_mac_is_refused),
		TEST(vmxnet3_gets_queues_and_rings_that_it_can_have),
	};

	enter_own_network();
	start_rig();
	return cmocka_run_group_tests(tests, make_lan, NULL);
}
