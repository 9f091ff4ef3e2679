#include "devices/device.h"

#include <string.h>

#include "devices/linux/linux.h"
#include "devices/memif/memif.h"
#include "devices/pci/pci.h"

static const char *after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

struct device *device_open(const struct device_config *config, struct error *error)
{
	const char *interface = after_prefix(config->name, "linux:");
	const char *path = after_prefix(config->name, "memif:");

	if (interface)
		return linux_open(interface, config, error);
	if (path)
		return memif_open(path, config, error);
	if (pci_address(config->name))
		return pci_open(config, error);
	fail(error, "a device is linux:INTERFACE, memif:PATH or pci:ADDRESS, not \"%s\"",
	     config->name);
	return NULL;
}
