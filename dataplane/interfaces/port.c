#include "interfaces/port.h"

#include <stdio.h>

#include "base/ids.h"

enum { MAX_PORTS = PORT_IDS / 2 };

struct port ports[PORT_IDS];

static struct id_pool numbers = { .end = PORT_IDS + 1 }; /* each is an id plus one */
static unsigned port_count;
static uint32_t last_generation;

struct port *port_by_name(const char *name)
{
	const struct interface *interface = interface_by_name(name);

	return interface ? port_by_id(interface->id) : NULL;
}

bool port_may_set(const struct port_config *config, struct error *error)
{
	const struct port *old = port_by_name(config->name);
	const struct trunk *trunk = config->trunk;
	const struct port *holder = port_by_id(peek(&trunk->ports_by_vlan[config->vlan]));

	if (!old && interface_by_name(config->name))
		return fail(error, "The name %s belongs to a tunnel; give the port another.",
			    config->name);
	if (config->mtu > trunk->mtu)
		return fail(error, "The MTU of %s is over the %u that %s was opened with.",
			    config->name, trunk->mtu, trunk->name);
	if (holder && holder != old && config->vlan == UNTAGGED)
		return fail(error, "%s is already the untagged port of %s.", holder->interface.name,
			    trunk->name);
	if (holder && holder != old)
		return fail(error, "%s already has VLAN %u on %s.", holder->interface.name,
			    config->vlan, trunk->name);
	return true;
}

static void add(struct port *port, const struct port_config *config)
{
	port->trunk = config->trunk;
	port->vlan = config->vlan;
	port->interface = (struct interface){
		.id = port - ports, .kind = KIND_PORT, .zones = config->zones, .mtu = config->mtu
	};
	snprintf(port->interface.name, sizeof port->interface.name, "%s", config->name);
	last_generation = last_generation % UINT32_MAX + 1;
	publish(&port->generation, last_generation);
	interface_register(&port->interface);
	trunk_assign(port->trunk, port->vlan, port->interface.id);
	port_count++;
}

struct port *port_set(const struct port_config *config, struct error *error)
{
	struct port *old = port_by_name(config->name);

	if (!port_may_set(config, error))
		return NULL;
	if (old && old->trunk == config->trunk && old->vlan == config->vlan &&
	    old->interface.zones == config->zones) {
		poke(&old->interface.mtu, config->mtu);
		return old;
	}

	uint32_t number = old || port_count < MAX_PORTS ? id_take(&numbers) : 0;

	if (!number) {
		fail(error, "There is no room for %s: the limit is %d ports.", config->name,
		     MAX_PORTS);
		return NULL;
	}

	struct port *port = &ports[number - 1];
	unsigned linux_index = old ? old->interface.linux_index : 0;

	if (old)
		port_remove(old);
	add(port, config);
	port->interface.tuntap = old ? old->interface.tuntap : NULL;
	interface_set_linux_index(&port->interface, linux_index);
	return port;
}

void port_remove(struct port *port)
{
	trunk_assign(port->trunk, port->vlan, NO_INTERFACE);
	publish(&port->generation, 0);
	publish(&port->capture, NULL);
	interface_unregister(&port->interface);
	id_retire(&numbers, port->interface.id + 1);
	port_count--;
}
