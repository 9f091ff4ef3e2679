#include "interfaces/port.h"

#include <stdio.h>

struct port ports[MAX_PORTS];
unsigned port_count;

struct port *port_open(const char *name, enum zone zone, const struct device_config *device,
		       struct error *error)
{
	struct port *port = &ports[port_count];

	port->device = device_open(device, error);
	if (!port->device)
		return NULL;
	port->mac = device->mac;
	port->wants_inline_ipsec = device->inline_ipsec;
	port->shares_queues = port->device->queues < device->queues;
	port->interface.id = port_count++;
	port->interface.zone = zone;
	poke(&port->interface.mtu, device->mtu);
	snprintf(port->interface.name, sizeof port->interface.name, "%s", name);
	interface_register(&port->interface);
	return port;
}

void ports_close(void)
{
	for (unsigned i = 0; i < port_count; i++)
		ports[i].device->ops->close(ports[i].device);
}
