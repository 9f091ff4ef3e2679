/* The agent's requests about ports. */
#include "control/commands/commands.h"
#include "control/neighbour_helper.h"
#include "control/tuntap.h"
#include "interfaces/port.h"

static bool read_zones(struct call *call, const char *name, enum zones *zones)
{
	static const char *const names[] = {
		[ONLY_INSIDE] = "inside", [ONLY_OUTSIDE] = "outside", [BOTH_ZONES] = "both"
	};

	for (*zones = ONLY_INSIDE; *zones <= BOTH_ZONES; (*zones)++)
		if (!strcmp(name, names[*zones]))
			return true;
	return fail(&call->error, "A zone is inside, outside or both.");
}

static bool read_config(struct call *call, struct port_config *config)
{
	const char *device, *zone;
	json_int_t mtu, vlan = UNTAGGED;

	if (!unpack(call, call->request, "{s:s,s:s,s?I,s:s,s:I}", "name", &config->name, "device",
		    &device, "vlan", &vlan, "zone", &zone, "mtu", &mtu) ||
	    !check_name(call, config->name) || !read_zones(call, zone, &config->zones) ||
	    !check_range(call, "mtu", mtu, IPV4_MIN_MTU, MAX_PORT_MTU) ||
	    (json_object_get(call->request, "vlan") &&
	     !check_range(call, "vlan", vlan, 1, HIGHEST_VLAN)))
		return false;
	config->vlan = vlan;
	config->mtu = mtu;
	config->trunk = trunk_by_name(device);
	return config->trunk || fail(&call->error, "The dataplane has not opened %s.", device);
}

/* The device takes the new VLAN before it gives up the old, so a refusal changes nothing. */
static struct port *set_port(const struct port_config *config, const struct port *old,
			     unsigned linux_index, struct error *error)
{
	struct device *device = config->trunk->device;

	if (old && old->trunk == config->trunk && old->vlan == config->vlan)
		return port_set(config, error);
	if (!port_may_set(config, error) ||
	    !device_add_port(device, config->vlan, linux_index, error))
		return NULL;

	struct port *port = port_set(config, error);

	if (!port)
		device_remove_port(device, config->vlan);
	else if (old)
		device_remove_port(old->trunk->device, old->vlan);
	return port;
}

static struct port *add_port(struct call *call, const struct port_config *config)
{
	if (call->passed->count != 1) {
		fail(&call->error, "Pass a new port's TAP interface.");
		return NULL;
	}

	unsigned linux_index = tuntap_index(call->passed->fds[0], config->name, &call->error);
	struct port *port = linux_index ? set_port(config, NULL, linux_index, &call->error) : NULL;

	if (port) {
		status_start_counting(port->interface.id);
		tuntap_attach(&port->interface, take_fd(call, 0), linux_index);
	}
	return port;
}

bool command_port_set(struct call *call)
{
	struct port_config config;

	if (!read_config(call, &config))
		return false;

	const struct port *old = port_by_name(config.name);
	struct port *port = old ? set_port(&config, old, old->interface.linux_index, &call->error) :
				  add_port(call, &config);

	if (!port || port == old)
		return port;
	if (old) {
		status_continue_counting(port->interface.id, old->interface.id);
		tuntap_reattach(&port->interface);
	}
	neighbour_helper_admit(port->interface.id, tuntap_fd(&port->interface));
	tuntap_show_carrier(port);
	return true;
}

bool command_port_remove(struct call *call)
{
	const char *name;

	if (!unpack(call, call->request, "{s:s}", "name", &name))
		return false;

	struct port *port = port_by_name(name);

	if (!port)
		return fail(&call->error, "There is no port %s.", name);
	tuntap_detach(&port->interface);
	port_remove(port);
	device_remove_port(port->trunk->device, port->vlan);
	call->frees_a_name = true;
	return true;
}
