/* `status` and `pulse`: add up every thread's counters. They only read, so they slow nothing. */
#include "control/commands/commands.h"
#include "control/commands/nic_status.h"
#include "control/daemon.h"
#include "control/tuntap.h"
#include "packet/inject.h"
#include "pipeline/threads.h"
#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/timestamp.h"

struct totals {
	uint64_t rx_packets, rx_bytes, tx_packets, tx_bytes;
};

static struct totals baselines[INTERFACE_IDS];
static instant_t counting_since[INTERFACE_IDS];

uint64_t status_total(const counter_t *counter)
{
	size_t offset = (const char *)counter - (const char *)&control_counters;
	uint64_t sum = peek(counter);

	for (unsigned i = 0; i < worker_count; i++)
		sum += peek((const counter_t *)((const char *)&workers[i]->counters + offset));
	return sum;
}

static struct totals add_up(const struct traffic *received, const struct traffic *sent)
{
	return (struct totals){ status_total(&received->packets), status_total(&received->bytes),
				status_total(&sent->packets), status_total(&sent->bytes) };
}

static struct totals totals_of(unsigned interface_id)
{
	return add_up(&control_counters.interfaces[interface_id].received,
		      &control_counters.interfaces[interface_id].sent);
}

static struct totals plus(struct totals a, struct totals b)
{
	return (struct totals){ a.rx_packets + b.rx_packets, a.rx_bytes + b.rx_bytes,
				a.tx_packets + b.tx_packets, a.tx_bytes + b.tx_bytes };
}

static struct totals minus(struct totals a, struct totals b)
{
	return (struct totals){ a.rx_packets - b.rx_packets, a.rx_bytes - b.rx_bytes,
				a.tx_packets - b.tx_packets, a.tx_bytes - b.tx_bytes };
}

void status_start_counting(unsigned interface_id)
{
	baselines[interface_id] = totals_of(interface_id);
	counting_since[interface_id] = clock_now();
}

instant_t status_counting_since(unsigned interface_id)
{
	return counting_since[interface_id];
}

void status_continue_counting(unsigned interface_id, unsigned former_id)
{
	status_start_counting(interface_id);
	baselines[interface_id] =
		minus(baselines[interface_id], minus(totals_of(former_id), baselines[former_id]));
}

static void put_totals(json_t *entry, struct totals totals)
{
	put_number(entry, "rx_packets", totals.rx_packets);
	put_number(entry, "rx_bytes", totals.rx_bytes);
	put_number(entry, "tx_packets", totals.tx_packets);
	put_number(entry, "tx_bytes", totals.tx_bytes);
}

static json_t *add_entry(json_t *list, const char *name, struct totals totals)
{
	json_t *entry = json_pack("{s:s}", "name", name);

	put_totals(entry, totals);
	json_array_append_new(list, entry);
	return entry;
}

static json_t *add_interface(json_t *list, const struct interface *interface)
{
	return add_entry(list, interface->name,
			 minus(totals_of(interface->id), baselines[interface->id]));
}

static void add_ports(json_t *reply, bool only_first_of_device)
{
	json_t *list = put_list(reply, "ports");
	bool has_port[MAX_DEVICES] = { false };

	for (unsigned id = 0; id < PORT_IDS; id++) {
		const struct port *port = port_by_id(id);

		if (!port || (only_first_of_device && has_port[port->trunk - trunks]))
			continue;
		has_port[port->trunk - trunks] = true;

		json_t *entry = add_interface(list, &port->interface);

		json_object_set_new(entry, "device", json_string(port->trunk->name));
		json_object_set_new(entry, "vlan",
				    port->vlan ? json_integer(port->vlan) : json_null());
		json_object_set_new(entry, "link_up", json_boolean(port->trunk->has_carrier));
	}
}

