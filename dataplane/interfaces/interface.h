/*
 * What ports and tunnels have in common: a zone, an MTU and a twin in Linux. The control thread
 * writes it. A port lives as long as the process; a tunnel is freed through retire().
 */
#pragma once

#include <net/if.h>

#include "base/atomics.h"
#include "base/error.h"
#include "net/address.h"

enum zone { INSIDE, OUTSIDE, ZONES };

/* Ports take the ids below MAX_PORTS, tunnels those above it. */
enum { MAX_PORTS = 16, MAX_TUNNELS = 1024, INTERFACE_IDS = MAX_PORTS + 2 * MAX_TUNNELS };

struct own_address {
	struct address address;
	uint8_t prefix_length;
};

/* A tunnel's or a peer's counters, as `traffic.collect` last found them. */
struct collected {
	uint64_t rx_bytes, tx_bytes;
};

struct interface {
	uint16_t id;
	uint8_t zone;
	bool is_esp; /* else a port, or a WireGuard tunnel */
	_Atomic uint16_t mtu;
	_Atomic bool admits_transit; /* a tunnel takes packets from other tunnels' prefixes */

	/* For the control thread alone. */
	char name[IF_NAMESIZE];
	unsigned linux_index;
	struct tuntap *tuntap;
	struct own_address *addresses;
	unsigned address_count;
	uint32_t serial; /* 0 until its traffic is first collected */
	struct collected collected;
};

extern struct interface *_Atomic interfaces[INTERFACE_IDS];

static inline struct interface *interface_by_id(unsigned id)
{
	return acquire(&interfaces[id]);
}

static inline bool is_port(const struct interface *interface)
{
	return interface->id < MAX_PORTS;
}

/* The rest is for the control thread. */
void interface_register(struct interface *interface);
void interface_unregister(struct interface *interface);

/* Gives a new tunnel of either protocol its name, zone and id; the second call unregisters it. */
bool interface_init_tunnel(struct interface *interface, const char *name, struct error *error);
void interface_retire_tunnel(struct interface *interface);

struct interface *interface_by_name(const char *name);
struct interface *interface_by_linux_index(unsigned index);

void interface_add_address(struct interface *interface, struct own_address address);
void interfaces_forget_addresses(void);

/*
 * An address of the interface to send to `destination` from: on its subnet if there is one, and
 * never link-local. NULL if there is none.
 */
const struct address *interface_source(const struct interface *interface,
				       const struct address *destination);
const struct address *zone_source(enum zone zone, const struct address *destination);
