/* A peer's prefixes, in its tunnel's table and as claims on the inside routes. Control thread. */
#pragma once

#include "tunnels/wireguard/peer.h"

/* Prefixes that stay are never absent meanwhile. One that another peer has moves to this one. */
void allowed_ips_replace(struct peer *peer, struct prefix_list prefixes);

/* Likewise for those of disabled peers, which lead to no peer, and so not to a wider prefix's. */
void allowed_ips_reserve(struct tunnel *tunnel, enum prefix_edit edit, struct prefix_list prefixes);

/* After its `claims_routes` has changed. */
void allowed_ips_update_claims(struct tunnel *tunnel);

/* False for an entry of its list that has since moved to another peer. */
bool peer_owns(const struct peer *peer, const struct prefix *prefix);
