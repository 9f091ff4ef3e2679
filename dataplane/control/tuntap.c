#include "control/tuntap.h"

#include <err.h>
#include <errno.h>
#include <linux/if_tun.h>
#include <rte_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "control/closer.h"
#include "control/watch.h"
#include "packet/drops.h"
#include "packet/egress.h"
#include "packet/inject.h"
#include "pipeline/vlan.h"
#include "policy/outside.h"
#include "routing/mirror.h"
#include "tunnels/esp/outside_address.h"
#include "tunnels/wireguard/peer.h"

enum { READS_PER_TURN = 64 };
enum { SHORTEST_FRAME = 17 }; /* an XL710 takes a shorter one for an attack, and stops the queue */

struct tuntap {
	struct watch watch;
	struct interface *interface;
};

static enum drop vet(const struct interface *interface, const uint8_t *bytes, unsigned *len)
{
	if (*len > MAX_PACKET_LEN)
		return DROP_FRAME_TOO_LONG;
	if (!is_port(interface))
		return ip_validate(bytes, ip_family(bytes), *len, len);
	if (*len < SHORTEST_FRAME)
		return DROP_FRAME_TRUNCATED;
	if (is_tagged(bytes)) /* it would leave on another port's VLAN */
		return DROP_SECOND_VLAN_TAG;
	if (*len > RTE_ETHER_HDR_LEN + (unsigned)peek(&interface->mtu))
		return DROP_FRAME_TOO_LONG;
	return in_zone(interface, INSIDE) || outside_releases(bytes, *len) ? DROP_NONE :
									     DROP_TWIN_ZONE;
}

static void refuse(const struct interface *interface, const uint8_t *bytes, unsigned len,
		   enum drop reason)
{
	count(&control_counters.created, 1);
	count_drop_on(&control_counters, bytes, len, interface->id, reason, clock_now());
}

static void take_from_linux(const struct interface *interface, const uint8_t *bytes, unsigned len)
{
	unsigned read_len = len;
	enum drop reason = vet(interface, bytes, &len);

	if (reason) {
		refuse(interface, bytes, read_len, reason);
		return;
	}

	struct rte_mbuf *buffer = inject_allocate(len);

	if (!buffer)
		return;
	memcpy(buffer_bytes(buffer), bytes, len);

	struct metadata metadata = { .injection = INJECT_INTO_TUNNEL, .interface = interface->id };

	if (is_port(interface)) {
		metadata.injection = INJECT_SEND_FRAME;
		metadata.port_generation = peek(&ports[interface->id].generation);
	}
	inject(buffer, metadata);
}

/* Linux routes all from an outside address by its port, even what an IPsec tunnel protects. */
static void take_from_outside_tuntap(const struct interface *port, const uint8_t *frame,
				     unsigned len)
{
	struct outgoing packet = outside_outgoing(frame, len);
	const struct esp_tunnel *tunnel = packet.ip ? esp_tunnel_for_outgoing(&packet) : NULL;

	if (tunnel)
		take_from_linux(&tunnel->interface, packet.ip, packet.len);
	else
		take_from_linux(port, frame, len);
}

/* NULL unless the route leads into a tunnel that is still there. */
static const struct interface *tunnel_of(route_t route)
{
	if (route & ROUTE_TO_PEER) {
		const struct peer *peer = peer_by_id(route & ROUTE_ID);

		return peer ? &peer->tunnel->interface : NULL;
	}
	if (route & ROUTE_TO_TUNNEL)
		return interface_by_id(route & ROUTE_ID);
	return route_kind(route) == HOP_TUNNEL ? interface_by_id(next_hops[route].interface) : NULL;
}

/*
 * Linux may route by the outside table, which knows no tunnel's prefixes. On one arm that would
 * send them in the clear, so the inside table has the last word on all but IKE, DHCP and ND.
 */
static void take_from_one_arm(const struct interface *port, const uint8_t *frame, unsigned len)
{
	struct outgoing packet = outside_outgoing(frame, len);
	enum family family = packet.ip ? ip_family(packet.ip) : IPV4;
	route_t route = 0;

	if (packet.ip && is_routable(family, ip_destination(packet.ip, family)) &&
	    !outside_is_signalling(&packet))
		route = route_lookup(INSIDE, family, ip_destination(packet.ip, family));
	if (route_kind(route) == HOP_GROUP)
		route = group_member_for_flow(route, flow_hash(packet.ip, packet.len));

	enum hop_kind kind = route_kind(route);
	const struct interface *tunnel = packet.ip ? tunnel_of(route) : NULL;

	if (tunnel)
		take_from_linux(tunnel, packet.ip, packet.len);
	else if (!route || kind == HOP_PORT || kind == HOP_LOCAL || kind == HOP_BROADCAST)
		take_from_linux(port, frame, len);
	else
		refuse(port, frame, len, DROP_TWIN_ZONE);
}

static void read_packets(struct watch *watch, uint32_t events)
{
	const struct interface *interface = ((struct tuntap *)watch)->interface;
	uint8_t bytes[MAX_PACKET_LEN + 1];

	for (unsigned i = 0; i < READS_PER_TURN; i++) {
		ssize_t len = read(watch->fd, bytes, sizeof bytes);

		if (len < 0 && errno == EBADFD)
			errx(EXIT_FAILURE, "the interface %s has been deleted", interface->name);
		if (len <= 0)
			return;
		if (interface->zones == ONLY_OUTSIDE)
			take_from_outside_tuntap(interface, bytes, len);
		else if (interface->zones == BOTH_ZONES)
			take_from_one_arm(interface, bytes, len);
		else
			take_from_linux(interface, bytes, len);
	}
}

