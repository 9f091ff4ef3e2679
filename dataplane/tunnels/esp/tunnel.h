/* An IPsec tunnel. The control thread writes it, and frees it through retire(). */
#pragma once

#include "policy/sources.h"
#include "tunnels/esp/sa.h"

struct subnets {
	struct prefix_table table; /* to the tunnel's id */
	struct prefix_list list;   /* for the control thread alone */
};

struct esp_tunnel {
	struct interface interface;
	struct sa **_Atomic outbound; /* the newest first, and then NULL; replaced whole */
	struct subnets local, remote;

	/* For the control thread alone. */
	bool is_disabled;
	uint16_t mtu_ceiling; /* 0 if the MTU is fixed; else tunnels/esp/mtu.h keeps it */
	struct sa *newest_sa; /* of both directions */
};

struct esp_tunnel_config {
	const char *name;
	uint16_t mtu;
	bool clamp_mss;
	struct prefix_list local_subnets, remote_subnets;
	bool is_disabled, admit_transit;
};

static inline struct esp_tunnel *as_esp_tunnel(struct interface *interface)
{
	return interface && interface->kind == KIND_ESP ? (struct esp_tunnel *)interface : NULL;
}

/* NULL for any other interface, and for a tunnel that has gone. */
static inline struct esp_tunnel *esp_tunnel_by_id(unsigned interface_id)
{
	return as_esp_tunnel(interface_by_id(interface_id));
}

static inline struct claimant esp_claimant(const struct esp_tunnel *tunnel)
{
	return (struct claimant){ ROUTE_TO_TUNNEL | tunnel->interface.id, &tunnel->interface,
				  &tunnel->remote.table };
}

static inline bool esp_tunnel_is_up(const struct esp_tunnel *tunnel, instant_t now)
{
	for (struct sa *const *sa = acquire(&tunnel->outbound); *sa; sa++)
		if (sa_can_send(*sa, now))
			return true;
	return false;
}

/* The rest is for the control thread. A change leaves the SAs that the tunnel would still take. */
struct esp_tunnel *esp_tunnel_set(const struct esp_tunnel_config *config, struct error *error);
void esp_tunnel_remove(struct esp_tunnel *tunnel);

/* Whether each traffic selector lies within one of that side's subnets. */
bool esp_tunnel_covers(const struct esp_tunnel *tunnel, struct selectors local,
		       struct selectors remote);
