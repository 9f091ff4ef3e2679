#include "devices/pci/bond.h"

#include <rte_alarm.h>
#include <rte_arp.h>
#include <rte_eth_bond.h>
#include <rte_eth_bond_8023ad.h>
#include <rte_version.h>
#include <stdlib.h>

#include "base/lock.h"
#include "base/memory.h"
#include "devices/pci/ethdev_receive.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 11, 0, 0)
#define rte_eth_bond_member_add rte_eth_bond_slave_add
#define rte_eth_bond_active_members_get rte_eth_bond_active_slaves_get
#define rte_eth_bond_8023ad_member_info rte_eth_bond_8023ad_slave_info
#endif

enum {
	TICK_MS = 50, /* the driver wants a burst sent every 100 ms */
	ANNOUNCEMENT_ROUNDS = 3,
	TICKS_BETWEEN_ROUNDS = 10,
	ANNOUNCEMENTS_PER_TICK = 256,
	NO_MEMBER = -1,
};

struct bond {
	struct ethdev *ethdev;
	enum bond_mode mode;
	char driver_name[RTE_ETH_NAME_MAX_LEN];
	struct rte_ether_addr mac;
	struct rte_mempool *pool;

	/* The timer's. */
	int announced_member;
	unsigned rounds_left, pause_ticks, next_vlan;

	_Atomic bool has_new_port;
	rte_spinlock_t status_lock;
	struct member_status members[MAX_BOND_MEMBERS];

	/* The timer sends on the first queue too, as a NIC may have no queue to spare. */
	_Alignas(RTE_CACHE_LINE_SIZE) rte_spinlock_t first_queue_lock;
};

uint16_t bond_transmit(struct bond *bond, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	if (queue)
		return rte_eth_tx_burst(bond->ethdev->port, queue, frames, count);
	lock_politely(&bond->first_queue_lock);
	count = rte_eth_tx_burst(bond->ethdev->port, queue, frames, count);
	rte_spinlock_unlock(&bond->first_queue_lock);
	return count;
}

static bool driver_sees_link(const struct bond *bond, uint16_t member)
{
	uint16_t linked[MAX_BOND_MEMBERS];
	int count = rte_eth_bond_active_members_get(bond->ethdev->port, linked, RTE_DIM(linked));

	for (int i = 0; i < count; i++)
		if (linked[i] == member)
			return true;
	return false;
}

static bool driver_receives_from(const struct bond *bond, uint16_t member)
{
	return bond->mode == BOND_LACP ? driver_sees_link(bond, member) :
					 rte_eth_bond_primary_get(bond->ethdev->port) == member;
}

/*
 * The driver leaves their frames where they are. A full queue would count as overload and as loss,
 * and its frames would arrive, hours old, when the member takes over.
 */
void bond_drain_unused_members(struct bond *bond, uint16_t queue)
{
	const struct ethdev *ethdev = bond->ethdev;
	struct rte_mbuf *frames[RECEIVE_STEP];

	for (const struct nic *nic = ethdev->nics; nic < ethdev->nics + ethdev->nic_count; nic++) {
		uint16_t count = 1;

		for (unsigned drained = 0; count && drained < ethdev->receive_ring &&
					   !driver_receives_from(bond, nic->port);
		     drained += count) {
			count = rte_eth_rx_burst(nic->port, queue, frames, RECEIVE_STEP);
			rte_pktmbuf_free_bulk(frames, count);
		}
	}
}

static void read_lacp(const struct bond *bond, uint16_t member, struct member_status *status)
{
	const uint8_t both_ways = STATE_COLLECTING | STATE_DISTRIBUTING;
	struct rte_eth_bond_8023ad_member_info info;

	status->state = MEMBER_NEGOTIATING;
	if (rte_eth_bond_8023ad_member_info(bond->ethdev->port, member, &info))
		return;
	if ((info.actor_state & both_ways) == both_ways)
		status->state = MEMBER_ACTIVE;
	status->has_partner = !(info.actor_state & STATE_DEFAULTED);
	status->partner_mac = info.partner.system;
	status->partner_key = rte_be_to_cpu_16(info.partner.key);
	status->partner_port = rte_be_to_cpu_16(info.partner.port_number);
	status->actor_state = info.actor_state;
	status->partner_state = info.partner_state;
}

