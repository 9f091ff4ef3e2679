#include "devices/pci/upkeep.h"

#include <err.h>
#include <stdlib.h>

#include "devices/pci/bond.h"

/* Each TAP interface lengthens Linux's table of groups, so with many it is read less often. */
enum { INTERVAL_MS = 200, MS_PER_PORT = 2 };

static void unfilter(const struct ethdev *ethdev, uint16_t vlan, unsigned nic_count)
{
	for (unsigned i = 0; vlan && ethdev->filters_vlans && i < nic_count; i++)
		rte_eth_dev_vlan_filter(ethdev->nics[i].port, vlan, false);
}

static bool let_through(const struct ethdev *ethdev, uint16_t vlan, struct error *error)
{
	for (unsigned i = 0; vlan && ethdev->filters_vlans && i < ethdev->nic_count; i++) {
		int status = rte_eth_dev_vlan_filter(ethdev->nics[i].port, vlan, true);

		if (!status)
			continue;
		unfilter(ethdev, vlan, i);
		return fail(error,
			    "%s refuses VLAN %u (%s). If it is an SR-IOV function, have its host"
			    " trust it, and give it no VLAN there.",
			    ethdev->nics[i].name, vlan, rte_strerror(-status));
	}
	return true;
}

bool ethdev_add_port(struct device *device, uint16_t vlan, unsigned linux_index,
		     struct error *error)
{
	struct ethdev *ethdev = ethdev_of(device);

	if (!peek(&ethdev->tap_of_vlan[vlan]) && !let_through(ethdev, vlan, error))
		return false;
	poke(&ethdev->tap_of_vlan[vlan], linux_index);
	if (ethdev->bond)
		bond_announce(ethdev->bond);
	return true;
}

void ethdev_remove_port(struct device *device, uint16_t vlan)
{
	struct ethdev *ethdev = ethdev_of(device);

	if (atomic_exchange(&ethdev->tap_of_vlan[vlan], 0))
		unfilter(ethdev, vlan, ethdev->nic_count);
}

/*
 * Not rte_eth_dev_reset(): that probes the NIC again, for which a driver such as iavf starts a
 * thread, and a failure leaves the port half freed. The next process sets up everything before it
 * gives up its privileges, and the agent keeps trying for as long as the NIC is not ready.
 */
static void leave_if_reset(struct nic *nic)
{
	if (nic_needs_reset(nic))
		errx(EXIT_FAILURE, "the NIC %s needs a reset, which takes a new dataplane",
		     nic->name);
}

static void set_multicast(struct nic *nic, const struct multicast_list *list, instant_t now)
{
	unsigned refused = nic_set_multicast(nic, list, now);

	if (refused)
		warnx("the NIC %s refuses %u of %u multicast groups; if it is an SR-IOV function,"
		      " have its host trust it",
		      nic->name, refused, list->count);
}

void ethdev_tend(struct device *device, instant_t now)
{
	struct ethdev *ethdev = ethdev_of(device);
	unsigned taps[VLAN_IDS], tap_count = 0;
	struct multicast_list list;

	if (now < ethdev->next_upkeep)
		return;
	for (unsigned vlan = 0; vlan < VLAN_IDS; vlan++) {
		taps[tap_count] = peek(&ethdev->tap_of_vlan[vlan]);
		tap_count += taps[tap_count] != 0;
	}
	ethdev->next_upkeep = now + INTERVAL_MS + (instant_t)tap_count * MS_PER_PORT;

	/* By polling, since Linux sends no notice when an interface joins a group. */
	bool has_list = multicast_table_read(ethdev->multicast_table, taps, tap_count, &list);

	for (unsigned i = 0; i < ethdev->nic_count; i++) {
		leave_if_reset(&ethdev->nics[i]);
		if (has_list)
			set_multicast(&ethdev->nics[i], &list, now);
	}
}
