#include "ports.h"

#include <err.h>
#include <rte_eal.h>

#include "turns.h"
#include "vlan.h"

/* A NIC's two rings hold buffers too. */
enum { POOL_SIZE = 2047, POOL_CACHE = 512, WORD_ROOM = 320 };

/* NULL for a memif socket. */
static const char *nic_address(const char *device)
{
	return strncmp(device, "pci:", strlen("pci:")) ? NULL : device + strlen("pci:");
}

static void describe_device(char *word, const struct ports_config *config, int index)
{
	const char *device = config->devices[index];
	bool abstract = device[0] == '@';

	if (nic_address(device))
		snprintf(word, WORD_ROOM, "--allow=%s", nic_address(device));
	else
		snprintf(word, WORD_ROOM,
			 "--vdev=net_memif%d,role=client,id=0,mac=02:00:00:00:0%d:02,socket=%s,"
			 "socket-abstract=%s,rsize=%u,bsize=%u",
			 index, index + 1, device + abstract, abstract ? "yes" : "no",
			 config->log2_ring, config->buffer_size);
}

static void start_eal(const struct ports_config *config)
{
	char core[32], devices[MAX_LINKS][WORD_ROOM];
	char *words[16] = { "wgload", core, "--no-telemetry", "--log-level=*:error" };
	int count = 4;
	bool has_card = false;

	snprintf(core, sizeof core, "--lcores=0@%u", config->core);
	for (int i = 0; i < MAX_LINKS && config->devices[i]; i++) {
		describe_device(words[count++] = devices[i], config, i);
		has_card |= nic_address(config->devices[i]) != NULL;
	}
	if (has_card) {
		words[count++] = "--in-memory";
	} else {
		words[count++] = "--no-huge";
		words[count++] = "-m128";
		words[count++] = "--no-pci";
		words[count++] = "--no-shconf";
		words[count++] = "--file-prefix=wgload";
	}
	rte_openlog_stream(stderr);
	if (rte_eal_init(count, words) < 0)
		errx(2, "cannot start DPDK%s: %s", has_card ? " (are there free hugepages?)" : "",
		     rte_strerror(rte_errno));
}

static void open_port(struct link *link, int index, const struct ports_config *config)
{
	const char *nic = nic_address(config->devices[index]);
	struct rte_eth_conf conf = { 0 };
	struct rte_eth_link state;
	uint16_t rx_ring = 1u << config->log2_ring, tx_ring = rx_ring;
	double deadline = now() + config->timeout;
	char memif[16];

	snprintf(memif, sizeof memif, "net_memif%d", index);
	link->same_core = config->same_core;
	link->is_nic = nic;
	if (rte_eth_dev_get_port_by_name(nic ? nic : memif, &link->port))
		errx(2, "%s: DPDK has no such port%s", link->name,
		     nic ? "; is the NIC bound to vfio-pci?" : "");
	if (nic && config->buffer_size > RTE_MBUF_DEFAULT_DATAROOM)
		conf.rxmode.mtu = 9000;

	/* net_memif takes its fast paths when mbufs and ring buffers are of one size. */
	unsigned room = nic ? RTE_MAX(config->buffer_size, (unsigned)RTE_MBUF_DEFAULT_DATAROOM) :
			      config->buffer_size;

	link->pool =
		rte_pktmbuf_pool_create(link->name, POOL_SIZE + (nic ? 2 * rx_ring : 0), POOL_CACHE,
					0, RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY);
	if (!link->pool || rte_eth_dev_configure(link->port, 1, 1, &conf) ||
	    (nic && rte_eth_dev_adjust_nb_rx_tx_desc(link->port, &rx_ring, &tx_ring)) ||
	    rte_eth_rx_queue_setup(link->port, 0, rx_ring, SOCKET_ID_ANY, NULL, link->pool) ||
	    rte_eth_tx_queue_setup(link->port, 0, tx_ring, SOCKET_ID_ANY, NULL) ||
	    rte_eth_macaddr_get(link->port, &link->mac))
		errx(2, "%s: cannot set up the port", link->name);
	link->ring_size = rx_ring;
	if (config->vlan)
		vlan_attach(link->port, &config->vlan);
	if (rte_eth_dev_start(link->port))
		errx(2, "%s: %s", link->name,
		     nic ? "the NIC does not start" : "no memif server on the socket");
	while (rte_eth_link_get_nowait(link->port, &state) || !state.link_status) {
		if (now() > deadline)
			errx(2, "%s: the link did not come up", link->name);
		sleep_for(0.01);
	}
}

void ports_open(const struct ports_config *config, struct link *lan, struct link *wan,
		struct link *second_lan)
{
	struct link *links[MAX_LINKS] = { lan, wan, second_lan };

	*lan = (struct link){ .name = "lan", .ip = LAN_RIG_IP, .gateway_ip = LAN_GATEWAY_IP };
	*wan = (struct link){ .name = "wan", .ip = WAN_RIG_IP, .gateway_ip = WAN_GATEWAY_IP };
	*second_lan = (struct link){ .name = "second-lan",
				     .ip = SECOND_LAN_RIG_IP,
				     .gateway_ip = SECOND_LAN_GATEWAY_IP };
	start_eal(config);
	for (int i = 0; i < MAX_LINKS && config->devices[i]; i++)
		open_port(links[i], i, config);
	if (config->same_core)
		turns_begin();
}

void ports_close(void)
{
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port)
	rte_eth_dev_stop(port);
}

uint64_t port_missed(const struct link *link)
{
	struct rte_eth_stats stats = { 0 };

	if (link->is_nic)
		rte_eth_stats_get(link->port, &stats);
	return stats.imissed + stats.rx_nombuf;
}
