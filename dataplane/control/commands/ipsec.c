/* The agent's requests about IPsec tunnels. */
#include <stdlib.h>

#include "control/commands/commands.h"
#include "control/tuntap.h"
#include "interfaces/port.h"
#include "tunnels/esp/mtu.h"

static struct esp_tunnel *set_tunnel(struct call *call, const struct esp_tunnel_config *config)
{
	if (interface_by_name(config->name))
		return esp_tunnel_set(config, &call->error);
	if (call->passed->count != 1) {
		fail(&call->error, "Pass a new tunnel's TUN interface.");
		return NULL;
	}

	unsigned linux_index = tuntap_index(call->passed->fds[0], config->name, &call->error);
	struct esp_tunnel *tunnel = linux_index ? esp_tunnel_set(config, &call->error) : NULL;

	if (tunnel) {
		status_start_counting(tunnel->interface.id);
		tuntap_attach(&tunnel->interface, take_fd(call, 0), linux_index);
	}
	return tunnel;
}

static bool read_config(struct call *call, struct esp_tunnel_config *config)
{
	json_int_t mtu;
	int clamp_mss, is_enabled = true, admit_transit = false;

	if (!unpack(call, call->request, "{s:s,s:I,s:b,s?b,s?b}", "name", &config->name, "mtu",
		    &mtu, "clamp_mss", &clamp_mss, "enabled", &is_enabled, "admit_transit",
		    &admit_transit) ||
	    !check_name(call, config->name) ||
	    !check_range(call, "mtu", mtu, IPV4_MIN_MTU, MAX_PORT_MTU))
		return false;
	config->mtu = mtu;
	config->clamp_mss = clamp_mss;
	config->is_disabled = !is_enabled;
	config->admit_transit = admit_transit;
	return read_prefixes(call, call->request, "local_subnets", &config->local_subnets) &&
	       read_prefixes(call, call->request, "remote_subnets", &config->remote_subnets);
}

bool command_ipsec_set(struct call *call)
{
	struct esp_tunnel_config config = { 0 };
	struct esp_tunnel *tunnel = read_config(call, &config) ? set_tunnel(call, &config) : NULL;

	free(config.local_subnets.each);
	free(config.remote_subnets.each);
	if (tunnel) {
		bool fits_mtu = json_is_true(json_object_get(call->request, "fit_mtu"));

		tunnel->mtu_ceiling = fits_mtu ? config.mtu : 0;
		esp_fit_mtu(tunnel);
		put_number(call->reply, "number", tunnel->interface.linux_index);
	}
	return tunnel;
}

static struct esp_tunnel *named_esp_tunnel(struct call *call)
{
	const char *name;

	if (!unpack(call, call->request, "{s:s}", "name", &name))
		return NULL;

	struct esp_tunnel *tunnel = as_esp_tunnel(interface_by_name(name));

	if (!tunnel)
		fail(&call->error, "There is no IPsec tunnel %s.", name);
	return tunnel;
}

void close_esp_tunnel(struct esp_tunnel *tunnel)
{
	tuntap_detach(&tunnel->interface);
	esp_tunnel_remove(tunnel);
}

bool command_ipsec_remove(struct call *call)
{
	struct esp_tunnel *tunnel = named_esp_tunnel(call);

	if (tunnel)
		close_esp_tunnel(tunnel);
	call->frees_a_name = tunnel;
	return tunnel;
}

bool command_sas_count(struct call *call)
{
	json_t *by_tunnel = put_object(call->reply, "sas");
	instant_t now = clock_now();

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct esp_tunnel *tunnel = esp_tunnel_by_id(id);

		if (tunnel)
			put_number(by_tunnel, tunnel->interface.name,
				   sas_count_unexpired(tunnel, now));
	}
	return true;
}

bool command_sas_list(struct call *call)
{
	const struct esp_tunnel *tunnel = named_esp_tunnel(call);
	json_t *list = put_list(call->reply, "sas");

	for (const struct sa *sa = tunnel ? tunnel->newest_sa : NULL; sa; sa = sa->older) {
		const struct inline_sa *place = peek(&sa->on_nic);
		const struct port *port =
			place ? port_by_id(peek(&trunks[place->port].ports_by_vlan[UNTAGGED])) :
				NULL;
		json_t *entry = json_pack("{s:b,s:s?,s:s?}", "inbound", sa->is_inbound,
					  "offloaded_to", port ? port->interface.name : NULL,
					  "in_software_because", sa->in_software_because);
		struct address destination = sa_destination(sa);
		char text[ADDRESS_TEXT_SIZE];

		put_number(entry, "spi", be32toh(sa->cipher.spi));
		json_object_set_new(entry, "destination",
				    json_string(address_format(&destination, text)));
		json_object_set_new(entry, "expired",
				    json_boolean(sa_has_expired(sa, clock_now())));
		put_number(entry, "packets", peek(&sa->traffic.packets));
		put_number(entry, "bytes", peek(&sa->traffic.bytes));
		json_array_append_new(list, entry);
	}
	return tunnel;
}
