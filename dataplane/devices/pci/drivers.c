#include "devices/pci/drivers.h"

#include <rte_common.h>
#include <string.h>

struct driver_traits driver_traits(const char *name)
{
	/*
	 * While its interrupt is disarmed, the NIC holds frames back until it has four. Its vector
	 * paths refuse a lower threshold.
	 */
	if (!strcmp(name, "net_i40e"))
		return (struct driver_traits){ UINT16_MAX, .vector_threshold = 32 };
	/* Under VFIO, disarming a queue masks the one before it. */
	if (!strcmp(name, "net_ixgbe"))
		return (struct driver_traits){ 16, 1, .counts_overflow_by_queue = true };
	if (!strcmp(name, "net_virtio"))
		return (struct driver_traits){ UINT16_MAX, .most_waking_queues = UINT16_MAX,
					       .filters_vlans = true };
	/* SR-IOV functions, whose host does the filtering. */
	if (!strcmp(name, "net_iavf") || !strcmp(name, "net_ixgbe_vf") ||
	    !strcmp(name, "net_e1000_igb_vf"))
		return (struct driver_traits){ UINT16_MAX, .filters_vlans = true };
	/* With more queues, 22.11 writes their counters past the end of the statistics. */
	if (!strcmp(name, "net_vmxnet3"))
		return (struct driver_traits){ 16, .needs_power_of_two_queues = true,
					       .has_two_receive_rings = true };
	if (!strcmp(name, "net_ena"))
		return (struct driver_traits){ UINT16_MAX, .needs_mtu_call = true,
					       .needs_timers = true };
	if (!strcmp(name, "net_bnxt"))
		return (struct driver_traits){ UINT16_MAX, .list_ends_all_multicast = true };
	/* Some, such as e1000's, accept the setting and then never raise an interrupt. */
	return (struct driver_traits){ .most_queues = UINT16_MAX };
}

struct driver_traits driver_traits_common(struct driver_traits a, struct driver_traits b)
{
	return (struct driver_traits){
		.most_queues = RTE_MIN(a.most_queues, b.most_queues),
		.vector_threshold = RTE_MAX(a.vector_threshold, b.vector_threshold),
		.needs_power_of_two_queues =
			a.needs_power_of_two_queues || b.needs_power_of_two_queues,
		.has_two_receive_rings = a.has_two_receive_rings || b.has_two_receive_rings,
		.filters_vlans = a.filters_vlans || b.filters_vlans,
	};
}
