#include "interfaces/trunk.h"

#include <stdio.h>

struct trunk trunks[MAX_DEVICES];
unsigned trunk_count;

struct trunk *trunk_add(struct device *device, const struct device_config *config)
{
	struct trunk *trunk = &trunks[trunk_count];

	trunk->index = trunk_count++;
	trunk->device = device;
	trunk->mac = config->mac;
	trunk->mtu = config->mtu;
	trunk->wants_inline_ipsec = config->inline_ipsec;
	trunk->shares_queues = device->queues < config->queues;
	trunk->is_bond = device_is_bond(config);
	snprintf(trunk->name, sizeof trunk->name, "%s", config->name);
	poke(&trunk->sole_port, NO_INTERFACE);
	for (unsigned vlan = 0; vlan < VLAN_IDS; vlan++)
		poke(&trunk->ports_by_vlan[vlan], NO_INTERFACE);
	return trunk;
}

struct trunk *trunk_by_name(const char *name)
{
	for (struct trunk *trunk = trunks; trunk < trunks + trunk_count; trunk++)
		if (!strcmp(trunk->name, name))
			return trunk;
	return NULL;
}

void trunk_assign(struct trunk *trunk, unsigned vlan, unsigned port_id)
{
	publish(&trunk->ports_by_vlan[vlan], port_id);
	if (vlan != UNTAGGED)
		trunk->tagged_ports += port_id == NO_INTERFACE ? -1 : 1;
	publish(&trunk->sole_port,
		trunk->tagged_ports ? NO_INTERFACE : peek(&trunk->ports_by_vlan[UNTAGGED]));
}

void trunks_close(void)
{
	for (unsigned i = 0; i < trunk_count; i++)
		trunks[i].device->ops->close(trunks[i].device);
}
