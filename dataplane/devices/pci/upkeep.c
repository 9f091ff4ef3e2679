#include "devices/pci/upkeep.h"

#include <err.h>
#include <stdlib.h>

#include "devices/pci/ethdev_multicast.h"
#include "devices/pci/ethdev_reset.h"

enum { INTERVAL_MS = 200 };

static int multicast_table = -1;
static instant_t next_turn;

void upkeep_init(void)
{
	multicast_table = multicast_table_open();
	if (multicast_table < 0)
		warn("cannot read Linux's multicast groups, which an SR-IOV function needs");
}

/* By polling, since Linux sends no notice when an interface joins a group. */
static void follow_multicast(const struct port *port, instant_t now)
{
	struct multicast_list list;

	if (!multicast_table_read(multicast_table, port->interface.linux_index, &list))
		return;

	unsigned refused = ethdev_set_multicast(ethdev_of(port->trunk->device), &list, now);

	if (refused)
		warnx("the NIC of %s refuses %u of %u multicast groups; if it is an SR-IOV function,"
		      " have its host trust it",
		      port->interface.name, refused, list.count);
}

/*
 * Not rte_eth_dev_reset(): that probes the NIC again, for which a driver such as iavf starts a
 * thread, and a failure leaves the port half freed. The next process sets up everything before it
 * gives up its privileges, and the agent keeps trying for as long as the NIC is not ready.
 */
static void leave_if_reset(const struct port *port)
{
	if (ethdev_needs_reset(ethdev_of(port->trunk->device)))
		errx(EXIT_FAILURE, "the NIC of %s needs a reset, which takes a new dataplane",
		     port->interface.name);
}

void upkeep_tend(const struct port *all, unsigned count, instant_t now)
{
	if (now < next_turn)
		return;
	next_turn = now + INTERVAL_MS;
	for (const struct port *port = all; port < all + count; port++) {
		if (!peek(&port->generation) || port->vlan || !is_ethdev(port->trunk->device))
			continue;
		leave_if_reset(port);
		follow_multicast(port, now);
	}
}
