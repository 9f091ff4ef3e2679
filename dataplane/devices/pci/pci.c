#include "devices/pci/pci.h"

#include <rte_ethdev.h>
#include <string.h>

#include "devices/pci/ethdev.h"

static const char PREFIX[] = "pci:";

const char *pci_address(const char *name)
{
	return strncmp(name, PREFIX, strlen(PREFIX)) ? NULL : name + strlen(PREFIX);
}

static bool find_port(const char *name, uint16_t *port)
{
	const char *address = pci_address(name);

	return address && rte_eth_dev_get_port_by_name(address, port) == 0;
}

int pci_node(const char *name)
{
	uint16_t port;
	int node = find_port(name, &port) ? rte_eth_dev_socket_id(port) : -1;

	return node < RTE_MAX_NUMA_NODES ? node : -1;
}

struct device *pci_open(const struct device_config *config, struct error *error)
{
	const char *names[MAX_BOND_MEMBERS];
	uint16_t ports[MAX_BOND_MEMBERS];
	unsigned count = device_nics(config, names);

	if (!count) {
		fail(error, "%s has no members.", config->name);
		return NULL;
	}
	for (unsigned i = 0; i < count; i++) {
		if (!find_port(names[i], &ports[i])) {
			fail(error,
			     "DPDK has not taken %s: it has no driver for the NIC, or its log or"
			     " `dmesg` says why. The NIC may work as linux:INTERFACE.",
			     names[i]);
			return NULL;
		}
		for (unsigned earlier = 0; earlier < i; earlier++) {
			if (ports[earlier] == ports[i]) {
				fail(error, "%s has %s twice.", config->name, names[i]);
				return NULL;
			}
		}
	}

	struct ethdev *ethdev = ethdev_start(ports, config, error);

	return ethdev ? &ethdev->device : NULL;
}