/* As the driver has it, which may be a moment behind the link. */
static struct member_status read_member(const struct bond *bond, const struct nic *nic)
{
	if (!driver_sees_link(bond, nic->port))
		return (struct member_status){ .state = MEMBER_DOWN };

	struct member_status status = { .link = { true, nic_link(nic).speed_mbps } };

	if (bond->mode == BOND_LACP)
		read_lacp(bond, nic->port, &status);
	else
		status.state =
			driver_receives_from(bond, nic->port) ? MEMBER_ACTIVE : MEMBER_BACKUP;
	return status;
}

/* A RARP broadcast, as a hypervisor sends for a guest that has moved. It needs no IP address. */
static bool send_announcement(struct bond *bond, uint16_t vlan)
{
	struct rte_mbuf *frame = rte_net_make_rarp_packet(bond->pool, &bond->mac);

	if (!frame)
		return false;
	frame->vlan_tci = vlan;
	if ((!vlan || rte_vlan_insert(&frame) == 0) && bond_transmit(bond, 0, &frame, 1))
		return true;
	rte_pktmbuf_free(frame);
	return false;
}

/* A switch learns a MAC for each VLAN apart, and until then sends to the member that failed. */
static void announce(struct bond *bond, int active_member)
{
	bool has_moved = active_member != bond->announced_member;

	if (has_moved)
		bond->next_vlan = bond->pause_ticks = 0;
	if (atomic_exchange(&bond->has_new_port, false) || has_moved)
		bond->rounds_left = ANNOUNCEMENT_ROUNDS;
	bond->announced_member = active_member;
	if (bond->pause_ticks) {
		bond->pause_ticks--;
		return;
	}
	if (active_member == NO_MEMBER || !bond->rounds_left)
		return;
	for (unsigned sent = 0; bond->next_vlan < VLAN_IDS; bond->next_vlan++)
		if (peek(&bond->ethdev->tap_of_vlan[bond->next_vlan]) &&
		    (sent++ == ANNOUNCEMENTS_PER_TICK || !send_announcement(bond, bond->next_vlan)))
			return;
	bond->next_vlan = 0;
	bond->rounds_left--;
	bond->pause_ticks = TICKS_BETWEEN_ROUNDS;
}

void bond_announce(struct bond *bond)
{
	bond->has_new_port = true;
}

static void tick(void *argument)
{
	struct bond *bond = argument;
	int active_member = NO_MEMBER;
	struct rte_mbuf *none = NULL;

	for (unsigned i = 0; i < bond->ethdev->nic_count; i++) {
		struct member_status status = read_member(bond, &bond->ethdev->nics[i]);

		if (status.state == MEMBER_ACTIVE)
			active_member = (int)i;
		lock_politely(&bond->status_lock);
		bond->members[i] = status;
		rte_spinlock_unlock(&bond->status_lock);
	}
	/* LACPDUs leave only with a burst, and an idle gateway sends none. */
	if (bond->mode == BOND_LACP)
		bond_transmit(bond, 0, &none, 0);
	else
		announce(bond, active_member);
	bond_start(bond);
}

void bond_start(struct bond *bond)
{
	rte_eal_alarm_set(TICK_MS * 1000UL, tick, bond);
}

struct member_status bond_member_status(struct bond *bond, unsigned member)
{
	lock_politely(&bond->status_lock);

	struct member_status status = bond->members[member];

	rte_spinlock_unlock(&bond->status_lock);
	return status;
}

