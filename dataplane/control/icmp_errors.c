#include "control/icmp_errors.h"

#include "control/tuntap.h"
#include "net/icmp.h"
#include "packet/inject.h"
#include "tunnels/esp/icmp_errors.h"

struct offence {
	struct address sender, destination;
	const struct interface *arrival; /* NULL if it has gone */
	route_t way_back;
};

/* The gateway's own address on the destination's subnet, if it is on one. */
static const struct address *address_beside(const struct address *destination)
{
	route_t route = route_lookup(INSIDE, destination->family, destination->bytes);

	return route_is_on_link(route) ? route_source(INSIDE, destination) : NULL;
}

static const struct address *source_in_selectors(const struct esp_tunnel *tunnel,
						 const struct offence *offence)
{
	const struct address *nearest = address_beside(&offence->destination);

	if (nearest && esp_tunnel_carries(tunnel, nearest, &offence->sender))
		return nearest;
	for (unsigned id = 0; id < PORT_IDS; id++) {
		const struct interface *port = interface_by_id(id);

		for (unsigned i = 0; port && in_zone(port, INSIDE) && i < port->address_count;
		     i++) {
			const struct address *own = &port->addresses[i].address;

			if (own->family == offence->sender.family &&
			    is_routable(own->family, own->bytes) &&
			    esp_tunnel_carries(tunnel, own, &offence->sender))
				return own;
		}
	}
	return NULL;
}

/* A far end that takes none of the gateway's addresses still takes the one that it sent to. */
static const struct address *error_source(const struct offence *offence)
{
	const struct esp_tunnel *tunnel = offence->way_back & ROUTE_TO_TUNNEL ?
						  esp_tunnel_by_id(offence->way_back & ROUTE_ID) :
						  NULL;
	const struct address *source = NULL;

	if (tunnel)
		source = source_in_selectors(tunnel, offence);
	else if (offence->arrival && in_zone(offence->arrival, INSIDE))
		source = interface_source(offence->arrival, &offence->sender);
	if (source)
		return source;
	if (route_kind(offence->way_back) == HOP_PORT)
		return zone_source(INSIDE, &offence->sender);
	source = tunnel ? NULL : address_beside(&offence->destination);
	return source ? source : &offence->destination;
}

static struct rte_mbuf *make_error(struct rte_mbuf *offender, const struct address *source)
{
	const struct metadata *metadata = metadata_of(offender);
	const uint8_t *ip = buffer_bytes(offender);
	struct rte_mbuf *error = source && icmp_error_is_due(ip, offender->data_len) ?
					 inject_allocate(ICMP_ERROR_MAX_LEN) :
					 NULL;

	if (error) {
		uint8_t *out = buffer_bytes(error);

		buffer_select(error, out,
			      icmp_write_error(out, source, ip, offender->data_len,
					       metadata->reason, metadata->mtu));
	}
	return error;
}

/* An error quotes its packet. One arm's default route must not carry off what came encrypted. */
static bool would_expose(struct rte_mbuf *offender, route_t way_back)
{
	const struct interface *port = interface_by_id(next_hops[way_back].interface);

	return !is_port_id(metadata_of(offender)->interface) && port && in_zone(port, OUTSIDE);
}

void tell_sender(struct rte_mbuf *offender, instant_t now)
{
	const uint8_t *ip = buffer_bytes(offender);
	enum family family = ip_family(ip);
	struct offence offence = { address_from(family, ip_source(ip, family)),
				   address_from(family, ip_destination(ip, family)),
				   interface_by_id(metadata_of(offender)->interface),
				   route_between(INSIDE, family, NULL, ip_source(ip, family)) };
	enum hop_kind way_back = route_kind(offence.way_back);
	struct rte_mbuf *error;

	/* Linux routed it by the outside port, and knows nothing of the tunnel's MTU. */
	if (metadata_of(offender)->injection == INJECT_INTO_TUNNEL && offence.arrival &&
	    is_own_address(OUTSIDE, family, offence.sender.bytes)) {
		error = make_error(offender, &offence.destination);
		if (error) {
			metadata_of(error)->interface = offence.arrival->id;
			tuntap_deliver(error);
		}
	} else if (way_back == HOP_TUNNEL ||
		   (way_back == HOP_PORT && !would_expose(offender, offence.way_back))) {
		error = make_error(offender, error_source(&offence));
		if (error)
			inject(error, (struct metadata){ .injection = INJECT_ROUTE });
	}
	rte_pktmbuf_free(offender);
}
