/* `prepare`, `start` and `commit`: from an idle process to one that forwards. */
#include <rte_ether.h>

#include "base/rcu.h"
#include "control/commands/commands.h"
#include "control/daemon.h"
#include "control/neighbour_helper.h"
#include "control/process.h"
#include "control/sandbox.h"
#include "control/tuntap.h"
#include "devices/pci/pci.h"
#include "packet/buffers.h"
#include "pipeline/stages.h"
#include "pipeline/threads.h"
#include "routing/mirror.h"
#include "tunnels/wireguard/timers.h"
#include "tunnels/wireguard/timestamp.h"

struct plan {
	const struct aead_backend *aead;
	bool may_sleep;
	uint32_t tables[ZONES];
	json_int_t timestamp_floor_ms, uid, gid; /* the ids are -1 if the user is to stay */
	struct placement placement;
	struct dpdk_plan dpdk;
	struct device_config devices[MAX_DEVICES];
	unsigned device_count;
};

static unsigned stage_bit(const char *name)
{
	for (enum stage stage = 0; name && stage < STAGES; stage++)
		if (!strcmp(name, stage_names[stage]))
			return 1U << stage;
	return 0;
}

static bool read_seat(struct call *call, json_t *thread, struct seat *seat)
{
	json_int_t core, instance;
	json_t *stages;

	if (!unpack(call, thread, "{s:I,s:I,s:o}", "core", &core, "lane", &instance, "stages",
		    &stages) ||
	    !check_range(call, "core", core, 0, CPU_SETSIZE - 1) ||
	    !check_range(call, "lane", instance, 0, MAX_INSTANCES - 1))
		return false;
	*seat = (struct seat){ .core = core, .instance = instance };
	for (size_t i = 0; i < json_array_size(stages); i++) {
		unsigned bit = stage_bit(json_string_value(json_array_get(stages, i)));

		if (!bit)
			return fail(&call->error, "A stage is rx, classify, crypto or tx.");
		seat->stages |= bit;
	}
	return true;
}

static bool read_placement(struct call *call, json_t *threads, struct placement *placement)
{
	if (!check_range(call, "The number of threads", (json_int_t)json_array_size(threads), 1,
			 MAX_WORKERS))
		return false;
	placement->worker_count = json_array_size(threads);
	for (unsigned i = 0; i < placement->worker_count; i++) {
		if (!read_seat(call, json_array_get(threads, i), &placement->seats[i]))
			return false;
		placement->instance_count =
			RTE_MAX(placement->instance_count, placement->seats[i].instance + 1);
	}
	return placement_is_sound(placement, &call->error);
}

static bool read_bond(struct call *call, json_t *entry, struct bond_config *bond)
{
	const char *mode;
	json_t *members;

	if (!unpack(call, entry, "{s:{s:s,s:o}}", "bond", "mode", &mode, "members", &members) ||
	    !check_list(call, "members", members) ||
	    !check_range(call, "The number of members", (json_int_t)json_array_size(members), 1,
			 MAX_BOND_MEMBERS))
		return false;
	if (strcmp(mode, "lacp") != 0 && strcmp(mode, "active-backup") != 0)
		return fail(&call->error, "A bond's mode is lacp or active-backup.");
	bond->mode = strcmp(mode, "lacp") ? BOND_ACTIVE_BACKUP : BOND_LACP;
	bond->member_count = json_array_size(members);
	for (unsigned i = 0; i < bond->member_count; i++) {
		bond->members[i] = json_string_value(json_array_get(members, i));
		if (!bond->members[i] || !pci_address(bond->members[i]))
			return fail(&call->error, "A bond's member is pci:ADDRESS.");
	}
	return true;
}

static bool read_device(struct call *call, json_t *entry, struct device_config *device)
{
	const char *mac;
	json_int_t mtu;
	int inline_ipsec = false;

	if (!unpack(call, entry, "{s:s,s:s,s:I,s?b}", "name", &device->name, "mac", &mac, "mtu",
		    &mtu, "inline_ipsec", &inline_ipsec) ||
	    !check_range(call, "The length of a device's name", (json_int_t)strlen(device->name), 1,
			 DEVICE_NAME_SIZE - 1) ||
	    !check_range(call, "mtu", mtu, IPV4_MIN_MTU, MAX_PORT_MTU))
		return false;
	if (rte_ether_unformat_addr(mac, &device->mac) != 0)
		return fail(&call->error, "The MAC address of %s is malformed.", device->name);
	device->mtu = mtu;
	device->inline_ipsec = inline_ipsec;
	return !device_is_bond(device) || read_bond(call, entry, &device->bond);
}

