/* Whether a peer is up, why not, and whether it should be. For the control thread. */
#pragma once

#include "tunnels/wireguard/peer.h"

bool peer_is_up(const struct peer *peer, instant_t now);

/* What keeps the peer down, or NULL if it is up. */
const char *peer_obstacle(const struct peer *peer, instant_t now);

/* Times the peer's outage from the first call that finds it, and returns it once it has lasted. */
enum outage peer_watch_outage(struct peer *peer, instant_t now);

/* The same answer, but it only reads. */
enum outage peer_lasting_outage(const struct peer *peer, instant_t now);
