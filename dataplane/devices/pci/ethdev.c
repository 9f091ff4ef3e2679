#include "devices/pci/ethdev.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "devices/pci/bond.h"
#include "devices/pci/ethdev_receive.h"
#include "devices/pci/inline_driver.h"
#include "devices/pci/pci.h"
#include "devices/pci/upkeep.h"

static uint16_t ethdev_transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
				uint16_t count)
{
	struct ethdev *ethdev = ethdev_of(device);

	if (ethdev->bond)
		return bond_transmit(ethdev->bond, queue, frames, count);
	if (unlikely(device->ipsec))
		return inline_transmit(device->ipsec, queue, frames, count);
	return rte_eth_tx_burst(ethdev->port, queue, frames, count);
}

static bool ethdev_link_is_up(struct device *device)
{
	struct ethdev *ethdev = ethdev_of(device);

	return ethdev->bond ? bond_is_up(ethdev->bond) : nic_link(ethdev->nics).is_up;
}

static uint16_t ethdev_active_queues(struct device *device)
{
	return device->queues;
}

static struct device_losses ethdev_losses(struct device *device)
{
	struct ethdev *ethdev = ethdev_of(device);
	struct device_losses all = { 0 };

	for (unsigned i = 0; i < ethdev->nic_count; i++) {
		struct device_losses losses = nic_losses(&ethdev->nics[i]);

		all.overflow += losses.overflow;
		all.unusable += losses.unusable;
	}
	return all;
}

static void ethdev_close(struct device *device)
{
	struct ethdev *ethdev = ethdev_of(device);

	receivers_destroy(ethdev);
	if (ethdev->bond)
		bond_destroy(ethdev->bond);
	else
		rte_eth_dev_stop(ethdev->port);
	if (device->ipsec)
		inline_ipsec_close(device->ipsec);
	for (unsigned i = 0; i < ethdev->nic_count; i++)
		nic_close(&ethdev->nics[i]);
	if (ethdev->multicast_table >= 0)
		close(ethdev->multicast_table);
	free(ethdev);
}

static const struct device_ops ethdev_ops = {
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
	.is_backed_up = ethdev_is_backed_up,
	.backlog = ethdev_backlog,
	.wakeup_fd = ethdev_wakeup_fd,
	.link_is_up = ethdev_link_is_up,
	.active_queues = ethdev_active_queues,
	.losses = ethdev_losses,
	.close = ethdev_close,
	.add_port = ethdev_add_port,
	.remove_port = ethdev_remove_port,
	.tend = ethdev_tend,
};

bool is_ethdev(const struct device *device)
{
	return device->ops == &ethdev_ops;
}

static bool has_inline_ipsec(const struct ethdev *ethdev, const struct device_config *config,
			     const struct rte_eth_dev_info *info)
{
	/* An SA would have to be on every member, which the bonding driver does not offer. */
	return config->inline_ipsec && !ethdev->bond &&
	       inline_driver_is_offered(ethdev->port, info);
}

/* The next three return 0 or a negative errno, as DPDK does. */

/*
 * No offload but IPsec, and a VLAN filter that cannot be avoided, is asked for. Any for
 * transmitting turns the vector path off, but for fast-free, and that needs every buffer to be from
 * one pool.
 */
static int configure(struct ethdev *ethdev, const struct device_config *config,
		     const struct rte_eth_dev_info *info, bool with_interrupts)
{
	struct rte_eth_conf conf = { .rxmode.mtu = config->mtu, .intr_conf.rxq = with_interrupts };
	uint64_t hashed =
		(RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info->flow_type_rss_offloads;
	uint16_t offered = RTE_MIN(RTE_MIN(info->max_rx_queues, info->max_tx_queues),
				   ethdev->traits.most_queues);

	/* Without RSS, nothing keeps a NIC's flow on one queue. A virtual device's sender does. */
	if (!hashed && pci_address(ethdev->nics[0].name))
		offered = 1;
	ethdev->device.queues = RTE_MIN(config->queues, offered);
	if (ethdev->traits.needs_power_of_two_queues)
		ethdev->device.queues = rte_align32prevpow2(ethdev->device.queues);
	if (ethdev->device.queues > 1 && hashed) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashed;
	}
	if (has_inline_ipsec(ethdev, config, info)) {
		conf.rxmode.offloads = INLINE_RX_OFFLOADS;
		conf.txmode.offloads = INLINE_TX_OFFLOADS;
	}
	ethdev->filters_vlans = ethdev->traits.filters_vlans &&
				info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	if (ethdev->filters_vlans)
		conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	return rte_eth_dev_configure(ethdev->port, ethdev->device.queues, ethdev->device.queues,
				     &conf);
}

