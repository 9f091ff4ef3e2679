/*
 * What makes an ethdev a bond. DPDK's bonding driver runs LACP, watches the links and picks each
 * frame's member. It does so on DPDK's interrupt thread, and so does the timer here.
 */
#pragma once

#include "devices/pci/ethdev.h"

enum member_state { MEMBER_DOWN, MEMBER_NEGOTIATING, MEMBER_BACKUP, MEMBER_ACTIVE };

struct member_status {
	enum member_state state;
	struct nic_link link;
	bool has_partner; /* LACPDUs arrive; only then does the rest hold */
	struct rte_ether_addr partner_mac;
	uint16_t partner_key, partner_port;
	uint8_t actor_state, partner_state; /* the bits of IEEE 802.1AX */
};

/* Sets `ethdev->port` and `ethdev->bond`, which must then be destroyed even if this fails. */
bool bond_create(struct ethdev *ethdev, const struct device_config *config, struct error *error);
void bond_start(struct bond *bond);   /* once its port has started */
void bond_destroy(struct bond *bond); /* leaves the members stopped */

uint16_t bond_transmit(struct bond *bond, uint16_t queue, struct rte_mbuf **frames, uint16_t count);
/* For the queue's thread, now and then. */
void bond_drain_unused_members(struct bond *bond, uint16_t queue);

/* Has an active-backup bond show its MAC to the switch, on every port's VLAN. */
void bond_announce(struct bond *bond);

/* These are up to a tenth of a second old. */
struct member_status bond_member_status(struct bond *bond, unsigned member);
bool bond_is_up(struct bond *bond); /* a link alone is not enough: LACP must have agreed */
