#include "peer.h"

#include <err.h>

static const double ARP_RETRY = 0.1, HANDSHAKE_RETRY = 1.0;

/* Gateways ignore initiations of one peer that come less than 20 ms apart. */
static const double HANDSHAKE_GAP = 0.06;

/* With the longest case after it, still short of the 120 s at which a session is due for renewal.
 */
static const double SESSION_SERVES = 60;

static void send_message(struct peer *peer, const struct tunnel *tunnel, const void *msg,
			 size_t len)
{
	uint8_t buffer[MAX_FRAME] __rte_aligned(2);
	struct udp_frame *f = (void *)buffer;

	memcpy(f->payload, msg, len);
	link_send(&peer->wan, f,
		  link_wireguard_headers(&peer->wan, f, tunnel - peer->tunnels, len));
}

static void send_keepalive(struct peer *peer, struct tunnel *tunnel)
{
	uint8_t msg[WG_OVERHEAD];

	wg_seal(tunnel->current, (void *)msg, 0);
	send_message(peer, tunnel, msg, sizeof msg);
}

/* Stores a session in place of the oldest that is not the current one. */
static struct wg_session *keep_session(struct tunnel *tunnel, const struct wg_session *session)
{
	struct wg_session *slot = &tunnel->sessions[tunnel->sessions_made++ % SESSIONS];

	if (slot == tunnel->current)
		slot = &tunnel->sessions[tunnel->sessions_made++ % SESSIONS];
	*slot = *session;
	return slot;
}

static bool on_initiation(struct peer *peer, struct tunnel *tunnel, const struct wg_initiation *msg)
{
	struct wg_response response;
	struct wg_session session;

	if (!wg_respond(&tunnel->id, msg, &response, &session))
		return false;
	tunnel->unconfirmed = keep_session(tunnel, &session);
	send_message(peer, tunnel, &response, sizeof response);
	return true;
}

static bool on_response(struct peer *peer, struct tunnel *tunnel, const struct wg_response *msg)
{
	double arrived = now();
	struct wg_session session;

	if (!tunnel->pending.local_index ||
	    !wg_complete(&tunnel->id, &tunnel->pending, msg, &session))
		return false;
	tunnel->pending.local_index = 0;
	tunnel->round_trip = arrived - tunnel->initiated_at;
	tunnel->current = keep_session(tunnel, &session);
	tunnel->unconfirmed = NULL;
	send_keepalive(peer, tunnel); /* the responder may not send until it has heard from us */
	return true;
}

bool tunnel_open(struct tunnel *tunnel, struct wg_session *session, const struct udp_frame *f,
		 uint8_t *plain)
{
	if (!wg_open(session, (const void *)f->payload, udp_payload_len(f), plain))
		return false;
	if (session == tunnel->unconfirmed) {
		tunnel->current = session;
		tunnel->unconfirmed = NULL;
	}
	return true;
}

bool peer_control_input(struct peer *peer, struct link *link, const struct rte_mbuf *m)
{
	if (link_arp_input(link, m))
		return true;

	const struct udp_frame *f = as_udp_frame(m);
	struct tunnel *tunnel = link == &peer->wan && f ? peer_tunnel_of(peer, f) : NULL;

	if (!tunnel)
		return false;

	const struct wg_transport *msg = (const void *)f->payload;
	size_t len = udp_payload_len(f);

	if (len == sizeof(struct wg_initiation) && msg->type == WG_INITIATION)
		return on_initiation(peer, tunnel, (const void *)msg);
	if (len == sizeof(struct wg_response) && msg->type == WG_RESPONSE)
		return on_response(peer, tunnel, (const void *)msg);
	if (len == sizeof(struct wg_cookie) && msg->type == WG_COOKIE)
		return wg_take_cookie(&tunnel->id, &tunnel->pending, (const void *)msg);

	struct wg_session *session = tunnel_session_of(tunnel, f);
	uint8_t nothing[1];

	return session && len == WG_OVERHEAD && tunnel_open(tunnel, session, f, nothing);
}

static void poll_links(struct peer *peer)
{
	struct link *links[] = { &peer->lan, &peer->wan, &peer->second_lan };
	struct rte_mbuf *burst[BURST];

	for (unsigned l = 0; l < RTE_DIM(links) && link_is_open(links[l]); l++) {
		unsigned n = rte_eth_rx_burst(links[l]->port, 0, burst, BURST);

		for (unsigned i = 0; i < n; i++)
			peer_control_input(peer, links[l], burst[i]);
		rte_pktmbuf_free_bulk(burst, n);
	}
	link_relax(&peer->wan);
}

void peer_idle(struct peer *peer, double seconds)
{
	for (double end = now() + seconds; now() < end;)
		poll_links(peer);
}

static bool resolve(struct peer *peer, struct link *link)
{
	double deadline = now() + peer->timeout;

	/* Asks at least once, even if the gateway spoke first, so that it learns our address. */
	link->resolved = false;
	do {
		double retry_at = now() + ARP_RETRY;

		link_arp_request(link);
		while (!link->resolved && now() < retry_at)
			poll_links(peer);
		if (link->resolved)
			return true;
	} while (now() < deadline);
	warnx("no ARP reply on %s", link->name);
	return false;
}

bool peer_resolve(struct peer *peer)
{
	return resolve(peer, &peer->lan) && resolve(peer, &peer->wan) &&
	       (!link_is_open(&peer->second_lan) || resolve(peer, &peer->second_lan));
}

bool peer_handshake(struct peer *peer, struct tunnel *tunnel)
{
	for (double deadline = now() + peer->timeout; now() < deadline;) {
		struct wg_initiation msg;

		/* An earlier run may have made one just now. */
		if (tunnel == peer->tunnels)
			peer_idle(peer, HANDSHAKE_GAP);
		if (!wg_initiate(&tunnel->id, &tunnel->pending, &msg))
			break;
		tunnel->initiated_at = now();
		send_message(peer, tunnel, &msg, sizeof msg);
		while (tunnel->pending.local_index &&
		       now() < tunnel->initiated_at + HANDSHAKE_RETRY)
			poll_links(peer);
		if (!tunnel->pending.local_index)
			return true;
	}
	warnx("no handshake: are the keys right?");
	return false;
}

bool peer_connect(struct peer *peer, unsigned tunnel_count)
{
	for (struct tunnel *tunnel = peer->tunnels; tunnel < peer->tunnels + tunnel_count; tunnel++)
		if ((!tunnel->initiated_at || now() > tunnel->initiated_at + SESSION_SERVES) &&
		    !peer_handshake(peer, tunnel))
			return false;
	return true;
}

void peer_keepalives(struct peer *peer, unsigned tunnel_count)
{
	for (unsigned i = 0; i < tunnel_count; i++)
		send_keepalive(peer, &peer->tunnels[i]);
}
