#include "tunnels/wireguard/solicited.h"

/* The index of the initiation that awaits its response, or 0. */
static _Atomic uint32_t expected[INDEX_SLOTS];

void solicited_expect(uint32_t index)
{
	poke(&expected[index % INDEX_SLOTS], index);
}

void solicited_cancel(uint32_t index)
{
	poke(&expected[index % INDEX_SLOTS], 0);
}

bool solicited_claim(const void *message)
{
	const struct response *response = message;

	if (response->type != MESSAGE_RESPONSE)
		return false;

	uint32_t index = response->receiver;
	_Atomic uint32_t *slot = &expected[index % INDEX_SLOTS];

	return index && peek(slot) == index && atomic_compare_exchange_strong(slot, &index, 0);
}
