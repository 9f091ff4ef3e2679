#include "devices/device.h"

#include <string.h>

#include "devices/linux/linux.h"
#include "devices/memif/memif.h"
#include "devices/pci/ethdev.h"
#include "devices/pci/pci.h"

enum { BUFFERS_IN_HAND = 256 }; /* of a queue, apart from those on a NIC's rings */

static const char *after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

bool device_is_bond(const struct device_config *config)
{
	return after_prefix(config->name, "bond:");
}

struct device *device_open(const struct device_config *config, struct error *error)
{
	const char *interface = after_prefix(config->name, "linux:");
	const char *path = after_prefix(config->name, "memif:");

	if (interface)
		return linux_open(interface, config, error);
	if (path)
		return memif_open(path, config, error);
	if (pci_address(config->name) || device_is_bond(config))
		return pci_open(config, error);
	fail(error, "a device is linux:INTERFACE, memif:PATH, pci:ADDRESS or bond:NAME, not \"%s\"",
	     config->name);
	return NULL;
}

bool device_add_port(struct device *device, uint16_t vlan, unsigned linux_index,
		     struct error *error)
{
	return !device->ops->add_port || device->ops->add_port(device, vlan, linux_index, error);
}

void device_remove_port(struct device *device, uint16_t vlan)
{
	if (device->ops->remove_port)
		device->ops->remove_port(device, vlan);
}

void device_tend(struct device *device, instant_t now)
{
	if (device->ops->tend)
		device->ops->tend(device, now);
}

unsigned device_nics(const struct device_config *config, const char *names[MAX_BOND_MEMBERS])
{
	if (!device_is_bond(config)) {
		names[0] = config->name;
		return pci_address(config->name) ? 1 : 0;
	}
	memcpy(names, config->bond.members, sizeof config->bond.members);
	return config->bond.member_count;
}

unsigned device_buffers_per_queue(const struct device_config *config)
{
	const char *names[MAX_BOND_MEMBERS];

	return BUFFERS_IN_HAND +
	       device_nics(config, names) * (ETHDEV_RECEIVE_RING + ETHDEV_TRANSMIT_RING);
}

int device_node(const struct device_config *config)
{
	const char *names[MAX_BOND_MEMBERS];

	return device_nics(config, names) ? pci_node(names[0]) : -1;
}