static void add_devices_and_packets(json_t *reply)
{
	json_t *list = put_list(reply, "devices"), *packets = put_object(reply, "packets");
	json_t *reasons = put_object(reply, "drops");
	uint64_t drops[DROP_END] = { 0 }, received = 0, transmitted = 0, dropped = 0;

	for (unsigned i = 0; i < trunk_count; i++) {
		struct device *device = trunks[i].device;
		struct device_losses losses = device->ops->losses(device);
		struct totals totals = add_up(&control_counters.devices[i].received,
					      &control_counters.devices[i].sent);
		json_t *entry = add_entry(list, trunks[i].name, totals);

		json_object_set_new(entry, "link_up", json_boolean(trunks[i].has_carrier));
		put_number(entry, "queues", device->queues);
		put_number(entry, "active_queues", device->ops->active_queues(device));
		put_number(entry, "overflow", losses.overflow);
		put_number(entry, "unusable", losses.unusable);
		add_nic_status(entry, device);
		drops[DROP_DEVICE_OVERFLOW] += losses.overflow;
		drops[DROP_DEVICE_UNUSABLE] += losses.unusable;
		received += totals.rx_packets + losses.overflow + losses.unusable;
		transmitted += totals.tx_packets;
	}
	for (enum drop reason = DROP_NONE + 1; reason < DROP_END; reason++) {
		drops[reason] += status_total(&control_counters.drops[reason]);
		dropped += drops[reason];
		put_number(reasons, drop_name(reason), drops[reason]);
	}
	put_number(packets, "received", received);
	put_number(packets, "created", status_total(&control_counters.created));
	put_number(packets, "transmitted", transmitted);
	put_number(packets, "consumed", status_total(&control_counters.consumed));
	put_number(packets, "dropped", dropped);
}

static void add_wireguard(json_t *reply)
{
	json_t *list = put_list(reply, "tunnels");

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct tunnel *tunnel = tunnel_by_id(id);

		if (!tunnel)
			continue;

		json_t *entry = add_interface(list, &tunnel->interface);

		put_number(entry, "number", tunnel->interface.linux_index);
		put_number(entry, "peers", tunnel->peer_count);
		put_number(entry, "listen_port", be16toh(peek(&tunnel->listen_port)));
	}
}

static void add_handshakes(json_t *handshakes)
{
	put_number(handshakes, "initiated", handshake_counters.initiated);
	put_number(handshakes, "answered", handshake_counters.answered);
	put_number(handshakes, "completed", handshake_counters.completed);
	put_number(handshakes, "cookies_sent", handshake_counters.cookies_sent);
}

static void add_ipsec(json_t *reply)
{
	json_t *list = put_list(reply, "ipsec");
	instant_t now = clock_now();

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct esp_tunnel *tunnel = esp_tunnel_by_id(id);

		if (!tunnel)
			continue;

		json_t *entry = add_interface(list, &tunnel->interface);

		put_number(entry, "number", tunnel->interface.linux_index);
		json_object_set_new(entry, "up", json_boolean(esp_tunnel_is_up(tunnel, now)));
		put_number(entry, "sas", sas_count_unexpired(tunnel, now));
		if (esp_tunnel_is_up(tunnel, now))
			put_number(entry, "mtu", peek(&tunnel->interface.mtu));
	}
}

/* Of every id, in use or not, so that the sums only grow. */
static void add_all_tunnels(json_t *reply)
{
	json_t *down = put_list(reply, "ipsec_down");
	struct totals sum = { 0 };
	instant_t now = clock_now();

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct esp_tunnel *tunnel = esp_tunnel_by_id(id);

		if (counting_since[id])
			sum = plus(sum, totals_of(id));
		if (tunnel && !esp_tunnel_is_up(tunnel, now))
			json_array_append_new(down, json_string(tunnel->interface.name));
	}
	put_totals(put_object(reply, "all_tunnels"), sum);
}

bool command_pulse(struct call *call)
{
	json_t *reply = call->reply, *list = put_list(reply, "pulses");

	for (unsigned i = 0; i < worker_count; i++)
		json_array_append_new(list,
				      json_pack("{s:i,s:I}", "thread", peek(&workers[i]->thread_id),
						"rounds", (json_int_t)peek(&workers[i]->rounds)));
	put_number(reply, "timestamp_floor_ms", timestamp_floor());
	json_object_set_new(reply, "has_endpoints_to_collect", json_boolean(learned_has_news()));
	return true;
}

bool command_status(struct call *call)
{
	json_t *reply = call->reply, *buffers = put_object(reply, "buffers");
	bool is_brief = json_is_true(json_object_get(call->request, "brief"));

	json_object_set_new(reply, "version", json_string(PENSTOCK_VERSION));
	json_object_set_new(reply, "crypto", json_string(daemon_state.crypto));
	put_number(reply, "revision", daemon_state.revision);
	tuntap_follow_links(); /* so that Linux knows of a link no later than the reader */
	add_devices_and_packets(reply);
	add_ports(reply, is_brief);
	if (!is_brief) {
		add_wireguard(reply);
		add_ipsec(reply);
	}
	add_all_tunnels(reply);
	add_handshakes(put_object(reply, "handshakes"));
	json_object_set_new(reply, "ike_attached", json_boolean(ike_is_attached()));
	put_number(buffers, "total", buffers_total());
	put_number(buffers, "in_use", buffers_in_use());
	return command_pulse(call);
}
