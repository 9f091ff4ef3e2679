#include "tunnels/wireguard/handshake.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "routing/routes.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/output.h"
#include "tunnels/wireguard/session.h"
#include "tunnels/wireguard/solicited.h"
#include "tunnels/wireguard/source_limit.h"
#include "tunnels/wireguard/timers.h"
#include "tunnels/wireguard/timestamp.h"

struct handshake_counters handshake_counters;

void handshake_choose_source(struct endpoint *endpoint)
{
	struct address remote = address_from(endpoint->family, endpoint->remote);
	const struct address *source = route_source(OUTSIDE, &remote);

	memset(endpoint->local, 0, sizeof endpoint->local);
	if (source)
		memcpy(endpoint->local, source->bytes, sizeof endpoint->local);
}

static void send_to_peer(struct peer *peer, const struct endpoint *to, void *message, unsigned len,
			 instant_t now)
{
	cookie_add_macs(&peer->cookie, peer->noise.public_key, message, len, now);
	peer->handshake_bytes_sent += len;
	peer->timers.last_handshake_sent = now;
	activity_sent(&peer->activity, false, now);
	wg_send_message(peer->tunnel, to, message, len);
}

static void heard_from_peer(struct peer *peer, const struct endpoint *sender, unsigned len,
			    instant_t now)
{
	peer_set_endpoint(peer, sender);
	peer->handshake_bytes_received += len;
	peer->handshake_fault = DROP_NONE;
	peer->awaits_response = false;
	activity_received(&peer->activity, false, now);
}

static void erase_initiation(struct peer *peer)
{
	solicited_cancel(peer->initiation->index);
	sodium_memzero(peer->initiation, sizeof *peer->initiation);
	free(peer->initiation);
	peer->initiation = NULL;
}

void handshake_abandon(struct peer *peer)
{
	if (!peer->initiation)
		return;
	index_release(peer->initiation->index);
	erase_initiation(peer);
}

static struct endpoint choose_destination(struct peer *peer)
{
	/* Silence may mean that the address which the peer once contacted no longer works. */
	bool doubts_source = peer->initiation && !peer->restored.port;

	if (peer->restored.port)
		learned_try_next(peer);

	struct endpoint to = peer_endpoint(peer);

	if (to.port && (doubts_source || !is_own_address(OUTSIDE, to.family, to.local)))
		handshake_choose_source(&to);
	return to;
}

void handshake_initiate(struct peer *peer, instant_t now)
{
	struct initiation message = { .type = MESSAGE_INITIATION };
	struct endpoint to = choose_destination(peer);
	uint8_t timestamp[TIMESTAMP_LEN];

	if (!to.port)
		return;
	handshake_abandon(peer);
	peer->initiation = allocate(sizeof *peer->initiation);
	peer->initiation->index = message.sender = index_reserve(peer->id);
	timestamp_next(timestamp, clock_unix_ms(), now);
	if (!noise_write_initiation(&peer->initiation->noise, &peer->tunnel->identity, &peer->noise,
				    timestamp, &message)) {
		handshake_abandon(peer);
		return;
	}
	handshake_counters.initiated++;
	peer->awaits_response = true;
	solicited_expect(message.sender);
	send_to_peer(peer, &to, &message, sizeof message, now);
}

static void note_stranger(struct tunnel *tunnel, const uint8_t public_key[KEY_LEN],
			  const struct endpoint *sender, instant_t now)
{
	struct stranger *place = tunnel->strangers;

	for (unsigned i = 0; i < STRANGERS; i++) {
		struct stranger *other = &tunnel->strangers[i];

		if (memcmp(other->public_key, public_key, KEY_LEN) == 0) {
			place = other;
			break;
		}
		if (other->initiated_at < place->initiated_at)
			place = other;
	}
	memcpy(place->public_key, public_key, KEY_LEN);
	place->endpoint = *sender;
	place->initiated_at = now;
}