unsigned tuntap_index(int fd, const char *name, struct error *error)
{
	struct ifreq request = { 0 };
	unsigned index = mirror_index_of(name);

	if (ioctl(fd, TUNGETIFF, &request) < 0 || strcmp(request.ifr_name, name) != 0 || !index)
		return fail(error, "The descriptor passed for %s is not its TAP or TUN interface.",
			    name);
	return index;
}

void tuntap_attach(struct interface *interface, int fd, unsigned linux_index)
{
	interface_set_linux_index(interface, linux_index);
	interface->tuntap = allocate(sizeof *interface->tuntap);
	*interface->tuntap = (struct tuntap){ { fd, read_packets }, interface };
	watch_add(&interface->tuntap->watch);
	if (is_port(interface)) /* until its carrier first changes, Linux calls its state unknown */
		ioctl(fd, TUNSETCARRIER, &(int){ false });
	mirror_attach(interface);
}

void tuntap_reattach(struct interface *interface)
{
	mirror_detach(interface->tuntap->interface);
	interface->tuntap->interface = interface;
	mirror_attach(interface);
}

void tuntap_detach(struct interface *interface)
{
	watch_remove(&interface->tuntap->watch);
	closer_close(tuntap_fd(interface));
	free(interface->tuntap);
	interface->tuntap = NULL;
	mirror_detach(interface);
}

int tuntap_fd(const struct interface *interface)
{
	return interface->tuntap->watch.fd;
}

void tuntap_show_carrier(const struct port *port)
{
	int has_carrier = port->trunk->has_carrier;

	ioctl(tuntap_fd(&port->interface), TUNSETCARRIER, &has_carrier);
}

/*
 * Linux sends its gratuitous ARP as the TAP interface comes up, even with no carrier, and never
 * again. Its IPv6 announcements wait for the carrier.
 */
static void announce_addresses(const struct port *port)
{
	struct {
		struct rte_ether_hdr ethernet;
		struct rte_arp_hdr arp;
	} frame = { { .src_addr = port->trunk->mac, .ether_type = htobe16(RTE_ETHER_TYPE_ARP) },
		    { .arp_hardware = htobe16(RTE_ARP_HRD_ETHER),
		      .arp_protocol = htobe16(RTE_ETHER_TYPE_IPV4),
		      .arp_hlen = MAC_LEN,
		      .arp_plen = sizeof(rte_be32_t),
		      .arp_opcode = htobe16(RTE_ARP_OP_REQUEST),
		      .arp_data.arp_sha = port->trunk->mac } };

	memset(&frame.ethernet.dst_addr, 0xff, MAC_LEN);
	for (unsigned i = 0; i < port->interface.address_count; i++) {
		const struct address *own = &port->interface.addresses[i].address;
		rte_be32_t address;

		if (own->family != IPV4)
			continue;
		memcpy(&address, own->bytes, sizeof address);
		frame.arp.arp_data.arp_sip = frame.arp.arp_data.arp_tip = address;
		take_from_linux(&port->interface, (const uint8_t *)&frame, sizeof frame);
	}
}

void tuntap_follow_links(void)
{
	for (struct trunk *trunk = trunks; trunk < trunks + trunk_count; trunk++) {
		if (trunk->device->ops->link_is_up(trunk->device) == trunk->has_carrier)
			continue;
		trunk->has_carrier = !trunk->has_carrier;
		for (unsigned vlan = 0; vlan < VLAN_IDS; vlan++) {
			const struct port *port = port_by_id(peek(&trunk->ports_by_vlan[vlan]));

			if (!port)
				continue;
			tuntap_show_carrier(port);
			if (trunk->has_carrier)
				announce_addresses(port);
		}
	}
}

void tuntap_tend(instant_t now)
{
	static instant_t links_due_at;

	if (now >= links_due_at) {
		links_due_at = now + LINK_INTERVAL_MS;
		tuntap_follow_links();
	}
}

/* Linux's reverse-path check expects what is for an outside address on that address's port. */
static const struct interface *as_if_from_outside(const struct interface *tunnel,
						  struct rte_mbuf *buffer)
{
	uint8_t *ip = buffer_bytes(buffer);
	enum family family = ip_family(ip);
	route_t route = route_lookup(OUTSIDE, family, ip_destination(ip, family));
	const struct port *port =
		route_kind(route) == HOP_LOCAL ? port_by_id(next_hops[route].interface) : NULL;
	struct egress to_itself = { 0 };

	if (!port || in_zone(&port->interface, INSIDE))
		return tunnel;
	memcpy(to_itself.macs, &port->trunk->mac, MAC_LEN);
	egress_frame(&to_itself, buffer, ip, family, buffer->data_len);
	return &port->interface;
}

void tuntap_deliver(struct rte_mbuf *buffer)
{
	const struct interface *interface = interface_by_id(metadata_of(buffer)->interface);

	if (interface && interface->kind == KIND_ESP)
		interface = as_if_from_outside(interface, buffer);
	if (!interface)
		drop_on(&control_counters, buffer, metadata_of(buffer)->interface,
			DROP_NOT_CONFIGURED, clock_now());
	else if (write(interface->tuntap->watch.fd, buffer_bytes(buffer), buffer->data_len) < 0)
		drop_on(&control_counters, buffer, interface->id, DROP_TWIN_DOWN, clock_now());
	else
		consume(&control_counters, buffer);
}
