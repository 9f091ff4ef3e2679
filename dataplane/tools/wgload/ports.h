/* DPDK's start, and the ports under the links: memif clients, or NICs. */
#ifndef PORTS_H
#define PORTS_H

#include "link.h"

enum { MAX_LINKS = 3 };

struct ports_config {
	/* The LAN's, the WAN's and perhaps the second LAN's: a socket, or pci:ADDRESS. */
	const char *devices[MAX_LINKS];
	unsigned core, log2_ring, buffer_size;
	unsigned vlan; /* on every link, or 0 */
	bool same_core;
	double timeout;
};

/* Pins the process and connects the ports; exits with status 2 if it cannot. */
void ports_open(const struct ports_config *config, struct link *lan, struct link *wan,
		struct link *second_lan);
void ports_close(void);

/* Frames that a NIC had no room for: the rig's loss, not the gateway's. */
uint64_t port_missed(const struct link *link);

#endif