static int set_up_queues(struct ethdev *ethdev, struct rte_mempool *pool,
			 const struct rte_eth_dev_info *info)
{
	struct rte_eth_rxconf receive = info->default_rxconf;
	struct rte_eth_txconf transmit = info->default_txconf;
	uint16_t port = ethdev->port;
	unsigned node = (unsigned)rte_eth_dev_socket_id(port);

	if (ethdev->traits.vector_threshold) {
		receive.rx_free_thresh = ethdev->traits.vector_threshold;
		transmit.tx_rs_thresh = transmit.tx_free_thresh = ethdev->traits.vector_threshold;
	}
	receive.rx_drop_en =
		ethdev->device.queues > 1; /* a full queue must not hold up the others */
	/* The pool has buffers for one whole ring. */
	ethdev->receive_ring = ETHDEV_RECEIVE_RING / (ethdev->traits.has_two_receive_rings ? 2 : 1);
	ethdev->transmit_ring = ETHDEV_TRANSMIT_RING;

	int status = rte_eth_dev_adjust_nb_rx_tx_desc(port, &ethdev->receive_ring,
						      &ethdev->transmit_ring);

	for (uint16_t queue = 0; !status && queue < ethdev->device.queues; queue++) {
		status = rte_eth_rx_queue_setup(port, queue, ethdev->receive_ring, node, &receive,
						pool);
		if (!status)
			status = rte_eth_tx_queue_setup(port, queue, ethdev->transmit_ring, node,
							&transmit);
	}
	return status;
}

static int prepare(struct ethdev *ethdev, const struct device_config *config,
		   const struct rte_eth_dev_info *info, bool with_interrupts)
{
	int status = configure(ethdev, config, info, with_interrupts);

	if (!status && ethdev->traits.needs_mtu_call)
		status = rte_eth_dev_set_mtu(ethdev->port, config->mtu);
	return status ? status : set_up_queues(ethdev, config->pool, info);
}

static bool refuse_start(const struct device_config *config, int status, struct error *error)
{
	return fail(error, "DPDK cannot start %s with an MTU of %u and %u queues: %s", config->name,
		    config->mtu, config->queues, rte_strerror(-status));
}

static bool start(struct ethdev *ethdev, const struct device_config *config,
		  const struct rte_eth_dev_info *info, bool with_interrupts, struct error *error)
{
	int status = prepare(ethdev, config, info, with_interrupts);

	if (status)
		return refuse_start(config, status, error);
	if (!ethdev->bond) {
		if (!nic_set_mac(ethdev->nics, config->mac, error))
			return false;
		/* A virtual function may refuse or ignore this. Its multicast list then serves. */
		rte_eth_allmulticast_enable(ethdev->port);
		/* No sooner: iavf resets itself to get more queues. */
		status = nic_follow_resets(ethdev->nics);
	}
	if (!status)
		status = rte_eth_dev_start(ethdev->port);
	/* The bonding driver configures its members only as it starts. */
	for (unsigned i = 0; ethdev->bond && !status && i < ethdev->nic_count; i++)
		status = nic_follow_resets(&ethdev->nics[i]);
	if (status)
		return refuse_start(config, status, error);
	receivers_create(ethdev, with_interrupts);
	if (ethdev->bond)
		bond_start(ethdev->bond);
	return true;
}

static bool bring_up(struct ethdev *ethdev, const struct device_config *config, struct error *error)
{
	struct rte_eth_dev_info info;
	int status = rte_eth_dev_info_get(ethdev->port, &info);

	if (status)
		return fail(error, "DPDK cannot query %s: %s", config->name, rte_strerror(-status));

	bool with_interrupts =
		config->may_sleep && config->queues <= ethdev->traits.most_waking_queues;

	if (!(with_interrupts && start(ethdev, config, &info, true, error)) &&
	    !start(ethdev, config, &info, false, error))
		return false;
	if (!has_inline_ipsec(ethdev, config, &info))
		return true;
	ethdev->device.ipsec = inline_ipsec_open(ethdev->port, ethdev->device.queues,
						 ethdev->transmit_ring, error);
	return ethdev->device.ipsec;
}

static bool open_nics(struct ethdev *ethdev, const uint16_t *ports,
		      const struct device_config *config, struct error *error)
{
	const struct bond_config *bond = &config->bond;

	if (!bond->member_count) {
		ethdev->nic_count = 1;
		if (!nic_open(ethdev->nics, config->name, ports[0], config->mtu, error))
			return false;
		ethdev->traits = ethdev->nics[0].traits;
		return true;
	}
	ethdev->traits = (struct driver_traits){ .most_queues = UINT16_MAX };
	for (unsigned i = 0; i < bond->member_count; i++) {
		struct nic *nic = &ethdev->nics[ethdev->nic_count++];

		if (!nic_open(nic, bond->members[i], ports[i], config->mtu, error))
			return false;
		ethdev->traits = driver_traits_common(ethdev->traits, nic->traits);
	}
	return bond_create(ethdev, config, error);
}

struct ethdev *ethdev_start(const uint16_t *ports, const struct device_config *config,
			    struct error *error)
{
	struct ethdev *ethdev = allocate(sizeof *ethdev);

	ethdev->device.ops = &ethdev_ops;
	ethdev->port = ports[0];
	ethdev->may_chain = config->mtu > RTE_ETHER_MTU;
	ethdev->multicast_table = multicast_table_open();
	if (ethdev->multicast_table < 0)
		warn("cannot read Linux's multicast groups, which an SR-IOV function needs");
	if (open_nics(ethdev, ports, config, error) && bring_up(ethdev, config, error))
		return ethdev;
	ethdev_close(&ethdev->device);
	return NULL;
}
