/* The requests that change tunnels and peers. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/commands/commands.h"
#include "control/tuntap.h"
#include "control/wg_socket.h"
#include "interfaces/port.h"
#include "tunnels/wireguard/timers.h"

static bool set_tunnel(struct call *call, struct tunnel_config *config)
{
	json_int_t port, mtu;
	const char *private_key;
	int clamp_mss, claim_routes, admit_transit = false;

	if (!unpack(call, call->request, "{s:s,s:s,s:I,s:I,s:b,s:b,s?b}", "name", &config->name,
		    "private_key", &private_key, "listen_port", &port, "mtu", &mtu, "clamp_mss",
		    &clamp_mss, "claim_routes", &claim_routes, "admit_transit", &admit_transit) ||
	    !check_name(call, config->name) ||
	    !check_range(call, "listen_port", port, 1, UINT16_MAX) ||
	    !check_range(call, "mtu", mtu, IPV4_MIN_MTU, MAX_PORT_MTU) ||
	    !read_key(call, "private_key", private_key, config->private_key))
		return false;
	config->listen_port = port;
	config->mtu = mtu;
	config->clamp_mss = clamp_mss;
	config->claim_routes = claim_routes;
	config->admit_transit = admit_transit;
	if (tunnel_by_name(config->name))
		return tunnel_set(config, &call->error);
	if (call->passed->count != 2)
		return fail(&call->error,
			    "Pass a new tunnel's TUN interface and its socket for wg.");

	unsigned linux_index = tuntap_index(call->passed->fds[0], config->name, &call->error);
	struct tunnel *tunnel = linux_index ? tunnel_set(config, &call->error) : NULL;

	if (!tunnel)
		return false;
	status_start_counting(tunnel->interface.id);
	tuntap_attach(&tunnel->interface, take_fd(call, 0), linux_index);
	wg_socket_open(tunnel, take_fd(call, 1));
	return true;
}

bool command_tunnel_set(struct call *call)
{
	struct tunnel_config config;
	bool done = set_tunnel(call, &config);

	sodium_memzero(&config, sizeof config);
	return done;
}

struct tunnel *named_tunnel(struct call *call, const char *field)
{
	const char *name;

	if (!unpack(call, call->request, "{s:s}", field, &name))
		return NULL;

	struct tunnel *tunnel = tunnel_by_name(name);

	if (!tunnel)
		fail(&call->error, "There is no tunnel %s.", name);
	return tunnel;
}

void close_tunnel(struct tunnel *tunnel)
{
	wg_socket_close(tunnel);
	tuntap_detach(&tunnel->interface);
	tunnel_remove(tunnel);
}

bool command_tunnel_remove(struct call *call)
{
	struct tunnel *tunnel = named_tunnel(call, "name");

	if (tunnel)
		close_tunnel(tunnel);
	call->frees_a_name = tunnel;
	return tunnel;
}

/* Of either protocol. No packet thread knows a name, so traffic is not disturbed. */
bool command_tunnel_rename(struct call *call)
{
	const char *name, *new_name;

	if (!unpack(call, call->request, "{s:s,s:s}", "name", &name, "to", &new_name) ||
	    !check_name(call, new_name))
		return false;

	struct interface *interface = interface_by_name(name);
	const struct tunnel *wireguard = tunnel_by_name(name);

	if (!interface || is_port(interface))
		return fail(&call->error, "There is no tunnel %s.", name);
	if (interface_by_name(new_name))
		return fail(&call->error, "The name %s is taken.", new_name);
	if (wireguard) {
		if (call->passed->count != 1)
			return fail(&call->error, "Pass the tunnel's new socket for wg.");
		wg_socket_close(wireguard);
		wg_socket_open(wireguard, take_fd(call, 0));
	}
	interface_rename(interface, new_name);
	return true;
}

bool read_endpoint(struct call *call, json_t *object, struct endpoint *endpoint)
{
	struct address address;
	const char *text;
	json_int_t port;

	if (!unpack(call, object, "{s:s,s:I}", "address", &text, "port", &port) ||
	    !check_range(call, "An endpoint's port", port, 1, UINT16_MAX))
		return false;
	if (!address_parse(text, &address))
		return fail(&call->error, "The endpoint %s is not an IP address.", text);
	endpoint->port = htobe16(port);
	endpoint->family = address.family;
	memcpy(endpoint->remote, address.bytes, sizeof endpoint->remote);
	return true;
}

static bool read_peer(struct call *call, json_t *entry, struct peer_config *config)
{
	const char *public_key, *preshared_key = NULL;
	json_t *endpoint = NULL;
	json_int_t keepalive;
	int resets_endpoint = false;

	if (!unpack(call, entry, "{s:s,s?s,s?o,s?b,s:I}", "public_key", &public_key,
		    "preshared_key", &preshared_key, "endpoint", &endpoint, "reset_endpoint",
		    &resets_endpoint, "persistent_keepalive", &keepalive) ||
	    !read_key(call, "public_key", public_key, config->public_key) ||
	    (preshared_key &&
	     !read_key(call, "preshared_key", preshared_key, config->preshared_key)) ||
	    (endpoint && !read_endpoint(call, endpoint, &config->endpoint)) ||
	    !check_range(call, "persistent_keepalive", keepalive, 0, UINT16_MAX) ||
	    !read_prefixes(call, entry, "allowed_ips", &config->allowed_ips))
		return false;
	config->resets_endpoint = resets_endpoint;
	config->persistent_keepalive = keepalive;
	return true;
}

bool for_each_entry(struct call *call, const char *field,
		    bool (*handle)(struct call *, struct tunnel *, json_t *entry))
{
	struct tunnel *tunnel = named_tunnel(call, "tunnel");
	json_t *entries = json_object_get(call->request, field);
	bool done = tunnel && check_list(call, field, entries);

	for (size_t i = 0; done && i < json_array_size(entries); i++)
		done = handle(call, tunnel, json_array_get(entries, i));
	return done;
}

static bool set_peer(struct call *call, struct tunnel *tunnel, json_t *entry)
{
	struct peer_config config = { 0 };
	struct peer *peer =
		read_peer(call, entry, &config) ? peer_set(tunnel, &config, &call->error) : NULL;

	if (peer && json_is_true(json_object_get(entry, "call")))
		timers_start_initiating(peer);
	free(config.allowed_ips.each);
	sodium_memzero(&config, sizeof config);
	return peer;
}

bool command_peers_set(struct call *call)
{
	return for_each_entry(call, "peers", set_peer);
}

bool find_peer(struct call *call, const struct tunnel *tunnel, const json_t *entry,
	       struct peer **peer)
{
	uint8_t public_key[KEY_LEN];

	if (!read_key(call, "A public key", json_string_value(entry), public_key))
		return false;
	*peer = peer_find(tunnel, public_key);
	return true;
}

static bool remove_peer(struct call *call, struct tunnel *tunnel, json_t *entry)
{
	struct peer *peer;

	if (!find_peer(call, tunnel, entry, &peer))
		return false;
	if (peer)
		peer_remove(peer);
	return true;
}

bool command_peers_remove(struct call *call)
{
	return for_each_entry(call, "public_keys", remove_peer);
}
