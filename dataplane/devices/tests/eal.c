#include "devices/tests/eal.h"

#include <err.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <stdlib.h>

#include "base/rcu.h"

void eal_start(void)
{
	char *arguments[] = {
		"test",		  "--no-huge",		"-m", "128", "--no-pci", "--no-shconf",
		"--no-telemetry", "--log-level=*:error"
	};
	cpu_set_t cores;

	/* EAL pins its caller to one core. */
	sched_getaffinity(0, sizeof cores, &cores);
	if (rte_eal_init(RTE_DIM(arguments), arguments) < 0)
		errx(EXIT_FAILURE, "cannot start DPDK: %s", rte_strerror(rte_errno));
	sched_setaffinity(0, sizeof cores, &cores);
	rcu_init();
}

struct rte_mempool *eal_pool(const char *name, unsigned buffers, uint16_t room)
{
	/* On the default ring, threads that share a core end up at one operation a time slice. */
	struct rte_mempool *pool = rte_pktmbuf_pool_create_by_ops(
		name, buffers, 0, 0, RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY, "ring_mt_hts");

	if (!pool)
		errx(EXIT_FAILURE, "cannot make a pool: %s", rte_strerror(rte_errno));
	return pool;
}

struct ethdev *eal_virtual_device(const char *name, const char *arguments,
				  const struct device_config *config, struct error *error)
{
	uint16_t port;

	if (!rte_eal_hotplug_add("vdev", name, arguments) &&
	    !rte_eth_dev_get_port_by_name(name, &port))
		return ethdev_start(&port, config, error);
	fail(error, "DPDK cannot create %s for %s; check that its driver is installed", name,
	     config->name);
	return NULL;
}

struct ethdev *eal_memif_client(const char *path, uint16_t queues, uint16_t buffer_size,
				struct rte_mempool *pool, struct error *error)
{
	static unsigned plugged;
	struct device_config config = {
		.name = path, .mac = { { 2 } }, .mtu = RTE_ETHER_MTU, .queues = queues, .pool = pool
	};
	char name[32], arguments[256];

	snprintf(name, sizeof name, "net_memif_client%u", plugged++);
	/* The driver takes only an absolute path. */
	snprintf(arguments, sizeof arguments,
		 "role=client,id=0,rsize=%u,bsize=%u,socket-abstract=no,socket=%s%s",
		 rte_log2_u32(CLIENT_RING_SLOTS), buffer_size,
		 path[0] == '/' ? "" : "/proc/self/cwd/", path);
	return eal_virtual_device(name, arguments, &config, error);
}
