/* A NIC's multicast filter. An untrusted SR-IOV function ignores all-multicast, and needs this. */
#pragma once

#include "base/clock.h"
#include "devices/pci/multicast.h"

struct multicast_filter {
	struct multicast_list wanted;
	unsigned taken;	    /* how many of those, from the first, the NIC holds */
	instant_t retry_at; /* NEVER unless it has refused some */
	instant_t pause;
};

struct nic;

/*
 * For the control thread, once the port has started, which clears some NICs' lists. The same list
 * again costs nothing, but for rare retries. Returns how many groups the NIC has just refused.
 */
unsigned nic_set_multicast(struct nic *nic, const struct multicast_list *list, instant_t now);
