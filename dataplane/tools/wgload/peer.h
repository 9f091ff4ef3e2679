/* The rig as the gateway's neighbour and peers: everything that is not load. */
#ifndef PEER_H
#define PEER_H

#include "esp.h"
#include "noise.h"
#include "traffic.h"

enum { SESSIONS = 4 };

/* One WireGuard peer of the gateway's. Its UDP port is WG_PORT plus its number. */
struct tunnel {
	struct wg_session sessions[SESSIONS];
	unsigned sessions_made;
	struct wg_session *current;	/* the one we send with */
	struct wg_session *unconfirmed; /* the gateway began it and has not used it yet */

	struct wg_identity id;
	struct wg_handshake pending; /* our initiation, while local_index is not 0 */
	double initiated_at, round_trip;
};

struct peer {
	struct link lan, wan, second_lan;
	struct esp_sa to_gateway, from_gateway;
	double timeout;
	unsigned tunnel_count;
	struct tunnel tunnels[MAX_TUNNELS];
};

/* Finds the gateway's MAC address on every link. The answers come behind all earlier packets. */
bool peer_resolve(struct peer *peer);

/* Makes a new session the current one; round_trip is how long the gateway took. */
bool peer_handshake(struct peer *peer, struct tunnel *tunnel);

/* Gives each of the first so many tunnels a session that will outlast a case. */
bool peer_connect(struct peer *peer, unsigned tunnel_count);

void peer_keepalives(struct peer *peer, unsigned tunnel_count);

/* Serves ARP and handshakes for a while and discards everything else. */
void peer_idle(struct peer *peer, double seconds);

/* Handles ARP, handshake messages and keepalives; false for any other frame. */
bool peer_control_input(struct peer *peer, struct link *link, const struct rte_mbuf *m);

/* wg_open(), which also confirms a session that the gateway began. */
bool tunnel_open(struct tunnel *tunnel, struct wg_session *session, const struct udp_frame *f,
		 uint8_t *plain);

/* NULL unless the frame is from the gateway's endpoint to that of a tunnel. */
static inline struct tunnel *peer_tunnel_of(struct peer *peer, const struct udp_frame *f)
{
	unsigned number = rte_be_to_cpu_16(f->udp.dst_port) - WG_PORT;

	return f->ip.src_addr == RTE_BE32(WAN_GATEWAY_IP) && f->udp.src_port == RTE_BE16(WG_PORT) &&
			       f->ip.dst_addr == RTE_BE32(WAN_RIG_IP) &&
			       number < peer->tunnel_count ?
		       &peer->tunnels[number] :
		       NULL;
}

/* The session that a transport message is for; NULL if there is none or it is no such message. */
static inline struct wg_session *tunnel_session_of(struct tunnel *tunnel, const struct udp_frame *f)
{
	const struct wg_transport *msg = (const void *)f->payload;

	if (udp_payload_len(f) < WG_OVERHEAD || msg->type != WG_TRANSPORT || !msg->receiver)
		return NULL;
	for (unsigned i = 0; i < SESSIONS; i++)
		if (tunnel->sessions[i].local_index == msg->receiver)
			return &tunnel->sessions[i];
	return NULL;
}

#endif
