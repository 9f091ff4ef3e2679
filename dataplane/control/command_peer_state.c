/* The requests that read peers: which there are, and how each fares. */
#include <sodium.h>

#include "control/commands.h"
#include "routing/neighbours.h"
#include "routing/routes.h"

/* For how long something that went wrong is worth telling. */
static const instant_t RECENT = SECONDS(180);

json_t *describe_key(const uint8_t key[KEY_LEN])
{
	char text[sodium_base64_ENCODED_LEN(KEY_LEN, sodium_base64_VARIANT_ORIGINAL)];

	return json_string(
		sodium_bin2base64(text, sizeof text, key, KEY_LEN, sodium_base64_VARIANT_ORIGINAL));
}

json_t *describe_endpoint(struct endpoint endpoint)
{
	struct address remote = address_from(endpoint.family, endpoint.remote);
	char text[ADDRESS_TEXT_SIZE];

	if (!endpoint.port)
		return json_null();
	return json_pack("{s:s,s:i}", "address", address_format(&remote, text), "port",
			 be16toh(endpoint.port));
}

static const char *fault_of_path(struct endpoint to)
{
	route_t route = route_lookup(OUTSIDE, to.family, to.remote);

	if (route_kind(route) != HOP_PORT)
		return "no_route";

	const struct next_hop *hop = &next_hops[route];
	struct address next = hop->has_gateway ? hop->gateway : address_from(to.family, to.remote);

	return neighbour_lookup(hop->interface, next.family, next.bytes) ? NULL : "no_neighbour";
}

static bool is_unanswered(const struct peer *peer, instant_t now)
{
	const struct peer_timers *timers = &peer->timers;

	/* A session may be renewed at any time; only a retry shows that nobody answers. */
	if (keypair_can_send(acquire(&peer->sending), now))
		return timers->give_up_at &&
		       now > timers->give_up_at - REKEY_ATTEMPT_TIME + REKEY_TIMEOUT;
	return peer->awaits_response;
}

static bool is_up(const struct peer *peer, instant_t now)
{
	return keypair_can_send(acquire(&peer->sending), now) && !is_unanswered(peer, now);
}

/* What keeps the peer down, or NULL if it is up. */
static const char *obstacle(const struct peer *peer, instant_t now)
{
	struct endpoint endpoint = peer_endpoint(peer);
	bool unanswered = is_unanswered(peer, now);

	if (is_up(peer, now))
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

static void describe_refused_source(json_t *state, const struct peer *peer)
{
	struct address source;

	if (seqlock_read(peer->refused_source, &source, sizeof source))
		put_address(state, "source_refused", source);
	else
		json_object_set_new(state, "source_refused", json_null());
}

static bool describe_peer(struct call *call, struct tunnel *tunnel, json_t *entry)
{
	struct peer *peer;

	if (!find_peer(call, tunnel, entry, &peer))
		return false;
	if (!peer)
		return true;

	instant_t now = clock_now(), refused_at = acquire(&peer->source_refused_at);
	json_t *state =
		json_pack("{s:O,s:o,s:s*}", "public_key", entry, "endpoint",
			  describe_endpoint(peer_endpoint(peer)), "down", obstacle(peer, now));

	if (refused_at && now < refused_at + RECENT)
		describe_refused_source(state, peer);
	put_number(state, "last_handshake_ms", peer->last_handshake_unix_ms);
	put_number(state, "rx_packets", peek(&peer->received.packets));
	put_number(state, "rx_bytes", peer_bytes_received(peer));
	put_number(state, "tx_packets", peek(&peer->sent.packets));
	put_number(state, "tx_bytes", peer_bytes_sent(peer));
	json_array_append_new(json_object_get(call->reply, "peers"), state);
	return true;
}

static void describe_strangers(json_t *list, const struct tunnel *tunnel)
{
	for (unsigned i = 0; i < STRANGERS; i++) {
		const struct stranger *stranger = &tunnel->strangers[i];

		if (stranger->called_at && clock_now() < stranger->called_at + RECENT &&
		    !peer_find(tunnel, stranger->public_key))
			json_array_append_new(
				list, json_pack("{s:o,s:o}", "public_key",
						describe_key(stranger->public_key), "endpoint",
						describe_endpoint(stranger->endpoint)));
	}
}

bool command_peers_get(struct call *call)
{
	put_list(call->reply, "peers");
	if (!for_each_entry(call, "public_keys", describe_peer))
		return false;
	describe_strangers(put_list(call->reply, "strangers"), named_tunnel(call, "tunnel"));
	return true;
}

static void count_if_up(void *peer, void *up)
{
	*(unsigned *)up += is_up(peer, clock_now());
}

bool command_peers_count(struct call *call)
{
	json_t *by_tunnel = put_object(call->reply, "up");

	for (unsigned id = MAX_PORTS; id < INTERFACE_IDS; id++) {
		const struct tunnel *tunnel = tunnel_by_id(id);
		unsigned up = 0;

		if (!tunnel)
			continue;
		set_for_each(&tunnel->peers, count_if_up, &up);
		put_number(by_tunnel, tunnel->interface.name, up);
	}
	return true;
}

struct listing {
	json_t *keys;
	const char *in_endpoint; /* or NULL, for all */
};

static bool endpoint_has_text(struct endpoint endpoint, const char *wanted)
{
	struct address remote = address_from(endpoint.family, endpoint.remote);
	char address[ADDRESS_TEXT_SIZE], text[ADDRESS_TEXT_SIZE + sizeof "[]:65535"];

	if (!endpoint.port)
		return false;
	snprintf(text, sizeof text, endpoint.family == IPV6 ? "[%s]:%u" : "%s:%u",
		 address_format(&remote, address), be16toh(endpoint.port));
	return strstr(text, wanted);
}

static void list_key(void *object, void *context)
{
	const struct peer *peer = object;
	const struct listing *listing = context;

	if (!listing->in_endpoint || endpoint_has_text(peer_endpoint(peer), listing->in_endpoint))
		json_array_append_new(listing->keys, describe_key(peer->noise.public_key));
}

bool command_peers_list(struct call *call)
{
	const struct tunnel *tunnel = named_tunnel(call, "tunnel");
	struct listing listing = { put_list(call->reply, "public_keys"), NULL };

	if (!tunnel || !unpack(call, call->request, "{s?s}", "in_endpoint", &listing.in_endpoint))
		return false;
	set_for_each(&tunnel->peers, list_key, &listing);
	return true;
}
