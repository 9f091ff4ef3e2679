#include "tunnels/wireguard/keypair.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/reclaim.h"

struct keypair *_Atomic keypairs_by_index[INDEX_SLOTS];

/* A peer has at most five indices, so a third of the slots are always free. */
static uint32_t owners[INDEX_SLOTS];

uint32_t index_reserve(uint32_t peer_id)
{
	uint32_t index;

	do
		index = randombytes_random();
	while (index_owner(index));
	owners[index % INDEX_SLOTS] = peer_id;
	return index;
}

void index_release(uint32_t index)
{
	owners[index % INDEX_SLOTS] = 0;
}

uint32_t index_owner(uint32_t index)
{
	return owners[index % INDEX_SLOTS];
}

struct keypair *keypair_create(struct peer *peer, const struct transport_keys *keys,
			       uint32_t local_index, uint32_t remote_index, bool is_initiator,
			       instant_t now)
{
	struct keypair *keypair = allocate_aligned(sizeof *keypair);

	keypair->peer = peer;
	keypair->created_at = now;
	keypair->local_index = local_index;
	keypair->remote_index = remote_index;
	keypair->is_initiator = is_initiator;
	keypair->keys = *keys;
	poke(&keypair->awaits_confirmation, !is_initiator);
	publish(&keypairs_by_index[local_index % INDEX_SLOTS], keypair);
	return keypair;
}

static void destroy(void *keypair)
{
	sodium_memzero(keypair, sizeof(struct keypair));
	free(keypair);
}

void keypair_retire(struct keypair *keypair)
{
	if (!keypair)
		return;
	publish(&keypairs_by_index[keypair->local_index % INDEX_SLOTS], NULL);
	index_release(keypair->local_index);
	retire(keypair, destroy);
}
