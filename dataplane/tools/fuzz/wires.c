#include "tools/fuzz/wires.h"

#include "control/tuntap.h"
#include "devices/linux/coalesce.h"
#include "packet/inject.h"
#include "packet/punt_queues.h"
#include "pipeline/vlan.h"
#include "policy/outside.h"
#include "routing/routes.h"
#include "tools/fuzz/pool.h"

enum { QUEUE_SIZE = 1024 };

struct wires wires;

static struct rte_ring *queues[WIRES];

void wire_send(unsigned wire, const uint8_t *frame, unsigned len)
{
	struct rte_mbuf *buffer = pool_frame(frame, RTE_MIN(len, max_frame_len));

	if (buffer && rte_ring_enqueue(queues[wire], buffer))
		rte_pktmbuf_free(buffer);
}

void wire_send_on(const struct port *port, const uint8_t *frame, unsigned len)
{
	static uint8_t tagged[MAX_PACKET_LEN];
	struct tagged_header *header = (void *)tagged;

	if (port->vlan == UNTAGGED) {
		wire_send(port->trunk->index, frame, len);
		return;
	}
	len = RTE_MIN(len, max_frame_len);
	memcpy(tagged + RTE_VLAN_HLEN, frame, len);
	memcpy(header->macs, frame, sizeof header->macs);
	header->tag_type = htobe16(RTE_ETHER_TYPE_VLAN);
	header->control = htobe16(port->vlan);
	wire_send(port->trunk->index, tagged, len + RTE_VLAN_HLEN);
}

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_ring_dequeue_burst(queues[device - wires.devices], (void **)frames, room, NULL);
}

static void overhear(const struct udp_header *udp)
{
	const struct transport_header *message = (const void *)(udp + 1);

	if (udp->source_port != htobe16(LISTEN_PORT))
		RTE_VERIFY(udp->source_port == htobe16(IKE_BEHIND_NAT));
	else if (message->type == MESSAGE_INITIATION)
		memcpy(&wires.last_initiation, message, sizeof wires.last_initiation);
	else if (message->type == MESSAGE_COOKIE_REPLY)
		memcpy(&wires.last_cookie_reply, message, sizeof wires.last_cookie_reply);
}

/* Outside there is only what the gateway has encrypted, from its own address. */
static void judge(unsigned port, const struct rte_mbuf *frame)
{
	unsigned vlan = UNTAGGED,
		 header_len = RTE_ETHER_HDR_LEN + (ports[port].vlan ? RTE_VLAN_HLEN : 0);
	const uint8_t *ip = buffer_bytes(frame) + header_len;
	enum family family = ip_family(ip);
	struct transport transport;
	unsigned len;

	RTE_VERIFY(!is_tagged(buffer_bytes(frame)) || !vlan_read(frame, &vlan));
	RTE_VERIFY(vlan == ports[port].vlan);
	RTE_VERIFY(!ip_validate(ip, family, frame->data_len - header_len, &len));
	RTE_VERIFY(len <= peek(&ports[port].interface.mtu));
	if (port != WAN) {
		RTE_VERIFY(wires.may_reach_inside);
		return;
	}
	RTE_VERIFY(is_own_address(OUTSIDE, family, ip_source(ip, family)));
	RTE_VERIFY(ip_find_transport(ip, family, len, &transport));
	RTE_VERIFY(transport.protocol == IPPROTO_ESP || transport.protocol == IPPROTO_UDP);
	if (transport.protocol == IPPROTO_UDP && transport.has_header)
		overhear((const void *)(ip + transport.offset));
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	struct preamble preamble;

	for (unsigned i = 0; i < frame_count && !wires.anything_goes; i++)
		judge(device - wires.devices, frames[i]);
	for (unsigned i = 0; i < frame_count;) /* as a `linux:` port would */
		i += coalesce(frames + i, frame_count - i, true, &preamble);
	rte_pktmbuf_free_bulk(frames, frame_count);
	return frame_count;
}

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
typeof(tuntap_deliver) __wrap_tuntap_deliver;

void __wrap_tuntap_deliver(struct rte_mbuf *buffer)
{
	RTE_VERIFY(metadata_of(buffer)->interface == WAN || wires.may_reach_inside);
	consume(&control_counters, buffer);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ rte_ring_count(queues[device - wires.devices]), QUEUE_SIZE };
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return backlog(device, queue).frames > QUEUE_SIZE / 2;
}

static bool link_is_up(struct device *device)
{
	return true;
}

static uint16_t active_queues(struct device *device)
{
	return 1;
}

static struct device_losses losses(struct device *device)
{
	return (struct device_losses){ 0 };
}

void wires_init(void)
{
	static const char *const names[WIRES] = { "linux:lan", "linux:narrow", "linux:wan" };
	static const struct device_ops ops = { receive,
					       transmit,
					       is_backed_up,
					       backlog,
					       .link_is_up = link_is_up,
					       .active_queues = active_queues,
					       .losses = losses };

	for (unsigned port = 0; port < WIRES; port++) {
		wires.devices[port] = (struct device){ .ops = &ops, .queues = 1 };
		trunk_add(&wires.devices[port], &(struct device_config){ .name = names[port],
									 .mac = { { 2 } },
									 .mtu = RTE_ETHER_MTU });
		queues[port] =
			ring_create(QUEUE_SIZE, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
	}
}
