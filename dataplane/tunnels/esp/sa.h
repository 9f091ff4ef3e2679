/*
 * A security association: one direction of an IPsec tunnel under one key. The control thread makes
 * it, and frees it through retire().
 */
#pragma once

#include <stdalign.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "devices/pci/inline_ipsec.h"
#include "interfaces/interface.h"
#include "net/endpoint.h"
#include "net/replay.h"
#include "tunnels/esp/cipher.h"
#include "tunnels/esp/policy.h"

/* An SA's outer addresses. It never changes; a move puts another in its place. */
struct esp_path {
	struct endpoint endpoint; /* its port is 0 for raw ESP */
	uint16_t local_port;
};

/* 0 is no limit. */
struct sa_limits {
	uint64_t rekey_seconds, life_seconds, rekey_bytes, life_bytes;
};

/* Who may touch an SA's `sender`. */
enum sender_state { SENDER_EMPTY, SENDER_BEING_WRITTEN, SENDER_READY };

struct sa {
	/* A usual packet reads only the first cache line of these. */
	struct esp_cipher cipher;
	struct esp_tunnel *tunnel;
	const struct esp_path *_Atomic path;
	_Atomic instant_t expires_at;
	struct policy policy;
	struct inline_sa *_Atomic on_nic; /* or NULL; software has the key either way */

	/* For the control thread alone. */
	struct sa *older;
	bool is_inbound, has_asked_for_rekey, has_said_expired;
	instant_t created_at, moved_at;
	struct sa_limits limits;
	struct inline_key key_for_nic;
	const char *in_software_because;

	/* Outbound: the one source of sequence numbers for this key. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t next_sequence;

	/* The tx stage's. */
	alignas(RTE_CACHE_LINE_SIZE) struct traffic traffic;
	_Atomic instant_t used_at;	   /* 0 until then */
	_Atomic uint64_t highest_received; /* the window's, for other threads */
	struct replay_window window;
	_Atomic uint8_t sender_state;
	struct endpoint sender; /* of an authentic packet that came by another path */
};

static_assert(offsetof(struct sa, policy.sources) == RTE_CACHE_LINE_SIZE, "see the first comment");

/* An extended one is short of wrapping by more than all threads can reserve at once. */
static inline uint64_t sa_last_sequence(const struct sa *sa)
{
	return sa->cipher.has_esn ? UINT64_MAX - UINT32_MAX : UINT32_MAX;
}

static inline bool sa_has_expired(const struct sa *sa, instant_t now)
{
	return now >= peek(&sa->expires_at);
}

static inline bool sa_can_send(const struct sa *sa, instant_t now)
{
	return !sa_has_expired(sa, now) && peek(&sa->next_sequence) <= sa_last_sequence(sa);
}

/* For the tx stage. A report is lost while an earlier one has not been read. */
static inline void sa_report_sender(struct sa *sa, const struct endpoint *sender)
{
	uint8_t expected = SENDER_EMPTY;

	if (!atomic_compare_exchange_strong(&sa->sender_state, &expected, SENDER_BEING_WRITTEN))
		return;
	sa->sender = *sender;
	publish(&sa->sender_state, SENDER_READY);
}

/* By a tunnel's id: the first of its `outbound`, without the three cache misses on the way. */
extern struct sa *_Atomic newest_outbound_sas[INTERFACE_IDS];

/* An inbound SPI's low bits are a slot that no other has. */
enum { SPI_SLOTS = 1 << 16, MAX_SAS = SPI_SLOTS / 2 };

extern struct sa *_Atomic inbound_sas[SPI_SLOTS];

/* These two take the SPI in network order. */
static inline struct sa *_Atomic *spi_slot(uint32_t spi)
{
	return &inbound_sas[be32toh(spi) % SPI_SLOTS];
}

static inline struct sa *sa_by_spi(uint32_t spi)
{
	struct sa *sa = acquire(spi_slot(spi));

	return sa && sa->cipher.spi == spi ? sa : NULL;
}

/* The rest is for the control thread, with SPIs as numbers. */

struct sa_config {
	uint32_t spi;
	bool is_inbound, has_esn;
	struct esp_path path;
	struct esp_secrets secrets;
	struct selectors local, remote;
	struct sa_limits limits;
};

enum sa_event { SA_QUIET, SA_WANTS_REKEY, SA_EXPIRED, SA_MOVED };

/* Slots are handed out in turn, so one that is never used needs no giving back. */
uint32_t spi_reserve(void);

struct sa *sa_add(struct esp_tunnel *tunnel, const struct sa_config *config, instant_t now,
		  struct error *error);
void sa_move(struct sa *sa, const struct esp_path *path);
void sa_remove(struct sa *sa);
void sas_remove_all(struct esp_tunnel *tunnel);

unsigned sas_count_unexpired(const struct esp_tunnel *tunnel, instant_t now);
struct address sa_destination(const struct sa *sa);
struct sa *sa_find(const struct esp_tunnel *tunnel, uint32_t spi,
		   const struct address *destination);

/* What has newly become of it. Call it often: it also enforces the limit on bytes. */
enum sa_event sa_take_event(struct sa *sa, instant_t now, struct endpoint *moved_to);
