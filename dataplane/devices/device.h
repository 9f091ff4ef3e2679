/* A device: queues of Ethernet frames in mbufs, in and out. Ports share it by their VLANs. */
#pragma once

#include <rte_ether.h>
#include <rte_mbuf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"

enum { MAX_BOND_MEMBERS = 8, VLAN_IDS = RTE_ETHER_MAX_VLAN_ID + 1 };

enum bond_mode { BOND_LACP, BOND_ACTIVE_BACKUP };

struct bond_config {
	enum bond_mode mode;
	const char *members[MAX_BOND_MEMBERS]; /* each as "pci:0000:3b:00.0" */
	unsigned member_count;
};

struct device_config {
	const char *name; /* "linux:eth1", "memif:/run/lan.sock", "pci:0000:3b:00.0", "bond:up" */
	struct rte_ether_addr mac;
	uint16_t mtu;	   /* the largest IP packet; a VLAN tag fits besides */
	uint16_t queues;   /* wanted each way; the device may offer fewer */
	bool may_sleep;	   /* wakeup_fd() will be asked for */
	bool inline_ipsec; /* wanted; the device may not have it */
	/* Each buffer holds a frame of the MTU after RTE_PKTMBUF_HEADROOM. */
	struct rte_mempool *pool;
	struct bond_config bond; /* of a "bond:" device */
};

/* Frames that never reached receive(), since the device was opened. */
struct device_losses {
	uint64_t overflow; /* the receive queue was full, or there was no buffer */
	uint64_t unusable; /* too long for a buffer, malformed, or an unfinishable offload */
};

struct backlog {
	uint32_t frames, room; /* of a receive queue; both 0 if the device cannot tell */
};

struct device;

/*
 * One thread uses a receive queue, and one, maybe another, a transmit queue; both are RCU readers.
 * Those calls never block. The rest belong to the control thread. None needs a privilege.
 */
struct device_ops {
	/*
	 * Frames as they would be on a wire: checksums finished, no larger segments, a VLAN tag in
	 * place. One that does not fit a buffer may come as a chain, which the caller drops.
	 */
	uint16_t (*receive)(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			    uint16_t room);
	/* Takes the first so many frames, each of one segment; the rest stay the caller's. */
	uint16_t (*transmit)(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			     uint16_t count);
	/* Whether the receive queue is over half full. False if the device cannot tell. */
	bool (*is_backed_up)(struct device *device, uint16_t queue);
	/* For telemetry, so it may take a microsecond. */
	struct backlog (*backlog)(struct device *device, uint16_t queue);
	/*
	 * Once receive() has returned nothing: a descriptor that polls readable when there is more,
	 * or -1 if the device must be polled. Ask before each sleep. The descriptor lasts as long
	 * as the device, so it may be polled while offline for RCU.
	 */
	int (*wakeup_fd)(struct device *device, uint16_t queue);

	bool (*link_is_up)(struct device *device);
	/* How many receive queues, from the first, the far end can fill just now. */
	uint16_t (*active_queues)(struct device *device);
	struct device_losses (*losses)(struct device *device);
	void (*close)(struct device *device); /* once no packet thread runs */

	/* NULL where there is nothing to do; call them through the functions below. */
	bool (*add_port)(struct device *device, uint16_t vlan, unsigned linux_index,
			 struct error *error);
	void (*remove_port)(struct device *device, uint16_t vlan);
	void (*tend)(struct device *device, instant_t now);

	/* As transmit(), for the control thread, beside the packet threads. NULL if it cannot be.
	 */
	uint16_t (*transmit_for_control)(struct device *device, struct rte_mbuf **frames,
					 uint16_t count);
};

struct device {
	const struct device_ops *ops;
	uint16_t queues;  /* each way; a flow stays on one receive queue */
	bool pushes_back; /* a full receive queue holds up the sender, and loses nothing */
	struct inline_ipsec *ipsec; /* NULL unless it was wanted, and the device has it */
};

/* After rte_eal_init() and rcu_init(), as root. Returns a started device, or NULL. */
struct device *device_open(const struct device_config *config, struct error *error);

/*
 * Makes the device receive what a port needs: its VLAN, which is 0 if it is untagged, and the
 * multicast groups of its TAP interface. A second call for a VLAN only changes the interface.
 */
bool device_add_port(struct device *device, uint16_t vlan, unsigned linux_index,
		     struct error *error);
void device_remove_port(struct device *device, uint16_t vlan);

/* At least once a second. Ends the process if a NIC needs a reset. */
void device_tend(struct device *device, instant_t now);

/* What must be known before DPDK starts, or before the pool is made. */

bool device_is_bond(const struct device_config *config); /* by its name */
/* The names of the NICs that DPDK must probe for it. Returns how many. */
unsigned device_nics(const struct device_config *config, const char *names[MAX_BOND_MEMBERS]);
/* How many buffers each of its queues may hold. */
unsigned device_buffers_per_queue(const struct device_config *config);
/* Once DPDK has started: the NUMA node of its first NIC, or -1. */
int device_node(const struct device_config *config);
