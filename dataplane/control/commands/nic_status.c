#include "control/commands/nic_status.h"

#include <rte_ethdev.h>
#include <stdlib.h>

#include "base/memory.h"
#include "control/commands/commands.h"
#include "devices/pci/bond.h"

static void add_counters(json_t *counters, uint16_t port, struct device_losses losses)
{
	struct rte_eth_stats stats = { 0 };

	rte_eth_stats_get(port, &stats);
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

static json_t *speed_or_null(uint32_t mbps)
{
	return mbps ? json_integer(mbps) : json_null();
}

static json_t *mac_text(const struct rte_ether_addr *mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(text, sizeof text, mac);
	return json_string(text);
}

static json_t *driver_name(uint16_t port)
{
	struct rte_eth_dev_info info;

	return json_string(rte_eth_dev_info_get(port, &info) ? "unknown" : info.driver_name);
}

/* The names of the bits that are set, from the lowest. */
static void add_lacp_state(json_t *names, uint8_t state)
{
	static const char *const bits[] = {
		"active",     "short_timeout", "aggregating", "in_sync",
		"collecting", "distributing",  "defaulted",   "expired"
	};

	for (size_t bit = 0; bit < RTE_DIM(bits); bit++)
		if (state >> bit & 1)
			json_array_append_new(names, json_string(bits[bit]));
}

static void add_lacp(json_t *lacp, const struct member_status *status)
{
	json_object_set_new(lacp, "partner_mac", mac_text(&status->partner_mac));
	put_number(lacp, "partner_key", status->partner_key);
	put_number(lacp, "partner_port", status->partner_port);
	add_lacp_state(put_list(lacp, "actor_state"), status->actor_state);
	add_lacp_state(put_list(lacp, "partner_state"), status->partner_state);
}

static void add_member(json_t *member, struct nic *nic, const struct member_status *status)
{
	static const char *const states[] = { [MEMBER_DOWN] = "down",
					      [MEMBER_NEGOTIATING] = "negotiating",
					      [MEMBER_BACKUP] = "backup",
					      [MEMBER_ACTIVE] = "active" };

	json_object_set_new(member, "device", json_string(nic->name));
	json_object_set_new(member, "link_up", json_boolean(status->link.is_up));
	json_object_set_new(member, "speed_mbps", speed_or_null(status->link.speed_mbps));
	json_object_set_new(member, "state", json_string(states[status->state]));
	json_object_set_new(member, "driver", driver_name(nic->port));
	if (status->has_partner)
		add_lacp(put_object(member, "lacp"), status);
	else
		json_object_set_new(member, "lacp", json_null());
	add_counters(put_object(member, "counters"), nic->port, nic_losses(nic));
	add_driver_counters(put_object(member, "driver_counters"), nic->port);
}

/* Returns the speed of the active ones together. */
static uint32_t add_members(json_t *members, struct ethdev *ethdev)
{
	uint32_t speed_mbps = 0;

	for (unsigned i = 0; i < ethdev->nic_count; i++) {
		struct member_status status = bond_member_status(ethdev->bond, i);
		json_t *member = json_object();

		json_array_append_new(members, member);
		add_member(member, &ethdev->nics[i], &status);
		speed_mbps += status.state == MEMBER_ACTIVE ? status.link.speed_mbps : 0;
	}
	return speed_mbps;
}

void add_nic_status(json_t *entry, struct device *device)
{
	if (!is_ethdev(device))
		return;

	struct ethdev *ethdev = ethdev_of(device);
	const struct nic *first = ethdev->nics; /* stands for a bond's other members */
	uint32_t speed_mbps = ethdev->bond ? add_members(put_list(entry, "members"), ethdev) :
					     nic_link(first).speed_mbps;
	json_t *view = put_object(entry, "card"), *groups = put_list(view, "multicast");

	json_object_set_new(view, "driver", driver_name(ethdev->port));
	json_object_set_new(view, "speed_mbps", speed_or_null(speed_mbps));
	json_object_set_new(view, "interrupts", json_boolean(ethdev->has_interrupts));
	json_object_set_new(view, "rx_path", burst_mode(rte_eth_rx_burst_mode_get, first->port));
	json_object_set_new(view, "tx_path", burst_mode(rte_eth_tx_burst_mode_get, first->port));
	for (unsigned i = 0; i < first->multicast.taken; i++)
		json_array_append_new(groups, mac_text(&first->multicast.wanted.groups[i]));
	add_counters(put_object(view, "counters"), ethdev->port, device->ops->losses(device));
	add_driver_counters(put_object(view, "driver_counters"), ethdev->port);
}
