#include "tunnels/esp/sa.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "tunnels/esp/tunnel.h"

/* IKE may decline a move, and then need not hear of it with every packet. */
static const instant_t MOVE_INTERVAL = SECONDS(1);

struct sa *_Atomic inbound_sas[SPI_SLOTS];
struct sa *_Atomic newest_outbound_sas[INTERFACE_IDS];

static unsigned sa_count;

uint32_t spi_reserve(void)
{
	static uint32_t slot;

	do
		slot = (slot + 1) % SPI_SLOTS;
	while (peek(&inbound_sas[slot]));
	return (1 + randombytes_uniform(UINT32_MAX / SPI_SLOTS)) * SPI_SLOTS + slot;
}

static struct address destination_on(const struct esp_path *path, bool is_inbound)
{
	const struct endpoint *endpoint = &path->endpoint;

	return address_from(endpoint->family, is_inbound ? endpoint->local : endpoint->remote);
}

struct address sa_destination(const struct sa *sa)
{
	return destination_on(peek(&sa->path), sa->is_inbound);
}

struct sa *sa_find(const struct esp_tunnel *tunnel, uint32_t spi, const struct address *destination)
{
	for (struct sa *sa = tunnel->newest_sa; sa; sa = sa->older) {
		struct address its = sa_destination(sa);

		if (sa->cipher.spi == htobe32(spi) && address_equal(&its, destination))
			return sa;
	}
	return NULL;
}

unsigned sas_count_unexpired(const struct esp_tunnel *tunnel, instant_t now)
{
	unsigned count = 0;

	for (const struct sa *sa = tunnel->newest_sa; sa; sa = sa->older)
		count += !sa_has_expired(sa, now);
	return count;
}

static void publish_outbound(struct esp_tunnel *tunnel)
{
	struct sa **before = peek(&tunnel->outbound), **list;
	size_t length = 0;

	for (const struct sa *sa = tunnel->newest_sa; sa; sa = sa->older)
		length += !sa->is_inbound;
	list = allocate((length + 1) * sizeof(struct sa *));
	length = 0;
	for (struct sa *sa = tunnel->newest_sa; sa; sa = sa->older)
		if (!sa->is_inbound)
			list[length++] = sa;
	publish(&tunnel->outbound, list);
	publish(&newest_outbound_sas[tunnel->interface.id], list[0]);
	retire((void *)before, free);
}

static bool may_add(const struct esp_tunnel *tunnel, const struct sa_config *config,
		    struct error *error)
{
	struct address destination = destination_on(&config->path, config->is_inbound);

	if (tunnel->is_disabled)
		return fail(error, "The tunnel is disabled.");
	if (sa_count == MAX_SAS)
		return fail(error, "There is no room for the SA: the limit is %d.", MAX_SAS);
	if (sa_find(tunnel, config->spi, &destination))
		return fail(error, "There is already an SA with the SPI %08x.", config->spi);
	if (config->is_inbound && peek(spi_slot(htobe32(config->spi))))
		return fail(error, "Another inbound SPI ends like %08x; use spi.reserve.",
			    config->spi);
	return true;
}

void sa_move(struct sa *sa, const struct esp_path *path)
{
	const struct esp_path *before = peek(&sa->path);
	struct esp_path *copy = allocate(sizeof *copy);

	*copy = *path;
	publish(&sa->path, copy);
	if (before)
		retire((void *)before, free);
}

static void keep_key_for_nic(struct sa *sa, const struct esp_secrets *secrets)
{
	if (sa->cipher.algorithm != ESP_AES_128_GCM && sa->cipher.algorithm != ESP_AES_256_GCM)
		return;
	sa->key_for_nic.len = secrets->key_len;
	memcpy(sa->key_for_nic.bytes, secrets->key, secrets->key_len);
}

struct sa *sa_add(struct esp_tunnel *tunnel, const struct sa_config *config, instant_t now,
		  struct error *error)
{
	struct esp_cipher cipher = { .spi = htobe32(config->spi), .has_esn = config->has_esn };
	uint64_t life_seconds = config->limits.life_seconds;

