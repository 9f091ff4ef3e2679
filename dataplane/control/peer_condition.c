#include "control/peer_condition.h"

#include "routing/neighbours.h"
#include "routing/routes.h"

static const char *fault_of_path(struct endpoint to)
{
	route_t route = route_between(OUTSIDE, to.family, to.local, to.remote);

	if (route_kind(route) != HOP_PORT)
		return "no_route";

	const struct next_hop *hop = &next_hops[route];
	struct address next = hop->has_gateway ? hop->gateway : address_from(to.family, to.remote);

	return neighbour_lookup(hop->interface, next.family, next.bytes) ? NULL : "no_neighbour";
}

static bool is_unanswered(const struct peer *peer, instant_t now)
{
	const struct peer_timers *timers = &peer->timers;

	if (!keypair_can_send(acquire(&peer->sending), now))
		return peer->awaits_response;
	/* The key may outlive the attempts to replace it. The peer is down until it is heard. */
	if (peer->awaits_response && peer->outage.since &&
	    peer->outage.received == peek(&peer->received.packets))
		return true;
	/* A session may be renewed at any time; only a retry shows that nobody answers. */
	return timers->give_up_at && now > timers->give_up_at - REKEY_ATTEMPT_TIME + REKEY_TIMEOUT;
}

bool peer_is_up(const struct peer *peer, instant_t now)
{
	return keypair_can_send(acquire(&peer->sending), now) && !is_unanswered(peer, now);
}

const char *peer_obstacle(const struct peer *peer, instant_t now)
{
	struct endpoint endpoint = peer_endpoint(peer);
	bool unanswered = is_unanswered(peer, now);

	if (peer_is_up(peer, now))
		return NULL;
	if (peer->handshake_fault == DROP_STALE_TIMESTAMP)
		return "stale_clock";
	if (!endpoint.port)
		return "waiting";

	const char *fault = fault_of_path(endpoint);

	/* Nobody asks for a neighbour until there is something to send to it. */
	if (fault && (unanswered || peer->next || strcmp(fault, "no_route") == 0))
		return fault;
	if (peer->handshake_fault || peer->next)
		return "handshake_refused";
	return unanswered ? "no_reply" : "idle";
}

/* A laptop or a phone, which may come and go: nothing says that it must stay up. */
static bool may_roam(const struct peer *peer)
{
	if (peer->configured.port || peer->timers.persistent_keepalive)
		return false;
	for (unsigned i = 0; i < peer->allowed_ips.count; i++) {
		const struct prefix *prefix = &peer->allowed_ips.each[i];

		if (prefix->length < 8 * address_size(prefix->address.family))
			return false;
	}
	return true;
}

/* Whether the peer should be up and is not. */
static enum outage outage_of(const struct peer *peer, instant_t now)
{
	if (peer_is_up(peer, now))
		return OUTAGE_NONE;
	/* Only while it keeps initiating in vain. */
	if (may_roam(peer))
		return peer->next && now < peer->last_initiation_received + 3 * REKEY_TIMEOUT ?
			       OUTAGE_DOWN :
			       OUTAGE_NONE;

	const char *cause = peer_obstacle(peer, now);

	if (strcmp(cause, "waiting") == 0)
		return OUTAGE_UNSEEN;
	if (strcmp(cause, "idle") != 0)
		return OUTAGE_DOWN;
	/* With an endpoint, the next packet brings it up. Without, it is for the peer to come. */
	return peer->configured.port ? OUTAGE_NONE : OUTAGE_SILENT;
}

static bool has_lasted(const struct peer *peer, enum outage outage, instant_t now)
{
	/* Time for a second handshake; or for a far side to be set up, or to find its session gone.
	 */
	instant_t grace = outage == OUTAGE_DOWN ? SECONDS(7) : SECONDS(30);

	/* One that still has a key has already missed a retry. */
	return outage && outage == peer->outage.kind &&
	       (now >= peer->outage.since + grace ||
		keypair_can_send(acquire(&peer->sending), now));
}

enum outage peer_lasting_outage(const struct peer *peer, instant_t now)
{
	enum outage outage = outage_of(peer, now);

	return has_lasted(peer, outage, now) ? outage : OUTAGE_NONE;
}

enum outage peer_watch_outage(struct peer *peer, instant_t now)
{
	enum outage outage = outage_of(peer, now);

	/* Each kind is timed apart, or one long silent would be down as soon as it initiated. */
	if (outage != peer->outage.kind)
		peer->outage = (struct peer_outage){ .kind = outage,
						     .since = outage ? now : 0,
						     .received = peek(&peer->received.packets) };
	return has_lasted(peer, outage, now) ? outage : OUTAGE_NONE;
}
