#include "devices/pci/ethdev.h"

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <stdlib.h>

#include "base/memory.h"
#include "devices/pci/ethdev_receive.h"
#include "devices/pci/ethdev_reset.h"
#include "devices/pci/inline_driver.h"
#include "devices/pci/pci.h"

static uint16_t ethdev_transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
				uint16_t count)
{
	if (unlikely(device->ipsec))
		return inline_transmit(device->ipsec, queue, frames, count);
	return rte_eth_tx_burst(ethdev_of(device)->port, queue, frames, count);
}

static bool ethdev_link_is_up(struct device *device)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(ethdev_of(device)->port, &link) == 0 && link.link_status;
}

static uint16_t ethdev_active_queues(struct device *device)
{
	return device->queues;
}

/* i40e's counts of losses wrap at 32 bits. */
static void catch_up(uint64_t *total, uint64_t reading)
{
	*total += (uint32_t)(reading - *total);
}

static struct device_losses ethdev_losses(struct device *device)
{
	struct ethdev *ethdev = ethdev_of(device);
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(ethdev->port, &stats))
		return ethdev->losses;
	for (size_t i = 0; ethdev->traits.counts_overflow_by_queue && i < RTE_DIM(stats.q_errors);
	     i++)
		stats.imissed += stats.q_errors[i];
	/* Not rx_nombuf: that counts attempts, and a frame that they cost is also in imissed. */
	catch_up(&ethdev->losses.overflow, stats.imissed);
	catch_up(&ethdev->losses.unusable, stats.ierrors);
	return ethdev->losses;
}

static void ethdev_close(struct device *device)
{
	struct ethdev *ethdev = ethdev_of(device);
	struct rte_eth_dev_info info;
	bool known = rte_eth_dev_info_get(ethdev->port, &info) == 0;

	reset_events_ignore(ethdev);
	receivers_destroy(ethdev);
	rte_eth_dev_stop(ethdev->port);
	if (device->ipsec)
		inline_ipsec_close(device->ipsec);
	rte_eth_dev_close(ethdev->port);
	if (known)
		rte_dev_remove(info.device);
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
};

bool is_ethdev(const struct device *device)
{
	return device->ops == &ethdev_ops;
}

static bool has_inline_ipsec(const struct ethdev *ethdev, const struct device_config *config,
			     const struct rte_eth_dev_info *info)
{
	return config->inline_ipsec && inline_driver_is_offered(ethdev->port, info);
}

/* The next three return 0 or a negative errno, as DPDK does. */

/*
 * No offload but IPsec is asked for. Any for transmitting turns the vector path off, but for
 * fast-free, and that needs every buffer to be from one pool.
 */
static int configure(struct ethdev *ethdev, const struct device_config *config,
		     const struct rte_eth_dev_info *info, bool with_interrupts)
{
	struct rte_eth_conf conf = { .rxmode.mtu = config->mtu, .intr_conf.rxq = with_interrupts };
	uint64_t hashed =
		(RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info->flow_type_rss_offloads;
	uint16_t offered = RTE_MIN(RTE_MIN(info->max_rx_queues, info->max_tx_queues),
				   ethdev->traits.most_queues);

	/* Without RSS, nothing keeps a card's flow on one queue. A virtual device's sender does. */
	if (!hashed && pci_address(config->name))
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

static bool set_mac(uint16_t port, const struct device_config *config, struct error *error)
{
	struct rte_ether_addr own = { 0 }, wanted = config->mac;

	if (!rte_eth_macaddr_get(port, &own) && rte_is_same_ether_addr(&own, &wanted))
		return true;

	int status = rte_eth_dev_default_mac_addr_set(port, &wanted);

	/* A virtual device that cannot set this filter has none. An ENA has one all the same. */
	if (!status || (status == -ENOTSUP && !pci_address(config->name)))
		return true;
	return fail(error,
		    "%s has the MAC " RTE_ETHER_ADDR_PRT_FMT " and refuses the port's (%s). Remove"
		    " the port, see that the NIC is on its kernel driver, and add the port again.",
		    config->name, RTE_ETHER_ADDR_BYTES(&own), rte_strerror(-status));
}

static bool start(struct ethdev *ethdev, const struct device_config *config,
		  const struct rte_eth_dev_info *info, bool with_interrupts, struct error *error)
{
	int status = prepare(ethdev, config, info, with_interrupts);

	if (status)
		return refuse_start(config, status, error);
	if (!set_mac(ethdev->port, config, error))
		return false;
	/* A virtual function may refuse this, or ignore it. Its multicast list then serves. */
	rte_eth_allmulticast_enable(ethdev->port);
	/* No sooner: iavf resets itself to get more queues. */
	status = reset_events_follow(ethdev);
	if (!status)
		status = rte_eth_dev_start(ethdev->port);
	if (status)
		return refuse_start(config, status, error);
	receivers_create(ethdev, with_interrupts);
	return true;
}

static bool bring_up(struct ethdev *ethdev, const struct device_config *config, struct error *error)
{
	struct rte_eth_dev_info info;
	int status = rte_eth_dev_info_get(ethdev->port, &info);

	if (status)
		return fail(error, "DPDK cannot query %s: %s", config->name, rte_strerror(-status));
	if (config->mtu > info.max_mtu)
		return fail(error, "%s takes an MTU of at most %u; lower the port's mtu.",
			    config->name, info.max_mtu);

	ethdev->traits = driver_traits(info.driver_name);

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

struct ethdev *ethdev_start(uint16_t port, const struct device_config *config, struct error *error)
{
	struct ethdev *ethdev = allocate(sizeof *ethdev);

	ethdev->device.ops = &ethdev_ops;
	ethdev->port = port;
	ethdev->may_chain = config->mtu > RTE_ETHER_MTU;
	if (bring_up(ethdev, config, error))
		return ethdev;
	ethdev_close(&ethdev->device);
	return NULL;
}
