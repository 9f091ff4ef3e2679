/* The calls into rte_security and rte_flow, in the form that the ixgbe driver takes. */
#pragma once

#include <rte_ethdev.h>

#include "devices/pci/inline_ipsec.h"

/* Only with the checksum does the driver tell the NIC that a packet is IPv4. */
#define INLINE_TX_OFFLOADS (RTE_ETH_TX_OFFLOAD_SECURITY | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM)
#define INLINE_RX_OFFLOADS RTE_ETH_RX_OFFLOAD_SECURITY

bool inline_driver_is_offered(uint16_t dpdk_port, const struct rte_eth_dev_info *info);

bool inline_driver_open(struct inline_ipsec *nic);
void inline_driver_close(struct inline_ipsec *nic);

bool inline_driver_has_cipher(const struct inline_ipsec *nic,
			      const struct inline_sa_config *config);

/* Returns a session, which `config` must outlive, or NULL. Both log why they fail. */
void *inline_driver_add(struct inline_ipsec *nic, const struct inline_sa_config *config);
bool inline_driver_remove(struct inline_ipsec *nic, void *session);
