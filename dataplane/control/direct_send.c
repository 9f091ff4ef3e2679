#include "control/direct_send.h"

#include "packet/drops.h"
#include "packet/egress.h"
#include "packet/inject.h"
#include "pipeline/vlan.h"
#include "routing/routes.h"

/* Frames in a row for one port, not yet tagged. */
struct port_run {
	const struct port *port;
	unsigned count;
	uint64_t bytes;
	struct rte_mbuf *frames[BURST];
};

/* NULL, with the packet unchanged, if it needs the pipeline to capture, fragment, solicit or drop.
 */
static const struct port *frame_for_port(struct rte_mbuf *buffer)
{
	if (metadata_of(buffer)->injection != INJECT_SEND_OUTER)
		return NULL;

	uint8_t *ip = buffer_bytes(buffer);
	enum family family = ip_family(ip);
	const uint8_t *destination = ip_destination(ip, family);
	route_t route = route_between(OUTSIDE, family, ip_source(ip, family), destination);

	if (route_kind(route) != HOP_PORT)
		return NULL;

	const struct next_hop *hop = &next_hops[route];
	const struct port *port = port_by_id(hop->interface);

	if (!port || !port->trunk->device->ops->transmit_for_control || peek(&port->capture) ||
	    buffer->data_len > peek(&port->interface.mtu))
		return NULL;

	struct address neighbour =
		hop->has_gateway ? hop->gateway : address_from(family, destination);
	_Atomic uint64_t *entry =
		neighbour_lookup(hop->interface, neighbour.family, neighbour.bytes);
	struct egress egress;

	if (!entry || peek(entry) & NEIGHBOUR_STALE)
		return NULL;
	egress_set(&egress, hop->interface, peek(entry));
	egress_frame(&egress, buffer, ip, family, buffer->data_len);
	return port;
}

static void flush(struct port_run *run)
{
	if (!run->count)
		return;

	const struct port *port = run->port;
	struct device *device = port->trunk->device;
	unsigned tag_len = port->vlan == UNTAGGED ? 0 : RTE_VLAN_HLEN;

	for (unsigned i = 0; tag_len && i < run->count; i++)
		vlan_insert(run->frames[i], port->vlan);

	unsigned sent = device->ops->transmit_for_control(device, run->frames, run->count);

	for (unsigned i = sent; i < run->count; i++) {
		if (tag_len)
			vlan_strip(run->frames[i]);
		run->bytes -= run->frames[i]->pkt_len;
		drop_on(&control_counters, run->frames[i], port->interface.id, DROP_PORT_BLOCKED,
			clock_now());
	}
	count_traffic(&control_counters.interfaces[port->interface.id].sent, sent, run->bytes);
	count_traffic(&control_counters.devices[port->trunk->index].sent, sent,
		      run->bytes + (uint64_t)sent * tag_len);
	run->bytes = run->count = 0;
}

unsigned send_directly(struct rte_mbuf **buffers, unsigned buffer_count)
{
	struct port_run run = { 0 };
	unsigned left = 0;

	for (unsigned i = 0; i < buffer_count; i++) {
		const struct port *port = frame_for_port(buffers[i]);

		if (!port) {
			buffers[left++] = buffers[i];
			continue;
		}
		if (port != run.port)
			flush(&run);
		run.port = port;
		run.bytes += buffers[i]->pkt_len;
		run.frames[run.count++] = buffers[i];
	}
	flush(&run);
	return left;
}