static bool add_nics(struct dpdk_plan *dpdk, const struct device_config *device,
		     struct error *error)
{
	const char *names[MAX_BOND_MEMBERS];
	unsigned count = device_nics(device, names);

	for (unsigned i = 0; i < count; i++) {
		for (unsigned earlier = 0; earlier < dpdk->nic_count; earlier++)
			if (!strcmp(dpdk->nics[earlier], pci_address(names[i])))
				return fail(error, "%s is listed twice.", names[i]);
		dpdk->nics[dpdk->nic_count++] = pci_address(names[i]);
	}
	return true;
}

static bool read_devices(struct call *call, json_t *entries, struct plan *plan)
{
	if (!check_list(call, "devices", entries) ||
	    !check_range(call, "The number of devices", (json_int_t)json_array_size(entries), 0,
			 MAX_DEVICES))
		return false;
	plan->device_count = json_array_size(entries);

	unsigned bonds = 0;

	for (unsigned i = 0; i < plan->device_count; i++) {
		if (!read_device(call, json_array_get(entries, i), &plan->devices[i]))
			return false;
		for (unsigned earlier = 0; earlier < i; earlier++)
			if (!strcmp(plan->devices[earlier].name, plan->devices[i].name))
				return fail(&call->error, "%s is listed twice.",
					    plan->devices[i].name);
		if (!add_nics(&plan->dpdk, &plan->devices[i], &call->error))
			return false;
		bonds += device_is_bond(&plan->devices[i]);
	}
	return plan->dpdk.nic_count + bonds <= RTE_MAX_ETHPORTS ||
	       fail(&call->error, "The installed DPDK drives at most %d NICs and bonds together.",
		    RTE_MAX_ETHPORTS);
}

static bool read_hugepages(struct call *call, json_t *entries, struct plan *plan)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		json_int_t node, megabytes;

		if (!unpack(call, json_array_get(entries, i), "{s:I,s:I}", "node", &node,
			    "megabytes", &megabytes) ||
		    !check_range(call, "node", node, 0, RTE_MAX_NUMA_NODES - 1) ||
		    !check_range(call, "megabytes", megabytes, 1, RTE_MAX_MEM_MB))
			return false;
		plan->dpdk.huge_megabytes[node] = megabytes;
	}
	if (plan->dpdk.nic_count && !json_array_size(entries))
		return fail(&call->error, "A pci: port needs hugepages.");
	return true;
}

static bool read_plan(struct call *call, struct plan *plan)
{
	const char *crypto, *idle, *why;
	json_int_t inside, outside;
	json_t *threads, *entries;

	plan->uid = plan->gid = -1;
	if (!unpack(call, call->request, "{s:s,s:s,s:I,s:I,s:I,s?{s:I,s:I},s:o,s:o}", "crypto",
		    &crypto, "idle", &idle, "inside_table", &inside, "outside_table", &outside,
		    "timestamp_floor_ms", &plan->timestamp_floor_ms, "user", "uid", &plan->uid,
		    "gid", &plan->gid, "threads", &threads, "devices", &entries) ||
	    !check_range(call, "inside_table", inside, 1, UINT32_MAX) ||
	    !check_range(call, "outside_table", outside, 1, UINT32_MAX) ||
	    !check_range(call, "timestamp_floor_ms", plan->timestamp_floor_ms, 0, INT64_MAX / 2) ||
	    !read_placement(call, threads, &plan->placement) ||
	    !read_devices(call, entries, plan) ||
	    !read_hugepages(call, json_object_get(call->request, "hugepages"), plan))
		return false;
	plan->tables[INSIDE] = inside;
	plan->tables[OUTSIDE] = outside;
	plan->may_sleep = strcmp(idle, "poll") != 0;
	plan->aead = aead_select(crypto, &why);
	return plan->aead || fail(&call->error, "%s", why);
}

/* Whose buffers a device receives into. */
static unsigned node_of(const struct device_config *device)
{
	int node = device_node(device);

	return node >= 0 ? (unsigned)node : rte_socket_id();
}

/*
 * Any node's buffers may fill all the stages and every device's transmit queues. The agent reserves
 * hugepages by a bound on this, in hardware/memory.py.
 */
static unsigned buffers_per_node(const struct plan *plan)
{
	unsigned per_instance = 0;

	for (unsigned i = 0; i < plan->device_count; i++)
		per_instance += device_buffers_per_queue(&plan->devices[i]);
	return placement_buffers(&plan->placement) + per_instance * plan->placement.instance_count;
}

