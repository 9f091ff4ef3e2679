/* What a dropped packet says of its peer. */
#pragma once

#include "packet/drops.h"
#include "tunnels/wireguard/peer.h"

extern const struct namer wireguard_namer;

void wireguard_name_key(struct drop_sample *sample, const struct keypair *keypair);
void wireguard_note_drop(const struct packet *packet, instant_t now);

/* An IP packet with a handshake message, whose metadata has its tunnel. The peer may be NULL. */
void drop_handshake(struct counters *counters, struct rte_mbuf *ip_packet, const struct peer *peer,
		    enum drop reason, instant_t now);