/* Responds in one step, so our own pending initiation is untouched and both can complete. */
static enum drop respond(struct noise *noise, struct tunnel *tunnel,
			 const struct initiation *message, const struct endpoint *sender,
			 instant_t now, const struct peer **named)
{
	struct response response = { .type = MESSAGE_RESPONSE, .receiver = message->sender };
	uint8_t public_key[KEY_LEN], timestamp[TIMESTAMP_LEN];
	struct transport_keys keys;

	if (!noise_read_initiator(noise, &tunnel->identity, message, public_key))
		return DROP_BAD_HANDSHAKE;

	struct peer *peer = peer_find(tunnel, public_key);

	*named = peer;
	if (!peer) {
		note_stranger(tunnel, public_key, sender, now);
		return DROP_UNKNOWN_PEER;
	}
	if (!noise_read_timestamp(noise, &tunnel->identity, &peer->noise, message, timestamp))
		return DROP_BAD_HANDSHAKE;
	if (memcmp(timestamp, peer->latest_timestamp, TIMESTAMP_LEN) <= 0)
		return peer->handshake_fault = DROP_STALE_TIMESTAMP;
	if (now < peer->last_initiation_received + MIN_INITIATION_INTERVAL_MS)
		return DROP_INITIATION_TOO_SOON;
	if (!noise_write_response(noise, &peer->noise, &response, &keys))
		return DROP_BAD_HANDSHAKE;

	memcpy(peer->latest_timestamp, timestamp, TIMESTAMP_LEN);
	peer->last_initiation_received = now;
	heard_from_peer(peer, sender, sizeof *message, now);
	response.sender = index_reserve(peer->id);
	session_add(peer,
		    keypair_create(peer, &keys, response.sender, message->sender, false, now));
	sodium_memzero(&keys, sizeof keys);
	timers_session_derived(peer, now);
	handshake_counters.answered++;
	send_to_peer(peer, sender, &response, sizeof response, now);
	return DROP_NONE;
}

static enum drop receive_initiation(struct tunnel *tunnel, const struct initiation *message,
				    const struct endpoint *sender, instant_t now,
				    const struct peer **named)
{
	struct noise noise;
	enum drop verdict = respond(&noise, tunnel, message, sender, now, named);

	sodium_memzero(&noise, sizeof noise);
	return verdict;
}

static struct peer *peer_by_index(const struct tunnel *tunnel, uint32_t index)
{
	struct peer *peer = peer_by_id(index_owner(index));

	return peer && peer->tunnel == tunnel ? peer : NULL;
}

static bool has_initiated(const struct peer *peer, uint32_t index)
{
	return peer->initiation && peer->initiation->index == index;
}

static enum drop receive_response(struct tunnel *tunnel, const struct response *message,
				  const struct endpoint *sender, instant_t now,
				  const struct peer **named)
{
	struct peer *peer = peer_by_index(tunnel, message->receiver);
	struct transport_keys keys;

	if (!peer || !has_initiated(peer, message->receiver))
		return DROP_UNKNOWN_SESSION;
	*named = peer;
	if (!noise_read_response(&peer->initiation->noise, &tunnel->identity, &peer->noise, message,
				 &keys))
		return peer->handshake_fault = DROP_BAD_HANDSHAKE;

	erase_initiation(peer);
	heard_from_peer(peer, sender, sizeof *message, now);
	session_add(peer,
		    keypair_create(peer, &keys, message->receiver, message->sender, true, now));
	sodium_memzero(&keys, sizeof keys);
	timers_session_derived(peer, now);
	timers_handshake_complete(peer);

	/* The responder may not send under the new key until it has seen it used. */
	wg_send_keepalive(peer);
	return DROP_NONE;
}

static enum drop receive_cookie_reply(const struct tunnel *tunnel,
				      const struct cookie_reply *message, instant_t now,
				      const struct peer **named)
{
	struct peer *peer = peer_by_index(tunnel, message->receiver);

	if (!peer ||
	    !(has_initiated(peer, message->receiver) || keypair_by_index(message->receiver)))
		return DROP_UNKNOWN_SESSION;
	*named = peer;
	if (!cookie_read_reply(&peer->cookie, peer->noise.public_key, message, now))
		return DROP_BAD_HANDSHAKE;
	return DROP_NONE;
}

/* Lets through only senders that can receive at their address, and those at a modest rate. */
static enum drop screen(struct tunnel *tunnel, const void *message, unsigned len,
			const struct endpoint *sender, instant_t now)
{
	struct cookie_reply reply;

	if (mac2_is_valid(&tunnel->cookies, message, len, sender, now))
		return source_is_within_limit(sender, now) ? DROP_NONE :
							     DROP_HANDSHAKE_RATE_LIMITED;
	cookie_write_reply(&tunnel->cookies, message, len, sender, now, &reply);
	handshake_counters.cookies_sent++;
	wg_send_message(tunnel, sender, &reply, sizeof reply);
	return DROP_COOKIE_REQUIRED;
}

enum drop handshake_receive(struct tunnel *tunnel, const void *message, unsigned len,
			    const struct endpoint *sender, bool under_load, instant_t now,
			    const struct peer **named)
{
	uint32_t type = ((const struct transport_header *)message)->type;

	if (type == MESSAGE_COOKIE_REPLY)
		return receive_cookie_reply(tunnel, message, now, named);
	if (!mac1_is_valid(&tunnel->cookies, message, len))
		return DROP_BAD_MAC1;

	enum drop verdict = under_load ? screen(tunnel, message, len, sender, now) : DROP_NONE;

	if (verdict)
		return verdict;
	if (type == MESSAGE_INITIATION)
		return receive_initiation(tunnel, message, sender, now, named);
	return receive_response(tunnel, message, sender, now, named);
}