bool bond_is_up(struct bond *bond)
{
	for (unsigned i = 0; i < bond->ethdev->nic_count; i++)
		if (bond_member_status(bond, i).state == MEMBER_ACTIVE)
			return true;
	return false;
}

/*
 * The driver polls a member's link only if its NIC has no interrupt for it, and otherwise never
 * reads the link again until one comes. Some NICs offer that interrupt and never raise it.
 */
static void hide_link_interrupt(uint16_t member)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(member, &info) == 0)
		*(uint32_t *)info.dev_flags &= ~(uint32_t)RTE_ETH_DEV_INTR_LSC;
}

/* Every member has the bond's MAC from the start, so that the driver finds no other to restore. */
static bool add_members(struct bond *bond, const char *name, struct error *error)
{
	struct ethdev *ethdev = bond->ethdev;
	bool hear_all_groups = true;

	for (unsigned i = 0; i < ethdev->nic_count; i++) {
		if (!nic_set_mac(&ethdev->nics[i], bond->mac, error))
			return false;
		hear_all_groups &= rte_eth_allmulticast_enable(ethdev->nics[i].port) == 0;
		hide_link_interrupt(ethdev->nics[i].port);
	}
	/* Without this, LACP's own filter drops even broadcasts. */
	if (hear_all_groups || bond->mode == BOND_LACP)
		rte_eth_allmulticast_enable(ethdev->port);
	for (unsigned i = 0; i < ethdev->nic_count; i++)
		if (rte_eth_bond_member_add(ethdev->port, ethdev->nics[i].port))
			return fail(error, "DPDK cannot add %s to %s; its log says why.",
				    ethdev->nics[i].name, name);
	return true;
}

/*
 * For a member of no known NUMA node, the driver takes LACP's memory from the node of the interrupt
 * thread, and aborts if that has no hugepages. This has DPDK count the thread to the main core's
 * node, which has some, and leaves it where it runs.
 */
static void adopt_main_node(void *unused)
{
	rte_cpuset_t own, main_core = rte_lcore_cpuset(rte_get_main_lcore());

	if (sched_getaffinity(0, sizeof own, &own) == 0 && rte_thread_set_affinity(&main_core) == 0)
		sched_setaffinity(0, sizeof own, &own);
}

bool bond_create(struct ethdev *ethdev, const struct device_config *config, struct error *error)
{
	static unsigned made;
	struct bond *bond = allocate_aligned(sizeof *bond);
	bool is_lacp = config->bond.mode == BOND_LACP;

	*bond = (struct bond){ .ethdev = ethdev,
			       .mode = config->bond.mode,
			       .mac = config->mac,
			       .pool = config->pool,
			       .announced_member = NO_MEMBER };
	rte_eal_alarm_set(1, adopt_main_node, NULL); /* before any alarm of the driver's */
	snprintf(bond->driver_name, sizeof bond->driver_name, "net_bonding%u", made++);

	int port = rte_eth_bond_create(bond->driver_name,
				       is_lacp ? BONDING_MODE_8023AD : BONDING_MODE_ACTIVE_BACKUP,
				       rte_socket_id());

	if (port < 0) {
		free(bond);
		return fail(error, "DPDK cannot create %s; its log says why.", config->name);
	}
	ethdev->bond = bond;
	ethdev->port = port;
	if (rte_eth_bond_mac_address_set(port, &bond->mac) ||
	    rte_eth_bond_xmit_policy_set(port, BALANCE_XMIT_POLICY_LAYER34) ||
	    rte_eth_bond_link_monitoring_set(port, TICK_MS))
		return fail(error, "DPDK cannot set up %s; its log says why.", config->name);
	return add_members(bond, config->name, error);
}

void bond_destroy(struct bond *bond)
{
	rte_eal_alarm_cancel(tick, bond); /* waits for one that runs, and cancels what that sets */
	rte_eth_dev_stop(bond->ethdev->port);
	rte_eth_dev_close(bond->ethdev->port);
	rte_eth_bond_free(bond->driver_name);
	free(bond);
}
