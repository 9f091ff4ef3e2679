/*
 * What ports and tunnels have in common: a kind, zones, an MTU and a TAP or TUN interface in Linux.
 * The control thread writes it. An interface keeps its kind and its zones for as long as its id.
 */
#pragma once

#include <net/if.h>

#include "base/atomics.h"
#include "base/error.h"
#include "net/address.h"

enum zone { INSIDE, OUTSIDE, ZONES };

/* Sets of zones. A one-armed port is in both. */
enum zones {
	ONLY_INSIDE = 1 << INSIDE,
	ONLY_OUTSIDE = 1 << OUTSIDE,
	BOTH_ZONES = ONLY_INSIDE | ONLY_OUTSIDE
};

enum interface_kind { KIND_PORT, KIND_WIREGUARD, KIND_ESP, INTERFACE_KINDS };

/*
 * Ports take the ids below PORT_IDS, and tunnels the rest. There are twice as many as can be in
 * use, so an id returns only after a thousand others have been taken.
 */
enum { PORT_IDS = 2048, MAX_TUNNELS = 1024, INTERFACE_IDS = PORT_IDS + 2 * MAX_TUNNELS };
enum { FIRST_TUNNEL_ID = PORT_IDS, NO_INTERFACE = UINT16_MAX };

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
	uint8_t kind, zones;
	_Atomic uint16_t mtu;
	_Atomic bool admits_transit; /* a tunnel takes packets from other tunnels' prefixes */
	_Atomic bool clamps_mss;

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
	return interface->kind == KIND_PORT;
}

/* For the id in a packet's metadata, whose interface may have gone. */
static inline bool is_port_id(unsigned id)
{
	return id < PORT_IDS;
}

static inline bool in_zone(const struct interface *interface, enum zone zone)
{
	return interface->zones & 1U << zone;
}

/* The rest is for the control thread. */
void interface_register(struct interface *interface);
void interface_unregister(struct interface *interface);
void interface_rename(struct interface *interface, const char *name);
void interface_set_linux_index(struct interface *interface, unsigned index);

/* Gives a new tunnel of either protocol its name, zone and id; the second call unregisters it. */
bool interface_init_tunnel(struct interface *interface, enum interface_kind kind, const char *name,
			   struct error *error);
void interface_retire_tunnel(struct interface *interface);

struct interface *interface_by_name(const char *name);
struct interface *interface_by_linux_index(unsigned index);

void interface_add_address(struct interface *interface, struct own_address address);
void interface_forget_addresses(struct interface *interface);

/*
 * An address of the interface to send to `destination` from: on its subnet if there is one, and
 * never link-local. NULL if there is none, or no interface.
 */
const struct address *interface_source(const struct interface *interface,
				       const struct address *destination);
const struct address *zone_source(enum zone zone, const struct address *destination);
