#include "devices/pci/nic.h"

#include <rte_dev.h>
#include <rte_timer.h>
#include <sched.h>

#include "devices/pci/pci.h"

/* Not RTE_ETH_EVENT_ERR_RECOVERING: with that, bnxt restores the port by itself. */
static const enum rte_eth_event_type RESET_EVENTS[] = { RTE_ETH_EVENT_INTR_RESET,
							RTE_ETH_EVENT_RECOVERY_FAILED };

/* On a thread of DPDK's, from which no driver may be stopped. */
static int note_reset(uint16_t port, enum rte_eth_event_type event, void *nic, void *unused)
{
	poke(&((struct nic *)nic)->needs_reset, true);
	return 0;
}

int nic_follow_resets(struct nic *nic)
{
	int status = 0;

	for (size_t i = 0; !status && i < RTE_DIM(RESET_EVENTS); i++)
		status = rte_eth_dev_callback_register(nic->port, RESET_EVENTS[i], note_reset, nic);
	return status;
}

bool nic_needs_reset(struct nic *nic)
{
	if (nic->traits.needs_timers)
		rte_timer_manage();
	return peek(&nic->needs_reset);
}

bool nic_open(struct nic *nic, const char *name, uint16_t port, uint16_t mtu, struct error *error)
{
	struct rte_eth_dev_info info;
	int status = rte_eth_dev_info_get(port, &info);

	snprintf(nic->name, sizeof nic->name, "%s", name);
	nic->port = port;
	rte_eth_macaddr_get(port, &nic->own_mac);
	if (status)
		return fail(error, "DPDK cannot query %s: %s", name, rte_strerror(-status));
	if (mtu > info.max_mtu)
		return fail(error, "%s takes an MTU of at most %u; lower the port's mtu.", name,
			    info.max_mtu);
	nic->traits = driver_traits(info.driver_name);
	return true;
}

/* 0, or a negative errno. */
static int give_mac(const struct nic *nic, struct rte_ether_addr mac)
{
	struct rte_ether_addr present = { 0 };

	if (!rte_eth_macaddr_get(nic->port, &present) && rte_is_same_ether_addr(&present, &mac))
		return 0;
	return rte_eth_dev_default_mac_addr_set(nic->port, &mac);
}

bool nic_set_mac(struct nic *nic, struct rte_ether_addr mac, struct error *error)
{
	int status = give_mac(nic, mac);

	/* A virtual device that cannot set this filter has none. An ENA has one all the same. */
	if (!status || (status == -ENOTSUP && !pci_address(nic->name)))
		return true;
	return fail(error,
		    "%s has the MAC " RTE_ETHER_ADDR_PRT_FMT " and refuses the port's (%s). Remove"
		    " the port, see that the NIC is on its kernel driver, and add the port again.",
		    nic->name, RTE_ETHER_ADDR_BYTES(&nic->own_mac), rte_strerror(-status));
}

void nic_close(struct nic *nic)
{
	struct rte_eth_dev_info info;
	bool is_known = rte_eth_dev_info_get(nic->port, &info) == 0;

	for (size_t i = 0; i < RTE_DIM(RESET_EVENTS); i++)
		while (rte_eth_dev_callback_unregister(nic->port, RESET_EVENTS[i], note_reset,
						       nic) == -EAGAIN)
			sched_yield(); /* it is running */
	give_mac(nic, nic->own_mac); /* i40e writes it to the firmware, where Linux would find it */
	rte_eth_dev_close(nic->port);
	if (is_known)
		rte_dev_remove(info.device);
}

/* i40e's counts of losses wrap at 32 bits. */
static void catch_up(uint64_t *total, uint64_t reading)
{
	*total += (uint32_t)(reading - *total);
}

struct device_losses nic_losses(struct nic *nic)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(nic->port, &stats))
		return nic->losses;
	for (size_t i = 0; nic->traits.counts_overflow_by_queue && i < RTE_DIM(stats.q_errors); i++)
		stats.imissed += stats.q_errors[i];
	/* Not rx_nombuf: that counts attempts, and a frame that they cost is also in imissed. */
	catch_up(&nic->losses.overflow, stats.imissed);
	catch_up(&nic->losses.unusable, stats.ierrors);
	return nic->losses;
}

struct nic_link nic_link(const struct nic *nic)
{
	struct rte_eth_link link;

	if (rte_eth_link_get_nowait(nic->port, &link) || !link.link_status)
		return (struct nic_link){ 0 };
	return (struct nic_link){ true, link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ?
						0 :
						link.link_speed };
}
