#include "tunnels/wireguard/allowed_ips.h"

#include "routing/routes.h"

/* A peer, or all the disabled peers of a tunnel. */
struct owner {
	struct tunnel *tunnel;
	uint32_t id;
};

static struct owner reserve_of(struct tunnel *tunnel)
{
	return (struct owner){ tunnel, PEER_IDS + tunnel->interface.id };
}

static bool owns(struct owner owner, const struct prefix *prefix)
{
	return prefix_table_get(&owner.tunnel->allowed_ips, prefix) == owner.id;
}

bool peer_owns(const struct peer *peer, const struct prefix *prefix)
{
	return owns((struct owner){ peer->tunnel, peer->id }, prefix);
}

static void update_claim(struct owner owner, const struct prefix *prefix)
{
	if (owner.tunnel->claims_routes && owns(owner, prefix))
		route_claim(prefix, owner.id);
	else
		route_unclaim(prefix, owner.id);
}

static void update_claims_of_peer(void *object, void *context)
{
	const struct peer *peer = object;

	for (unsigned i = 0; i < peer->allowed_ips.count; i++)
		update_claim((struct owner){ peer->tunnel, peer->id }, &peer->allowed_ips.each[i]);
}

static void update_reserved_claim(void *prefix, void *tunnel)
{
	update_claim(reserve_of(tunnel), prefix);
}

void allowed_ips_update_claims(struct tunnel *tunnel)
{
	set_for_each(&tunnel->peers, update_claims_of_peer, NULL);
	set_for_each(&tunnel->reserved.members, update_reserved_claim, tunnel);
}

static void assign(const struct prefix *prefix, bool is_present, void *context)
{
	const struct owner *owner = context;

	if (is_present || owns(*owner, prefix))
		prefix_table_set(&owner->tunnel->allowed_ips, prefix, is_present ? owner->id : 0);
	update_claim(*owner, prefix);
}

void allowed_ips_replace(struct peer *peer, struct prefix_list prefixes)
{
	prefix_list_replace(&peer->allowed_ips, prefixes, assign,
			    &(struct owner){ peer->tunnel, peer->id });
}

void allowed_ips_reserve(struct tunnel *tunnel, enum prefix_edit edit, struct prefix_list prefixes)
{
	struct owner reserve = reserve_of(tunnel);

	prefix_set_edit(&tunnel->reserved, edit, prefixes, assign, &reserve);
}
