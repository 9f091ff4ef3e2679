/* A WireGuard interface. The control thread writes it, and frees it through retire(). */
#pragma once

#include "base/error.h"
#include "base/set.h"
#include "interfaces/interface.h"
#include "net/endpoint.h"
#include "routing/prefix_list.h"
#include "routing/prefix_table.h"
#include "tunnels/wireguard/cookie.h"
#include "tunnels/wireguard/noise.h"

enum { STRANGERS = 8 };

/* An initiator whose key is no peer's. It may explain why a peer is down. */
struct stranger {
	uint8_t public_key[KEY_LEN];
	struct endpoint endpoint;
	instant_t initiated_at; /* 0 if the place is empty */
};

struct tunnel {
	struct interface interface;
	_Atomic uint16_t listen_port;	 /* in network order */
	struct prefix_table allowed_ips; /* to a peer's id */

	/* For the control thread alone. */
	bool claims_routes;
	struct prefix_set reserved; /* the allowed IPs of its disabled peers */
	struct identity identity;
	struct cookie_checker cookies;
	struct set peers;
	unsigned peer_count;
	struct stranger strangers[STRANGERS]; /* the latest */
};

struct tunnel_config {
	const char *name;
	uint8_t private_key[KEY_LEN];
	uint16_t listen_port, mtu;
	bool clamp_mss, claim_routes, admit_transit;
};

/* Interface ids by UDP port, in network order; 0, which is a port's id, stands for none. */
extern _Atomic uint16_t tunnels_by_port[UINT16_MAX + 1];

/* NULL for any other interface, and for a tunnel that has gone. */
static inline struct tunnel *tunnel_by_id(unsigned interface_id)
{
	struct interface *interface =
		is_port_id(interface_id) ? NULL : interface_by_id(interface_id);

	return interface && interface->kind == KIND_WIREGUARD ? (struct tunnel *)interface : NULL;
}

static inline struct tunnel *tunnel_by_port(uint16_t port)
{
	return tunnel_by_id(acquire(&tunnels_by_port[port]));
}

/* The rest is for the control thread. */
struct tunnel *tunnel_by_name(const char *name);

/* Adds the tunnel or changes it. Only a new private key ends its sessions. */
struct tunnel *tunnel_set(const struct tunnel_config *config, struct error *error);
void tunnel_remove(struct tunnel *tunnel);
