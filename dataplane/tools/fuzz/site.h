/*
 * A whole gateway on one thread. Each input finds the same peers and SAs, and must leave no buffer
 * in use and no packet uncounted.
 */
#pragma once

#include "packet/buffers.h"
#include "packet/worker.h"
#include "tools/fuzz/wires.h"
#include "tunnels/esp/tunnel.h"
#include "tunnels/wireguard/peer.h"

/* The last peer has no session. The first is at an IPv4 endpoint, and the second at an IPv6 one. */
enum { PEERS = 3, SAS = 4 };

/* Each has an address of either family. */
// NOLINTNEXTLINE(cert-int09-c): two of the names begin ranges
enum place {
	LAN_HOST,
	GATEWAY_LAN,
	SILENT_HOST,
	NARROW_HOST,
	BEHIND_PEER,
	BEHIND_SA = BEHIND_PEER + PEERS,
	GATEWAY_WAN = BEHIND_SA + SAS,
	FAR_END,
	ELSEWHERE,
	BLACKHOLE,
	EVERYBODY,
	PLACES,
};

extern struct site {
	struct address places[PLACES][FAMILIES];
	struct worker *worker;
	struct tunnel *tunnel;
	struct identity far_ends[PEERS + 1]; /* the last is a stranger */
	struct peer *peers[PEERS];
	struct esp_tunnel *esp_tunnels[SAS];
	struct sa *inbound[SAS];
	int tuntaps[INTERFACE_IDS]; /* Linux's ends */
} site;

void site_init(void);
void site_begin(void);
void site_end(void);

void site_settle(void); /* runs until nothing is under way */
void site_remove_tunnels(void);
