/*
 * The MAC addresses that Linux has learnt on each port's TAP interface. The control thread writes
 * them; a packet thread only clears NEIGHBOUR_STALE, once it has asked for a refresh.
 */
#pragma once

#include "interfaces/interface.h"
#include "routing/prefix_table.h"

enum { NEIGHBOUR_IDS = 1 << 17, MAC_LEN = 6 };

/* An entry is the MAC in its first six bytes, and this flag. */
#define NEIGHBOUR_STALE ((uint64_t)1 << 63)

extern struct prefix_table neighbour_tables[PORT_IDS];
extern _Atomic uint64_t neighbour_entries[NEIGHBOUR_IDS];

/*
 * Rises before and after a neighbour appears, so it is odd meanwhile. Whoever has seen the
 * neighbour also sees that this has moved, which lets held packets go before newer ones.
 */
extern counter_t neighbour_arrivals;

static inline _Atomic uint64_t *neighbour_lookup(unsigned port, enum family family,
						 const uint8_t *address)
{
	uint32_t id = prefix_lookup(&neighbour_tables[port], family, address);

	return id ? &neighbour_entries[id] : NULL;
}

/* The rest is for the control thread. */
void neighbour_set(unsigned port, const struct address *address, const uint8_t mac[MAC_LEN],
		   bool stale);
void neighbour_remove(unsigned port, const struct address *address);
void neighbours_forget_port(unsigned port);
