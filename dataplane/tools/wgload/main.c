/* wgload: a black-box load rig for VPN gateways. See README.md. */
#include <err.h>
#include <sodium.h>
#include <unistd.h>

#include "options.h"

/* NULL if the rig can run it. */
static const char *why_not(const struct peer *peer, struct load_case wanted)
{
	enum direction direction = wanted.direction;
	bool needs_keys = is_wireguard(direction) || direction == HANDSHAKE;

	if (needs_keys && wanted.shape.tunnels > peer->tunnel_count)
		return "needs a private key for each tunnel";
	if (!needs_keys && wanted.shape.tunnels > 1)
		return "has one tunnel at most";
	if (is_esp(direction) && !peer->to_gateway.spi)
		return "needs --to-gateway and --from-gateway";
	if (direction == COUNT && wanted.shape.size == IMIX)
		return "has packets of one size";
	if (direction == ROUTE && !link_is_open(&peer->second_lan))
		return "needs --second-lan";
	if (wanted.shape.size > tunnel_mtu)
		return "has packets over --mtu";
	if (wanted.rate && peer->lan.same_core)
		return "cannot keep to a rate with --same-core";
	return NULL;
}

static bool run_case(struct peer *peer, const struct load_config *config, struct load_case wanted)
{
	const char *obstacle = why_not(peer, wanted);
	bool is_routed = wanted.direction != FORWARD && wanted.direction != FORWARD_BACK;

	if (obstacle)
		errx(2, "the case %s %s", direction_names[wanted.direction], obstacle);
	/* Each time, so that no packet of the case before is taken for a wrong one. */
	if (is_routed && !peer_resolve(peer))
		return false;
	return wanted.direction == HANDSHAKE ? measure_handshakes(peer, config) :
					       measure_throughput(peer, config, wanted);
}

static bool run_shapes(struct peer *peer, const struct options *o, enum direction direction)
{
	unsigned flows = o->flows.count, tunnels = o->tunnels.count;
	unsigned count = direction == HANDSHAKE ? 1 : o->sizes.count * flows * tunnels;

	for (unsigned i = 0; i < count; i++) {
		struct shape shape = { o->sizes.items[i / tunnels / flows],
				       o->flows.items[i / tunnels % flows],
				       o->tunnels.items[i % tunnels] };

		if (!run_case(peer, &o->load, (struct load_case){ direction, .shape = shape }))
			return false;
	}
	return true;
}

/* Stops at the first case that fails. */
static bool run_cases(struct peer *peer, const struct options *o)
{
	for (struct load_case wanted; o->reads_cases && read_case(&wanted);)
		if (!run_case(peer, &o->load, wanted))
			return false;
	for (unsigned i = 0; !o->reads_cases && i < o->cases.count; i++)
		if (!run_shapes(peer, o, o->cases.items[i]))
			return false;
	return true;
}

int main(int argc, char **argv)
{
	static struct peer peer;

	if (sodium_init() < 0)
		errx(2, "cannot start libsodium");

	struct options o = parse_options(argc, argv);

	parse_keys(&o, &peer);
	peer.timeout = o.ports.timeout;

	/* The one wait that is not ours to bound is net_memif's, on a server that never answers. */
	alarm(3 * o.ports.timeout + 10);
	ports_open(&o.ports, &peer.lan, &peer.wan, &peer.second_lan);
	alarm(0);

	bool ok = run_cases(&peer, &o);

	ports_close();
	return ok ? 0 : 1;
}
