#include "control/tuntap.h"

#include <err.h>
#include <errno.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "control/inject.h"
#include "control/watch.h"
#include "pipeline/drops.h"
#include "pipeline/egress.h"
#include "policy/outside.h"
#include "routing/mirror.h"
#include "tunnels/esp/outside_address.h"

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
	if (*len > RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + (unsigned)peek(&interface->mtu))
		return DROP_FRAME_TOO_LONG;
	return interface->zone == INSIDE || outside_releases(bytes, *len) ? DROP_NONE :
									    DROP_TWIN_ZONE;
}

static void take_from_linux(const struct interface *interface, const uint8_t *bytes, unsigned len)
{
	unsigned read_len = len;
	enum drop reason = vet(interface, bytes, &len);

	if (reason) {
		count(&control_counters.created, 1);
		count_drop_on(&control_counters, bytes, read_len, interface->id, reason,
			      clock_now());
		return;
	}

	struct rte_mbuf *buffer = inject_allocate(len);

	if (!buffer)
		return;
	memcpy(buffer_bytes(buffer), bytes, len);
	inject(buffer, (struct metadata){ .injection = is_port(interface) ? INJECT_SEND_FRAME :
									    INJECT_INTO_TUNNEL,
					  .interface = interface->id });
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

static void read_packets(struct watch *watch, uint32_t events)
{
	const struct interface *interface = ((struct tuntap *)watch)->interface;
	uint8_t bytes[MAX_PACKET_LEN + 1];

	for (unsigned i = 0; i < READS_PER_TURN; i++) {
		ssize_t len = read(watch->fd, bytes, sizeof bytes);

		if (len < 0 && errno == EBADFD)
			errx(EXIT_FAILURE, "the twin %s has been deleted", interface->name);
		if (len <= 0)
			return;
		if (interface->zone == OUTSIDE)
			take_from_outside_tuntap(interface, bytes, len);
		else
			take_from_linux(interface, bytes, len);
	}
}

unsigned tuntap_index(int fd, const char *name, struct error *error)
{
	struct ifreq request = { 0 };
	unsigned index = mirror_index_of(name);

	if (ioctl(fd, TUNGETIFF, &request) < 0 || strcmp(request.ifr_name, name) != 0 || !index)
		return fail(error, "The descriptor passed for %s is not its twin.", name);
	return index;
}

void tuntap_attach(struct interface *interface, int fd, unsigned linux_index)
{
	interface->linux_index = linux_index;
	interface->tuntap = allocate(sizeof *interface->tuntap);
	*interface->tuntap = (struct tuntap){ { fd, read_packets }, interface };
	watch_add(&interface->tuntap->watch);
	mirror_invalidate();
}

void tuntap_detach(struct interface *interface)
{
	watch_close(&interface->tuntap->watch);
	free(interface->tuntap);
	interface->tuntap = NULL;
	mirror_invalidate();
}

/* Linux's reverse-path check expects what is for an outside address on that address's port. */
static const struct interface *as_if_from_outside(const struct interface *tunnel,
						  struct rte_mbuf *buffer)
{
	uint8_t *ip = buffer_bytes(buffer);
	enum family family = ip_family(ip);
	route_t route = route_lookup(OUTSIDE, family, ip_destination(ip, family));

	if (route_kind(route) != HOP_LOCAL)
		return tunnel;

	const struct port *port = &ports[next_hops[route].interface];
	struct egress to_itself = { 0 };

	memcpy(to_itself.macs, &port->mac, MAC_LEN);
	egress_frame(&to_itself, buffer, ip, family, buffer->data_len);
	return &port->interface;
}

void tuntap_deliver(struct rte_mbuf *buffer)
{
	const struct interface *interface = interface_by_id(metadata_of(buffer)->interface);

	if (interface && interface->is_esp)
		interface = as_if_from_outside(interface, buffer);
	if (!interface)
		drop_on(&control_counters, buffer, metadata_of(buffer)->interface,
			DROP_NOT_CONFIGURED, clock_now());
	else if (write(interface->tuntap->watch.fd, buffer_bytes(buffer), buffer->data_len) < 0)
		drop_on(&control_counters, buffer, interface->id, DROP_TWIN_DOWN, clock_now());
	else
		consume(&control_counters, buffer);
}
