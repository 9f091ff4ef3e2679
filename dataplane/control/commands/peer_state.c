/* The requests that read peers: which there are, and how each fares. */
#include <sodium.h>

#include "control/commands/commands.h"
#include "control/peer_condition.h"

/* For how long something that went wrong is worth telling. */
static const instant_t RECENT = SECONDS(180);

static const char *const OUTAGE_NAMES[OUTAGE_END] = {
	[OUTAGE_DOWN] = "down",
	[OUTAGE_SILENT] = "silent",
	[OUTAGE_UNSEEN] = "unseen",
};

enum { LATEST_OUTAGES = 6 };

struct outage_tally {
	unsigned in_tunnel, named;
	const struct peer *latest[LATEST_OUTAGES]; /* the latest first */
};

struct outage_survey {
	instant_t now;
	struct outage_tally tallies[OUTAGE_END];
};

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
			  describe_endpoint(peer_endpoint(peer)), "down", peer_obstacle(peer, now));

	enum outage outage = peer_lasting_outage(peer, now);

	if (outage)
		json_object_set_new(state, "outage", json_string(OUTAGE_NAMES[outage]));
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

		if (stranger->initiated_at && clock_now() < stranger->initiated_at + RECENT &&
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

/* Packed, since there may be 65,000, which as objects would take ten times as long. */
struct row {
	uint64_t condition; /* its place in the reply's `conditions`, from 1; or 0 for no such peer
			     */
	uint64_t last_handshake_ms, rx_packets, rx_bytes, tx_packets, tx_bytes;
};

/* Adds it if it is new. There are few, so a search is quick. */
static size_t place_of_condition(json_t *conditions, const char *down, bool has_outage)
{
	for (size_t i = 0; i < json_array_size(conditions); i++) {
		const json_t *known = json_array_get(conditions, i);
		const char *its = json_string_value(json_array_get(known, 0));

		if (json_is_true(json_array_get(known, 1)) == has_outage &&
		    (its && down ? !strcmp(its, down) : its == down))
			return i + 1;
	}
	json_array_append_new(conditions, json_pack("[s?,b]", down, has_outage));
	return json_array_size(conditions);
}

static struct row row_of(const struct peer *peer, json_t *conditions, instant_t now)
{
	return (struct row){ place_of_condition(conditions, peer_obstacle(peer, now),
						peer_lasting_outage(peer, now)),
			     peer->last_handshake_unix_ms,
			     peek(&peer->received.packets),
			     peer_bytes_received(peer),
			     peek(&peer->sent.packets),
			     peer_bytes_sent(peer) };
}

bool command_peers_table(struct call *call)
{
	const struct tunnel *tunnel = named_tunnel(call, "tunnel");
	const json_t *keys = json_object_get(call->request, "public_keys");
	json_t *conditions = put_list(call->reply, "conditions");
	bool done = tunnel && check_list(call, "public_keys", keys);
	instant_t now = clock_now();
	struct text rows = { 0 };

	for (size_t i = 0; done && i < json_array_size(keys); i++) {
		struct peer *peer = NULL;

		done = find_peer(call, tunnel, json_array_get(keys, i), &peer);

		struct row row = peer ? row_of(peer, conditions, now) : (struct row){ 0 };

		text_append(&rows, &row, sizeof row);
	}
	put_bytes(call->reply, "rows", &rows);
	text_clear(&rows);
	if (done)
		describe_strangers(put_list(call->reply, "strangers"), tunnel);
	return done;
}

static void count_if_up(void *peer, void *up)
{
	*(unsigned *)up += peer_is_up(peer, clock_now());
}

bool command_peers_count(struct call *call)
{
	json_t *by_tunnel = put_object(call->reply, "up");

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct tunnel *tunnel = tunnel_by_id(id);
		unsigned up = 0;

		if (!tunnel)
			continue;
		set_for_each(&tunnel->peers, count_if_up, &up);
		put_number(by_tunnel, tunnel->interface.name, up);
	}
	return true;
}

static void keep_if_latest(struct outage_tally *tally, const struct peer *peer)
{
	unsigned place = tally->named;

	for (; place && tally->latest[place - 1]->outage.since < peer->outage.since; place--)
		if (place < LATEST_OUTAGES)
			tally->latest[place] = tally->latest[place - 1];
	if (place < LATEST_OUTAGES)
		tally->latest[place] = peer;
	if (tally->named < LATEST_OUTAGES)
		tally->named++;
}

static void survey_peer(void *object, void *context)
{
	struct peer *peer = object;
	struct outage_survey *survey = context;
	enum outage outage = peer_watch_outage(peer, survey->now);

	if (outage) {
		survey->tallies[outage].in_tunnel++;
		keep_if_latest(&survey->tallies[outage], peer);
	}
}

/* The reply is small however many peers are down. */
bool command_peers_outages(struct call *call)
{
	struct outage_survey survey = { .now = clock_now() };
	json_t *outages = put_object(call->reply, "outages");
	json_t *counts[OUTAGE_END] = { 0 }, *latest[OUTAGE_END] = { 0 };

	for (enum outage outage = OUTAGE_DOWN; outage < OUTAGE_END; outage++) {
		json_t *entry = put_object(outages, OUTAGE_NAMES[outage]);

		counts[outage] = put_object(entry, "tunnels");
		latest[outage] = put_list(entry, "latest");
	}
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct tunnel *tunnel = tunnel_by_id(id);

		if (!tunnel)
			continue;
		set_for_each(&tunnel->peers, survey_peer, &survey);
		for (enum outage outage = OUTAGE_DOWN; outage < OUTAGE_END; outage++) {
			struct outage_tally *tally = &survey.tallies[outage];

			if (tally->in_tunnel)
				put_number(counts[outage], tunnel->interface.name,
					   tally->in_tunnel);
			tally->in_tunnel = 0;
		}
	}
	for (enum outage outage = OUTAGE_DOWN; outage < OUTAGE_END; outage++)
		for (unsigned i = 0; i < survey.tallies[outage].named; i++) {
			const struct peer *peer = survey.tallies[outage].latest[i];

			json_array_append_new(latest[outage],
					      json_pack("{s:s,s:o}", "tunnel",
							peer->tunnel->interface.name, "public_key",
							describe_key(peer->noise.public_key)));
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
