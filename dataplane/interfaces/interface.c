#include "interfaces/interface.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/memory.h"
#include "base/set.h"

struct interface *_Atomic interfaces[INTERFACE_IDS];

static struct id_pool tunnel_ids = { .end = INTERFACE_IDS, .highest = FIRST_TUNNEL_ID - 1 };
static unsigned id_end, tunnel_count;

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct interface *)a)->name, ((const struct interface *)b)->name);
}

static int compare_linux_indexes(const void *a, const void *b)
{
	return (int)((const struct interface *)a)->linux_index -
	       (int)((const struct interface *)b)->linux_index;
}

static struct set by_name = { .compare = compare_names };
static struct set by_linux_index = { .compare = compare_linux_indexes };

void interface_register(struct interface *interface)
{
	set_add(&by_name, interface);
	publish(&interfaces[interface->id], interface);
	if (interface->id >= id_end)
		id_end = interface->id + 1U;
}

void interface_forget_addresses(struct interface *interface)
{
	free(interface->addresses);
	interface->addresses = NULL;
	interface->address_count = 0;
}

void interface_unregister(struct interface *interface)
{
	publish(&interfaces[interface->id], NULL);
	set_remove(&by_name, interface);
	interface_set_linux_index(interface, 0);
	interface_forget_addresses(interface);
}

void interface_rename(struct interface *interface, const char *name)
{
	set_remove(&by_name, interface);
	snprintf(interface->name, sizeof interface->name, "%s", name);
	set_add(&by_name, interface);
}

void interface_set_linux_index(struct interface *interface, unsigned index)
{
	if (set_find(&by_linux_index, interface) == interface)
		set_remove(&by_linux_index, interface);
	interface->linux_index = index;
	if (index)
		set_add(&by_linux_index, interface);
}

bool interface_init_tunnel(struct interface *interface, enum interface_kind kind, const char *name,
			   struct error *error)
{
	const struct interface *namesake = interface_by_name(name);

	if (namesake)
		return fail(error, "The name %s belongs to %s; give the tunnel another.", name,
			    is_port(namesake) ? "a port" : "a tunnel of the other protocol");
	interface->id = tunnel_count < MAX_TUNNELS ? id_take(&tunnel_ids) : 0;
	if (!interface->id)
		return fail(error, "There is no room for %s: the limit is %d tunnels.", name,
			    MAX_TUNNELS);
	interface->kind = kind;
	interface->zones = ONLY_INSIDE;
	snprintf(interface->name, sizeof interface->name, "%s", name);
	tunnel_count++;
	return true;
}

void interface_retire_tunnel(struct interface *interface)
{
	interface_unregister(interface);
	id_retire(&tunnel_ids, interface->id);
	tunnel_count--;
}

struct interface *interface_by_name(const char *name)
{
	struct interface like = { 0 };

	if (strlen(name) >= sizeof like.name)
		return NULL;
	memcpy(like.name, name, strlen(name));
	return set_find(&by_name, &like);
}

struct interface *interface_by_linux_index(unsigned index)
{
	return index > INT32_MAX ?
		       NULL :
		       set_find(&by_linux_index, &(struct interface){ .linux_index = index });
}

void interface_add_address(struct interface *interface, struct own_address address)
{
	interface->addresses =
		resize_array(interface->addresses, interface->address_count + 1, sizeof address);
	interface->addresses[interface->address_count++] = address;
}

const struct address *interface_source(const struct interface *interface,
				       const struct address *destination)
{
	const struct address *first = NULL;

	for (unsigned i = 0; interface && i < interface->address_count; i++) {
		const struct own_address *own = &interface->addresses[i];
		struct prefix subnet = prefix_of(&own->address, own->prefix_length);

		if (own->address.family != destination->family ||
		    (own->address.family == IPV6 && is_link_local(IPV6, own->address.bytes)))
			continue;
		if (prefix_contains(&subnet, destination))
			return &own->address;
		if (!first)
			first = &own->address;
	}
	return first;
}

const struct address *zone_source(enum zone zone, const struct address *destination)
{
	const struct address *source = NULL;

	for (unsigned id = 0; id < id_end && !source; id++) {
		const struct interface *interface = interface_by_id(id);

		if (interface && in_zone(interface, zone))
			source = interface_source(interface, destination);
	}
	return source;
}
