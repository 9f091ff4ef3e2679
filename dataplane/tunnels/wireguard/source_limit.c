#include "tunnels/wireguard/source_limit.h"

#include <sodium.h>

#include "base/rate_limit.h"

enum { ROWS = 2048, ROW_SIZE = 4 };

static const struct rate LIMIT = { .per_second = 20, .burst = 5 };

struct source {
	uint64_t hash; /* keyed, so nobody can aim at another's entry or row */
	struct bucket bucket;
};

static struct source sources[ROWS][ROW_SIZE];

static uint64_t hash_of(const struct endpoint *sender)
{
	static uint8_t key[crypto_shorthash_KEYBYTES];
	uint64_t hash;

	if (sodium_is_zero(key, sizeof key))
		crypto_shorthash_keygen(key);
	crypto_shorthash((uint8_t *)&hash, sender->remote, sender->family == IPV4 ? 4 : 8, key);
	return hash;
}

bool source_is_within_limit(const struct endpoint *sender, instant_t now)
{
	uint64_t hash = hash_of(sender);
	struct source *row = sources[hash % ROWS], *vacant = NULL;

	for (unsigned i = 0; i < ROW_SIZE; i++) {
		if (row[i].hash == hash)
			return bucket_take(&row[i].bucket, LIMIT, now);
		if (bucket_is_full(&row[i].bucket, now))
			vacant = &row[i];
	}
	if (!vacant)
		return false;
	vacant->hash = hash;
	return bucket_take(&vacant->bucket, LIMIT, now);
}