static bool start_dpdk(struct plan *plan, struct error *error)
{
	struct dpdk_plan *dpdk = &plan->dpdk;
	unsigned largest_mtu = 0, buffers = buffers_per_node(plan);

	for (unsigned i = 0; i < plan->device_count; i++)
		largest_mtu = RTE_MAX(largest_mtu, plan->devices[i].mtu);
	for (unsigned i = 0; i < plan->placement.worker_count; i++)
		CPU_SET(plan->placement.seats[i].core, &dpdk->busy_cores);
	dpdk->plain_megabytes = buffers_megabytes(buffers);
	return process_start_dpdk(dpdk, error) && buffers_init(buffers, largest_mtu, error);
}

static bool open_devices(struct plan *plan, struct error *error)
{
	for (unsigned i = 0; i < plan->device_count; i++) {
		struct device_config *config = &plan->devices[i];

		config->queues = plan->placement.instance_count;
		config->may_sleep = plan->may_sleep;
		config->pool = buffers_on_node(node_of(config), buffers_per_node(plan), error);

		struct device *device = config->pool ? device_open(config, error) : NULL;

		if (!device)
			return false;
		trunk_add(device, config);
	}
	return true;
}

/* Returns the descriptor that mirror_open() does. */
static int open_mirror(const struct plan *plan, const struct user *user, struct error *error)
{
	int helper_socket = neighbour_helper_start(user, error);

	return helper_socket < 0 ? -1 : mirror_open(plan->tables, helper_socket, error);
}

static bool give_up_root(const struct user *user, struct error *error)
{
	return process_become(user, "=", error) && sandbox_enter(error);
}

static const struct user *user_of(const struct plan *plan, struct user *user)
{
	*user = (struct user){ plan->uid, plan->gid };
	return plan->uid >= 0 ? user : NULL;
}

/* What `prepare` leaves for `start`. */
static struct {
	json_t *request; /* which holds the plan's texts */
	struct plan plan;
	int netlink_fd;
} prepared;

bool command_prepare(struct call *call)
{
	struct plan *plan = &prepared.plan;

	if (daemon_state.has_tried_to_start)
		return fail(&call->error, "A dataplane starts only once; run another.");
	*plan = (struct plan){ 0 };
	if (!read_plan(call, plan))
		return false;
	daemon_state.has_tried_to_start = true;
	rcu_init();
	punt_queues_init();
	prepared.netlink_fd = open_mirror(plan, user_of(plan, &(struct user){ 0 }), &call->error);
	if (prepared.netlink_fd < 0 || !start_dpdk(plan, &call->error))
		return false;
	prepared.request = json_incref(call->request);
	return true;
}

static bool start_as_planned(struct call *call, struct plan *plan)
{
	const struct user *user = user_of(plan, &(struct user){ 0 });

	if (!open_devices(plan, &call->error) ||
	    !threads_start(&plan->placement, plan->aead, plan->may_sleep, &call->error) ||
	    (user && !give_up_root(user, &call->error)))
		return false;
	if (!mirror_start(&call->error))
		return false;
	timestamp_set_floor(plan->timestamp_floor_ms, clock_now());
	daemon_watch_dataplane(prepared.netlink_fd);
	daemon_state.crypto = plan->aead->name;
	daemon_state.is_started = true;
	return true;
}

bool command_start(struct call *call)
{
	if (!prepared.request && !command_prepare(call))
		return false;

	bool is_started = start_as_planned(call, &prepared.plan);

	json_decref(prepared.request);
	prepared.request = NULL;
	return is_started;
}

bool command_commit(struct call *call)
{
	json_int_t revision, ticket = 0;
	int call_peers = false;

	if (!unpack(call, call->request, "{s:I,s?b,s?I}", "revision", &revision, "call_peers",
		    &call_peers, "ticket", &ticket) ||
	    !check_range(call, "revision", revision, 1, INT64_MAX))
		return false;
	if (!ticket)
		ticket = (json_int_t)mirror_take_ticket();
	if (!mirror_is_in_force(ticket)) { /* to wait here would hold up all else */
		put_number(put_object(call->reply, "again"), "ticket", ticket);
		return true;
	}
	for (uint32_t id = 1; call_peers && id < PEER_IDS; id++)
		if (peer_by_id(id))
			timers_start_initiating(peer_by_id(id));
	daemon_state.revision = revision;
	publish(&is_configured, true);
	return true;
}
