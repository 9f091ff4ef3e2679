#include "tunnels/wireguard/tunnel.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "tunnels/wireguard/allowed_ips.h"
#include "tunnels/wireguard/drops.h"
#include "tunnels/wireguard/timers.h"

_Atomic uint16_t tunnels_by_port[UINT16_MAX + 1];

struct tunnel *tunnel_by_name(const char *name)
{
	struct interface *interface = interface_by_name(name);

	return interface ? tunnel_by_id(interface->id) : NULL;
}

static struct tunnel *create(const char *name, struct error *error)
{
	struct tunnel *tunnel = allocate_aligned(sizeof *tunnel);

	if (!interface_init_tunnel(&tunnel->interface, KIND_WIREGUARD, name, error)) {
		free(tunnel);
		return NULL;
	}
	tunnel->peers.compare = peer_compare;
	return tunnel;
}

static void forget_old_identity(void *object, void *context)
{
	struct peer *peer = object;

	peer->noise.has_static_secret = false;
	sodium_memzero(peer->noise.static_secret, KEY_LEN);
	timers_reset(peer);
}

static void set_private_key(struct tunnel *tunnel, const uint8_t private_key[KEY_LEN])
{
	struct identity identity;

	identity_set(&identity, private_key);
	if (sodium_memcmp(&identity, &tunnel->identity, sizeof identity) != 0) {
		tunnel->identity = identity;
		cookie_checker_init(&tunnel->cookies, identity.public_key);
		set_for_each(&tunnel->peers, forget_old_identity, NULL);
	}
	sodium_memzero(&identity, sizeof identity);
}

struct tunnel *tunnel_set(const struct tunnel_config *config, struct error *error)
{
	struct tunnel *tunnel = tunnel_by_name(config->name);
	uint16_t port = htobe16(config->listen_port);
	const struct tunnel *listener = tunnel_by_port(port);

	if (listener && listener != tunnel) {
		fail(error, "Tunnel %s already listens on port %u; give %s another.",
		     listener->interface.name, config->listen_port, config->name);
		return NULL;
	}
	if (!tunnel)
		tunnel = create(config->name, error);
	if (!tunnel)
		return NULL;
	set_private_key(tunnel, config->private_key);
	poke(&tunnel->interface.mtu, config->mtu);
	poke(&tunnel->interface.clamps_mss, config->clamp_mss);
	publish(&namers[KIND_WIREGUARD], &wireguard_namer);
	poke(&tunnel->interface.admits_transit, config->admit_transit);
	if (tunnel->claims_routes != config->claim_routes) {
		tunnel->claims_routes = config->claim_routes;
		allowed_ips_update_claims(tunnel);
	}
	interface_register(&tunnel->interface);
	if (!listener) {
		publish(&tunnels_by_port[peek(&tunnel->listen_port)], 0);
		poke(&tunnel->listen_port, port);
		publish(&tunnels_by_port[port], tunnel->interface.id);
	}
	return tunnel;
}

static void remove_peer(void *peer, void *context)
{
	peer_remove(peer);
}

static void destroy(void *tunnel)
{
	sodium_memzero(tunnel, sizeof(struct tunnel));
	free(tunnel);
}

void tunnel_remove(struct tunnel *tunnel)
{
	publish(&tunnels_by_port[peek(&tunnel->listen_port)], 0);
	set_for_each(&tunnel->peers, remove_peer, NULL);
	allowed_ips_reserve(tunnel, PREFIXES_REPLACE, (struct prefix_list){ 0 });
	interface_retire_tunnel(&tunnel->interface);
	retire(tunnel, destroy);
}
