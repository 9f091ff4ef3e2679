/*
 * penstock-cable PLAN: tries two ports that a cable joins, with the code that the dataplane drives
 * them with. `penstock selftest --cable` writes the plan, and reads the JSON that this prints.
 */
#include <err.h>
#include <unistd.h>

#include "base/rcu.h"
#include "control/commands/commands.h"
#include "control/commands/nic_status.h"
#include "control/process.h"
#include "devices/pci/ethdev.h"
#include "devices/pci/pci.h"
#include "packet/buffers.h"
#include "programs/cable/cable.h"

enum { ENDS = 2, QUEUES = 2, BUFFERS = 16383, LINK_PATIENCE_MS = 20000, LOAD_MS = 1000 };
enum { SHORTEST_FRAME = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN };

static struct device_config configs[ENDS];
static struct device *devices[ENDS];

static void read_plan(json_t *plan, struct dpdk_plan *dpdk)
{
	const char *macs[ENDS];
	json_t *hugepages, *entry;
	int mtu, core, node, megabytes;
	size_t i;

	if (json_unpack(plan, "{s:[ss],s:[ss],s:i,s:i,s:o}", "devices", &configs[0].name,
			&configs[1].name, "macs", &macs[0], &macs[1], "mtu", &mtu, "core", &core,
			"hugepages", &hugepages))
		errx(2, "run this through `penstock selftest --cable`");
	CPU_SET(core, &dpdk->busy_cores);
	json_array_foreach(hugepages, i, entry) if (!json_unpack(entry, "{s:i,s:i}", "node", &node,
								 "megabytes", &megabytes))
		dpdk->huge_megabytes[(unsigned)node % RTE_MAX_NUMA_NODES] = megabytes;
	for (i = 0; i < ENDS; i++) {
		rte_ether_unformat_addr(macs[i], &configs[i].mac);
		configs[i].mtu = mtu;
		configs[i].queues = QUEUES;
		configs[i].may_sleep = true;
		if (pci_address(configs[i].name))
			dpdk->nics[dpdk->nic_count++] = pci_address(configs[i].name);
	}
}

static void open_devices(const struct dpdk_plan *dpdk)
{
	struct error error;

	rcu_init();
	if (!process_start_dpdk(dpdk, &error) || !buffers_init(BUFFERS, configs[0].mtu, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	for (unsigned i = 0; i < ENDS; i++) {
		configs[i].pool = frame_pool;
		devices[i] = device_open(&configs[i], &error);
		if (!devices[i])
			errx(EXIT_FAILURE, "%s", error.text);
	}
}

static bool links_come_up(void)
{
	for (instant_t end = clock_now() + LINK_PATIENCE_MS; clock_now() < end; usleep(10000))
		if (devices[0]->ops->link_is_up(devices[0]) &&
		    devices[1]->ops->link_is_up(devices[1]))
			return true;
	return false;
}

static json_t *describe(struct crossing crossing, unsigned frame_len)
{
	json_t *result =
		json_pack("{s:i,s:i,s:f}", "frame", frame_len, "queues",
			  __builtin_popcountll(crossing.queues), "seconds", crossing.seconds);

	put_number(result, "sent", crossing.sent);
	put_number(result, "arrived", crossing.arrived);
	put_number(result, "damaged", crossing.damaged);
	put_number(result, "reordered", crossing.reordered);
	return result;
}

/* Says how the port receives what the other sends. */
static void try_port(json_t *port, unsigned end)
{
	const unsigned sizes[] = { SHORTEST_FRAME, RTE_ETHER_HDR_LEN + RTE_ETHER_MTU,
				   RTE_ETHER_HDR_LEN + configs[end].mtu };
	struct cable cable = { devices[!end], devices[end], configs[!end].mac, configs[end].mac };
	struct cable to_group = cable;
	json_t *loads = put_list(port, "loads");
	bool is_heard = false;

	to_group.destination = (struct rte_ether_addr){ { 0x33, 0x33, 0xff, 0, 0, 1 } };
	if (is_ethdev(devices[end]))
		nic_set_multicast(ethdev_of(devices[end])->nics,
				  &(struct multicast_list){ 1, { to_group.destination } },
				  clock_now());
	/* A NIC may say that its link is up a little before it is. */
	for (unsigned tries = 0; tries < 3 && !is_heard; tries++)
		is_heard = cable_cross(cable, SHORTEST_FRAME, 0).arrived;
	put_number(port, "lone", cable_cross(cable, SHORTEST_FRAME, 0).arrived);
	put_number(port, "multicast", cable_cross(to_group, SHORTEST_FRAME, 0).arrived);
	for (size_t i = 0; is_heard && i < RTE_DIM(sizes) && (!i || sizes[i] > sizes[i - 1]); i++)
		json_array_append_new(loads,
				      describe(cable_cross(cable, sizes[i], LOAD_MS), sizes[i]));
	json_object_set_new(port, "wakes", json_boolean(cable_wakes(cable)));
}

int main(int argc, char **argv)
{
	struct dpdk_plan dpdk = { .plain_megabytes = buffers_megabytes(BUFFERS) };
	json_t *plan = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
	json_t *report = json_pack("[{},{}]");

	read_plan(plan, &dpdk);
	open_devices(&dpdk);
	for (unsigned end = 0; end < ENDS && links_come_up(); end++)
		try_port(json_array_get(report, end), end);
	for (unsigned end = 0; end < ENDS; end++) {
		struct device *device = devices[end];
		json_t *port = json_array_get(report, end);

		json_object_set_new(port, "link_up", json_boolean(device->ops->link_is_up(device)));
		put_number(port, "queues", device->queues);
		add_nic_status(port, device);
	}
	for (unsigned end = 0; end < ENDS; end++)
		devices[end]->ops->close(devices[end]);
	json_dumpf(report, stdout, 0);
	json_decref(report);
	json_decref(plan);
	return puts("") < 0;
}
