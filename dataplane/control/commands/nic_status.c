#include "control/commands/nic_status.h"

#include <rte_ethdev.h>
#include <stdlib.h>

#include "base/memory.h"
#include "control/commands/commands.h"
#include "devices/pci/ethdev.h"

static void add_counters(json_t *counters, struct device *device)
{
	struct device_losses losses = device->ops->losses(device);
	struct rte_eth_stats stats = { 0 };

	rte_eth_stats_get(ethdev_of(device)->port, &stats);
	put_number(counters, "rx_packets", stats.ipackets);
	put_number(counters, "rx_bytes", stats.ibytes);
	put_number(counters, "rx_missed", losses.overflow);
	put_number(counters, "rx_errors", losses.unusable);
	put_number(counters, "rx_no_buffer", stats.rx_nombuf);
	put_number(counters, "tx_packets", stats.opackets);
	put_number(counters, "tx_bytes", stats.obytes);
	put_number(counters, "tx_errors", stats.oerrors);
}

/* A driver has hundreds, and most stay at zero; those are left out. */
static void add_driver_counters(json_t *counters, uint16_t port)
{
	int count = rte_eth_xstats_get_names(port, NULL, 0);

	if (count <= 0)
		return;

	struct rte_eth_xstat_name *names = allocate(count * sizeof *names);
	struct rte_eth_xstat *values = allocate(count * sizeof *values);

	if (rte_eth_xstats_get_names(port, names, count) == count &&
	    rte_eth_xstats_get(port, values, count) == count)
		for (int i = 0; i < count; i++)
			if (values[i].value)
				put_number(counters, names[i].name, values[i].value);
	free(names);
	free(values);
}

static json_t *burst_mode(int (*get)(uint16_t, uint16_t, struct rte_eth_burst_mode *),
			  uint16_t port)
{
	struct rte_eth_burst_mode mode;

	return get(port, 0, &mode) ? json_null() : json_string(mode.info);
}

static json_t *link_speed(uint16_t port)
{
	struct rte_eth_link link;
	bool is_known = rte_eth_link_get_nowait(port, &link) == 0 && link.link_status &&
			link.link_speed && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN;

	return is_known ? json_integer(link.link_speed) : json_null();
}

static void add_multicast(json_t *groups, const struct multicast_filter *filter)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	for (unsigned i = 0; i < filter->taken; i++) {
		rte_ether_format_addr(text, sizeof text, &filter->wanted.groups[i]);
		json_array_append_new(groups, json_string(text));
	}
}

void add_nic_status(json_t *port, struct device *device)
{
	struct rte_eth_dev_info info;

	if (!is_ethdev(device) || rte_eth_dev_info_get(ethdev_of(device)->port, &info))
		return;

	const struct ethdev *ethdev = ethdev_of(device);
	json_t *nic = put_object(port, "card");

	json_object_set_new(nic, "driver", json_string(info.driver_name));
	json_object_set_new(nic, "speed_mbps", link_speed(ethdev->port));
	json_object_set_new(nic, "interrupts", json_boolean(ethdev->has_interrupts));
	json_object_set_new(nic, "rx_path", burst_mode(rte_eth_rx_burst_mode_get, ethdev->port));
	json_object_set_new(nic, "tx_path", burst_mode(rte_eth_tx_burst_mode_get, ethdev->port));
	add_multicast(put_list(nic, "multicast"), &ethdev->multicast);
	add_counters(put_object(nic, "counters"), device);
	add_driver_counters(put_object(nic, "driver_counters"), ethdev->port);
}
