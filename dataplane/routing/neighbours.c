#include "routing/neighbours.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/memory.h"
#include "base/set.h"

struct neighbour {
	struct prefix host;
	uint16_t port;
	uint32_t id;
};

struct prefix_table neighbour_tables[PORT_IDS];
_Atomic uint64_t neighbour_entries[NEIGHBOUR_IDS];
counter_t neighbour_arrivals;

static int compare_neighbours(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct neighbour, id));
}

static struct set neighbours = { .compare = compare_neighbours };
static struct id_pool ids = { .end = NEIGHBOUR_IDS };

static struct neighbour *find(unsigned port, const struct address *address)
{
	return set_find(&neighbours,
			&(struct neighbour){ .host = host_prefix(address), .port = port });
}

static void add(unsigned port, const struct address *address, uint64_t entry)
{
	uint32_t id = id_take(&ids);

	if (!id)
		return;

	struct neighbour *neighbour = allocate(sizeof *neighbour);

	*neighbour = (struct neighbour){ host_prefix(address), port, id };
	set_add(&neighbours, neighbour);
	poke(&neighbour_entries[id], entry);
	atomic_fetch_add(&neighbour_arrivals, 1);
	prefix_table_set(&neighbour_tables[port], &neighbour->host, id);
	atomic_fetch_add(&neighbour_arrivals, 1);
}

void neighbour_set(unsigned port, const struct address *address, const uint8_t mac[MAC_LEN],
		   bool stale)
{
	struct neighbour *neighbour = find(port, address);
	uint64_t entry = stale ? NEIGHBOUR_STALE : 0;

	memcpy(&entry, mac, MAC_LEN);
	if (!neighbour) {
		add(port, address, entry);
		return;
	}
	poke(&neighbour_entries[neighbour->id], entry);
}

static void forget(struct neighbour *neighbour)
{
	prefix_table_set(&neighbour_tables[neighbour->port], &neighbour->host, 0);
	id_retire(&ids, neighbour->id);
	set_remove(&neighbours, neighbour);
	free(neighbour);
}

void neighbour_remove(unsigned port, const struct address *address)
{
	struct neighbour *neighbour = find(port, address);

	if (neighbour)
		forget(neighbour);
}

static void forget_if_on(void *neighbour, void *port)
{
	if (((struct neighbour *)neighbour)->port == *(const unsigned *)port)
		forget(neighbour);
}

void neighbours_forget_port(unsigned port)
{
	set_for_each(&neighbours, forget_if_on, &port);
}
