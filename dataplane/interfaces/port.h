/*
 * A port: an interface on one VLAN of a device. Ports come and go under traffic.
 *
 * `ports[id]` stays as it is until the last batch that may name the id has left. What outlasts its
 * batch keeps the port's generation too. A port that changes its device, VLAN or zones takes a new
 * id, so that nothing that was routed by the old one can leave by it.
 */
#pragma once

#include "interfaces/trunk.h"

enum { MAX_PORT_MTU = 9216 };

struct port {
	struct trunk *trunk;
	struct capture *_Atomic capture; /* usually NULL; the control thread sets it */
	_Atomic uint32_t generation;	 /* 0 once it has been removed */
	uint16_t vlan;
	struct interface interface;
};

extern struct port ports[PORT_IDS];

/* NULL for any other id, and for a port that has gone. */
static inline struct port *port_by_id(unsigned id)
{
	return is_port_id(id) && acquire(&ports[id].generation) ? &ports[id] : NULL;
}

/* Whether the id still names the port that had this generation. */
static inline bool port_remains(unsigned id, uint32_t generation)
{
	return generation && acquire(&ports[id].generation) == generation;
}

/* For a frame that the rx stage has passed on. */
static inline const struct port *port_of_frame(const struct rte_mbuf *frame)
{
	return &ports[frame->port];
}

/* The rest is for the control thread. */

struct port_config {
	const char *name;
	struct trunk *trunk;
	unsigned vlan;
	enum zones zones;
	unsigned mtu;
};

/* Whether its name and VLAN are free for it, and its MTU fits the device. */
bool port_may_set(const struct port_config *config, struct error *error);
/* Adds or changes the port of that name. Ids are given out from 0. A refusal changes nothing. */
struct port *port_set(const struct port_config *config, struct error *error);
void port_remove(struct port *port);
struct port *port_by_name(const char *name);
