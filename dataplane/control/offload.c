#include "control/offload.h"

#include <sodium.h>

#include "base/reclaim.h"
#include "interfaces/port.h"
#include "routing/routes.h"
#include "tunnels/esp/tunnel.h"

/* Packets are checked one by one, so a place that is out of date only costs speed. */
static const instant_t REVIEW_INTERVAL = SECONDS(1);

static bool is_wanted_anywhere(void)
{
	for (unsigned i = 0; i < trunk_count; i++)
		if (trunks[i].wants_inline_ipsec)
			return true;
	return false;
}

static const struct port *port_with_address(const struct address *address)
{
	route_t route = route_lookup(OUTSIDE, address->family, address->bytes);

	return route_kind(route) == HOP_LOCAL ? port_by_id(next_hops[route].interface) : NULL;
}

static const struct port *port_of(const struct sa *sa)
{
	struct address destination = sa_destination(sa);

	if (sa->is_inbound)
		return port_with_address(&destination);

	route_t route = route_between(OUTSIDE, destination.family, peek(&sa->path)->endpoint.local,
				      destination.bytes);

	return route_kind(route) == HOP_PORT ? port_by_id(next_hops[route].interface) : NULL;
}

static const char *find_obstacle(const struct sa *sa, const struct port *port)
{
	if (!is_wanted_anywhere())
		return "No port has ipsec_offload on.";
	if (!port)
		return sa->is_inbound ? "No outside port has its local address." :
					"There is no route to the far end.";
	if (!port->trunk->wants_inline_ipsec)
		return "Its port does not have ipsec_offload on.";
	if (!port->trunk->device->ipsec)
		return "Its port has no IPsec offload; a pci: port on an 82599 or X540 does.";
	if (port->vlan != UNTAGGED)
		return "Its port is on a VLAN; only an untagged port can offload.";
	if (peek(&sa->path)->endpoint.port)
		return "The NIC cannot do ESP in UDP (NAT traversal).";
	if (sa->cipher.has_esn)
		return "The NIC cannot do extended sequence numbers.";
	if (inline_table_of(port->trunk->device->ipsec, sa->is_inbound)->has_failed)
		return INLINE_NIC_HAS_FAILED;
	return NULL;
}

/* The NIC looks at no address of an outbound SA, and not at an inbound one's source. */
static bool still_fits(const struct inline_sa *place, const struct sa *sa, const struct port *port)
{
	struct address destination = sa_destination(sa);

	return place->port == port->trunk->index &&
	       place->config.is_ipv6 == (destination.family == IPV6) &&
	       (!sa->is_inbound ||
		!memcmp(place->config.destination, destination.bytes, sizeof destination.bytes));
}

static void withdraw(struct sa *sa)
{
	struct inline_sa *place = atomic_exchange(&sa->on_nic, NULL);

	if (place)
		retire(place, inline_sa_release);
}

static void put_on_nic(struct sa *sa, const struct port *port)
{
	const struct endpoint *ends = &peek(&sa->path)->endpoint;
	struct inline_sa_config config = { .spi = be32toh(sa->cipher.spi),
					   .is_inbound = sa->is_inbound,
					   .is_ipv6 = ends->family == IPV6,
					   .key = sa->key_for_nic };

	memcpy(config.source, sa->is_inbound ? ends->remote : ends->local, 16);
	memcpy(config.destination, sa->is_inbound ? ends->local : ends->remote, 16);

	struct inline_sa *place = inline_sa_reserve(port->trunk->device->ipsec, port->trunk->index,
						    &config, &sa->in_software_because);

	sodium_memzero(&config, sizeof config);
	publish(&sa->on_nic, place);
	if (place && !inline_sa_install(place)) {
		withdraw(sa);
		sa->in_software_because = INLINE_NIC_HAS_FAILED;
	}
}

void offload_place(struct sa *sa)
{
	const struct inline_sa *place = peek(&sa->on_nic);
	const struct port *port = port_of(sa);

	if (place && !port) /* no packet passes, and the route or address may soon be back */
		return;
	sa->in_software_because = find_obstacle(sa, port);
	if (!sa->in_software_because && place && still_fits(place, sa, port))
		return;
	withdraw(sa);
	if (!sa->in_software_because)
		put_on_nic(sa, port);
}

static void review_all(void)
{
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct esp_tunnel *tunnel = esp_tunnel_by_id(id);

		for (struct sa *sa = tunnel ? tunnel->newest_sa : NULL; sa; sa = sa->older)
			offload_place(sa);
	}
}

bool offload_tend(instant_t now)
{
	static instant_t next_review_at;
	bool is_busy = false;

	for (unsigned i = 0; i < trunk_count; i++)
		if (trunks[i].device->ipsec)
			is_busy |= inline_ipsec_tend(trunks[i].device->ipsec, now);
	if (now >= next_review_at && is_wanted_anywhere()) {
		next_review_at = now + REVIEW_INTERVAL;
		review_all();
	}
	return is_busy;
}
