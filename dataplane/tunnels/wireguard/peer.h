/* A WireGuard peer. The control thread makes it, and frees it through retire(). */
#pragma once

#include <sched.h>
#include <sys/queue.h>

#include "base/seqlock.h"
#include "tunnels/wireguard/keypair.h"
#include "tunnels/wireguard/tunnel.h"

enum { MAX_PEERS = 65000, PEER_IDS = 1 << 17 };

/* What packet threads tell the control thread. */
enum peer_event {
	PEER_WANTS_HANDSHAKE = 1, /* stays set until one completes or is given up */
	PEER_KEY_CONFIRMED = 2,
	PEER_QUEUED = 4, /* its id is on the way to the control thread */
};

/* Stamped by the tx stage and the control thread; the timers work out their deadlines from it. */
struct activity {
	_Atomic instant_t last_packet;		/* authenticated, either way */
	_Atomic instant_t unanswered_since;	/* data sent, and nothing received; or 0 */
	_Atomic instant_t unacknowledged_since; /* data received, and nothing sent; or 0 */
};

struct peer_timers {
	instant_t last_handshake_sent;	/* an initiation or a response */
	instant_t retry_at, give_up_at; /* 0 unless we are initiating */
	instant_t erase_at;		/* 0 unless there are secrets to erase */
	instant_t visit_at;
	uint32_t place;		       /* in the schedule; 0 if not there */
	uint16_t persistent_keepalive; /* seconds; 0 is off */
	bool must_initiate;	       /* from the next visit, whatever the traffic */
};

struct peer_pacing {
	struct pacer_queue *queue; /* NULL unless it awaits its turn to initiate */
	TAILQ_ENTRY(peer) link;
};

enum outage { OUTAGE_NONE, OUTAGE_DOWN, OUTAGE_SILENT, OUTAGE_UNSEEN, OUTAGE_END };

/* Kept by the `peers.outages` request, from one to the next. */
struct peer_outage {
	enum outage kind;
	instant_t since;   /* when it was first found so, or 0 */
	uint64_t received; /* its packets by then */
};

/* Our initiation, while it awaits its response. */
struct pending_initiation {
	struct noise noise;
	uint32_t index;
};

struct peer {
	/* Read for every packet. `sending` and `endpoint` change under the lock. */
	struct keypair *_Atomic sending;
	struct tunnel *tunnel;
	uint32_t id;
	_Atomic uint32_t lock; /* odd while held; also tells readers that the endpoint moved */
	_Atomic uint64_t endpoint[ENDPOINT_WORDS];

	/* Written by the tx stage. Bytes are those of whole WireGuard messages. */
	alignas(RTE_CACHE_LINE_SIZE) struct activity activity;
	struct traffic received, sent;
	_Atomic uint32_t events;
	_Atomic instant_t source_refused_at; /* it sent from an address not its own; or 0 */
	_Atomic uint64_t refused_source[SEQLOCK_WORDS(struct address)];

	/* For the control thread alone. */
	alignas(RTE_CACHE_LINE_SIZE) struct noise_peer noise;
	struct collected collected;
	struct keypair *previous, *current, *next, *crossed;
	struct pending_initiation *initiation;
	struct cookie_holder cookie;
	uint8_t latest_timestamp[TIMESTAMP_LEN];
	instant_t last_initiation_received;
	uint64_t last_handshake_unix_ms, handshake_bytes_received, handshake_bytes_sent;
	struct peer_timers timers;
	struct peer_pacing pacing;
	struct peer_outage outage;
	enum drop handshake_fault;  /* why its last message was refused, until one is accepted */
	bool awaits_response;	    /* nothing has come since our last initiation */
	struct endpoint configured; /* as last given; the peer may have roamed since */
	struct endpoint restored;   /* from an earlier dataplane, until a handshake completes */
	uint8_t restored_attempts;
	struct prefix_list allowed_ips;
};

struct peer_config {
	uint8_t public_key[KEY_LEN], preshared_key[KEY_LEN];
	struct endpoint endpoint; /* with port 0, the peer keeps its own */
	bool resets_endpoint;	  /* even if it is the one given before, or is none */
	struct prefix_list allowed_ips;
	uint16_t persistent_keepalive;
};

/* The ids from PEER_IDS on are for reserved prefixes, one a tunnel, and never have a peer. */
extern struct peer *_Atomic peers[PEER_IDS + INTERFACE_IDS];

/* NULL for id 0, and for a peer that has gone. */
static inline struct peer *peer_by_id(uint32_t id)
{
	return acquire(&peers[id]);
}

/* For the packet path: a second, wider copy would stall on these stores. */
static inline void peer_read_endpoint(const struct peer *peer, struct endpoint *endpoint)
{
	for (;;) {
		uint32_t version = acquire(&peer->lock);

		for (size_t i = 0; i < ENDPOINT_WORDS; i++) {
			uint64_t word = peek(&peer->endpoint[i]);

			memcpy((uint8_t *)endpoint + i * sizeof word, &word, sizeof word);
		}
		atomic_thread_fence(memory_order_acquire);
		if (__builtin_expect(version % 2 == 0 && peek(&peer->lock) == version, 1))
			return;
		sched_yield(); /* the writer may be waiting for this core */
	}
}

static inline struct endpoint peer_endpoint(const struct peer *peer)
{
	struct endpoint endpoint;

	peer_read_endpoint(peer, &endpoint);
	return endpoint;
}

static inline void activity_sent(struct activity *activity, bool is_data, instant_t now)
{
	poke(&activity->last_packet, now);
	poke(&activity->unacknowledged_since, 0);
	if (is_data && !peek(&activity->unanswered_since))
		poke(&activity->unanswered_since, now);
}

static inline void activity_received(struct activity *activity, bool is_data, instant_t now)
{
	poke(&activity->last_packet, now);
	poke(&activity->unanswered_since, 0);
	if (is_data && !peek(&activity->unacknowledged_since))
		poke(&activity->unacknowledged_since, now);
}

/* Returns whether the caller must now send the peer's id to the control thread. */
static inline bool peer_raise(struct peer *peer, enum peer_event event)
{
	return !(peek(&peer->events) & event) &&
	       !(atomic_fetch_or(&peer->events, event | PEER_QUEUED) & PEER_QUEUED);
}

/* For any thread. The lock is held for a few stores, and only when something has changed. */
void peer_lock(struct peer *peer);
void peer_unlock(struct peer *peer);
void peer_set_endpoint(struct peer *peer, const struct endpoint *endpoint);

/* The rest is for the control thread. */
static inline uint64_t peer_bytes_received(const struct peer *peer)
{
	return peek(&peer->received.bytes) + peer->handshake_bytes_received;
}

static inline uint64_t peer_bytes_sent(const struct peer *peer)
{
	return peek(&peer->sent.bytes) + peer->handshake_bytes_sent;
}

int peer_compare(const void *a, const void *b);
struct peer *peer_find(const struct tunnel *tunnel, const uint8_t public_key[KEY_LEN]);

/* Adds the peer or changes it. Only a new preshared key ends its sessions. */
struct peer *peer_set(struct tunnel *tunnel, const struct peer_config *config, struct error *error);
void peer_remove(struct peer *peer);

/* After the gateway's addresses have changed: no peer is sent to from one that has gone. */
void peers_renew_sources(void);