	if (!may_add(tunnel, config, error) || !esp_cipher_init(&cipher, &config->secrets, error))
		return NULL;

	struct sa *sa = allocate_aligned(sizeof *sa);

	sa->cipher = cipher;
	sa->tunnel = tunnel;
	sa->is_inbound = config->is_inbound;
	sa->created_at = now;
	sa->limits = config->limits;
	keep_key_for_nic(sa, &config->secrets);
	poke(&sa->expires_at, life_seconds ? now + SECONDS(life_seconds) : NEVER);
	poke(&sa->next_sequence, 1);
	sa_move(sa, &config->path);
	sa->older = tunnel->newest_sa;
	tunnel->newest_sa = sa;
	sa_count++;
	if (sa->is_inbound) {
		policy_init(&sa->policy, config->remote, config->local);
		publish(spi_slot(cipher.spi), sa);
	} else {
		policy_init(&sa->policy, config->local, config->remote);
		publish_outbound(tunnel);
	}
	return sa;
}

static void destroy(void *object)
{
	struct sa *sa = object;

	if (peek(&sa->on_nic))
		inline_sa_release(peek(&sa->on_nic));
	sodium_memzero(&sa->key_for_nic, sizeof sa->key_for_nic);
	esp_cipher_erase(&sa->cipher);
	policy_free(&sa->policy);
	free((void *)peek(&sa->path));
	free(sa);
}

/* Nothing is freed before the control thread's next turn, so the caller may republish after. */
static void unlink_sa(struct sa **link)
{
	struct sa *sa = *link;

	*link = sa->older;
	if (sa->is_inbound)
		publish(spi_slot(sa->cipher.spi), NULL);
	retire(sa, destroy);
	sa_count--;
}

void sa_remove(struct sa *sa)
{
	struct sa **link = &sa->tunnel->newest_sa;

	while (*link != sa)
		link = &(*link)->older;
	unlink_sa(link);
	if (!sa->is_inbound)
		publish_outbound(sa->tunnel);
}

void sas_remove_all(struct esp_tunnel *tunnel)
{
	while (tunnel->newest_sa)
		unlink_sa(&tunnel->newest_sa);
	publish_outbound(tunnel);
}

static bool has_reached(uint64_t value, uint64_t limit)
{
	return limit && value >= limit;
}

static bool take_sender(struct sa *sa, instant_t now, struct endpoint *sender)
{
	if (acquire(&sa->sender_state) != SENDER_READY)
		return false;
	*sender = sa->sender;
	publish(&sa->sender_state, SENDER_EMPTY);
	if (now < sa->moved_at + MOVE_INTERVAL ||
	    !memcmp(sender, &peek(&sa->path)->endpoint, sizeof *sender))
		return false;
	sa->moved_at = now;
	return true;
}

enum sa_event sa_take_event(struct sa *sa, instant_t now, struct endpoint *moved_to)
{
	uint64_t bytes = peek(&sa->traffic.bytes);
	uint64_t sequence =
		sa->is_inbound ? peek(&sa->highest_received) : peek(&sa->next_sequence) - 1;

	if (sa->has_said_expired)
		return SA_QUIET;
	if (sa_has_expired(sa, now) || has_reached(bytes, sa->limits.life_bytes) ||
	    sequence >= sa_last_sequence(sa)) {
		poke(&sa->expires_at, 0);
		sa->has_said_expired = true;
		return SA_EXPIRED;
	}
	if (!sa->has_asked_for_rekey &&
	    (has_reached(now - sa->created_at, SECONDS(sa->limits.rekey_seconds)) ||
	     has_reached(bytes, sa->limits.rekey_bytes) ||
	     sequence >= sa_last_sequence(sa) / 4 * 3)) {
		sa->has_asked_for_rekey = true;
		return SA_WANTS_REKEY;
	}
	return take_sender(sa, now, moved_to) ? SA_MOVED : SA_QUIET;
}
