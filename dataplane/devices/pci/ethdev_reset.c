#include "devices/pci/ethdev_reset.h"

#include <rte_ethdev.h>
#include <rte_timer.h>
#include <sched.h>

/* Not RTE_ETH_EVENT_ERR_RECOVERING: with that, bnxt restores the port by itself. */
static const enum rte_eth_event_type EVENTS[] = { RTE_ETH_EVENT_INTR_RESET,
						  RTE_ETH_EVENT_RECOVERY_FAILED };

/* On a thread of DPDK's, from which no driver may be stopped. */
static int note_event(uint16_t port, enum rte_eth_event_type event, void *ethdev, void *unused)
{
	poke(&((struct ethdev *)ethdev)->needs_reset, true);
	return 0;
}

int reset_events_follow(struct ethdev *ethdev)
{
	int status = 0;

	for (size_t i = 0; !status && i < RTE_DIM(EVENTS); i++)
		status = rte_eth_dev_callback_register(ethdev->port, EVENTS[i], note_event, ethdev);
	return status;
}

void reset_events_ignore(struct ethdev *ethdev)
{
	for (size_t i = 0; i < RTE_DIM(EVENTS); i++)
		while (rte_eth_dev_callback_unregister(ethdev->port, EVENTS[i], note_event,
						       ethdev) == -EAGAIN)
			sched_yield(); /* it is running */
}

bool ethdev_needs_reset(struct ethdev *ethdev)
{
	if (ethdev->traits.needs_timers)
		rte_timer_manage();
	return peek(&ethdev->needs_reset);
}
