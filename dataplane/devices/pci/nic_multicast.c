#include "devices/pci/nic_multicast.h"

#include <rte_ethdev.h>
#include <string.h>

#include "devices/pci/nic.h"

/* About what Linux's i40e and ice allow an untrusted function. Each try waits for their answer. */
enum { SHORT_LIST = 16 };

static bool is_same(const struct multicast_list *a, const struct multicast_list *b)
{
	return a->count == b->count && !memcmp(a->groups, b->groups, a->count * sizeof *a->groups);
}

/* A NIC refuses a list that is too long as a whole, and does not tell its limit. */
static int set_longest_part(uint16_t port, struct multicast_list *list)
{
	for (int count = (int)list->count; count; count = RTE_MIN(count - 1, SHORT_LIST)) {
		int status = rte_eth_dev_set_mc_addr_list(port, list->groups, count);

		if (!status || status == -ENOTSUP)
			return status ? status : count;
	}
	return 0;
}

unsigned nic_set_multicast(struct nic *nic, const struct multicast_list *list, instant_t now)
{
	struct multicast_filter *filter = &nic->multicast;

	if (nic->traits.list_ends_all_multicast && rte_eth_allmulticast_get(nic->port) == 1)
		return 0;
	if (!is_same(list, &filter->wanted))
		*filter = (struct multicast_filter){ .wanted = *list, .pause = SECONDS(1) };
	if (now < filter->retry_at)
		return 0;

	int taken = set_longest_part(nic->port, &filter->wanted);
	/* A driver with no list obeys all-multicast, or filters nothing. */
	unsigned refused = taken == -ENOTSUP ? 0 : list->count - taken;

	filter->taken = RTE_MAX(taken, 0);
	filter->retry_at = refused ? now + filter->pause : NEVER;
	filter->pause *= 2;
	return refused;
}
