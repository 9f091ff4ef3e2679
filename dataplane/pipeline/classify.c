/*
 * The second stage: validates headers, finds each packet's key and reserves its nonce. Packets
 * that end here are dropped, held or diverted; the others get a record in the batch.
 *
 * classify_inside.c has cleartext, classify_outside.c has what comes from the far ends, and this
 * file what is for Linux. The first two leave ESP to classify_to_esp.c and classify_from_esp.c.
 */
#include "pipeline/classify.h"

#include <netinet/icmp6.h>

#include "net/icmp.h"
#include "pipeline/capture.h"
#include "pipeline/stages.h"
#include "pipeline/vlan.h"
#include "policy/outside.h"
#include "routing/routes.h"
#include "tunnels/esp/outside_address.h"

void discard_with_metadata(struct classifier *classifier, struct rte_mbuf *buffer, enum drop reason)
{
	drop_with_metadata(&classifier->worker->counters, buffer, reason, classifier->now);
}

/* Only the hop limit shows that it comes from the link, and so deserves ARP's share of the TAP or
 * TUN interface. */
static bool is_discovery(const struct ip_packet *packet, const struct transport *transport)
{
	if (packet->family != IPV6 || transport->protocol != IPPROTO_ICMPV6 ||
	    as_ipv6(packet->ip)->hop_limit != UINT8_MAX || transport->is_fragment ||
	    transport->offset == packet->len)
		return false;

	uint8_t type = packet->ip[transport->offset];

	return type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT;
}

/* Echoes alone: an error may be about IKE, and Linux answers none. */
static bool belongs_in_tunnel(const struct ip_packet *packet, const struct transport *transport)
{
	const uint8_t *ip = packet->ip;

	return icmp_is_echo(ip, packet->len, transport) &&
	       esp_tunnel_protecting(packet->family, ip_destination(ip, packet->family),
				     ip_source(ip, packet->family));
}

void offer_to_linux(struct classifier *classifier, struct ip_packet packet)
{
	const struct port *port = port_of_frame(packet.buffer);
	struct transport transport;
	enum drop reason = DROP_NONE;

	if (!ip_find_transport(packet.ip, packet.family, packet.len, &transport))
		reason = DROP_BAD_IP_HEADER;
	else if (port->interface.zones == ONLY_OUTSIDE)
		reason = outside_admits_ip(packet.ip, packet.len, &transport);
	if (!reason && port->interface.zones == ONLY_OUTSIDE &&
	    belongs_in_tunnel(&packet, &transport))
		reason = DROP_OUTSIDE_REFUSED;
	if (reason)
		discard(classifier, packet.buffer, reason);
	else
		punt_to_linux(classifier->worker, packet.buffer,
			      is_discovery(&packet, &transport) ? PUNT_DISCOVERY : PUNT_FOR_LINUX,
			      port->interface.id, classifier->now);
}

static enum drop classify_arp(struct classifier *classifier, struct rte_mbuf *frame)
{
	const struct port *port = port_of_frame(frame);
	const struct rte_arp_hdr *arp = (const void *)(buffer_bytes(frame) + RTE_ETHER_HDR_LEN);

	if (frame->pkt_len < RTE_ETHER_HDR_LEN + sizeof *arp)
		return DROP_FRAME_TRUNCATED;

	enum drop reason =
		port->interface.zones == ONLY_OUTSIDE ? outside_admits_arp(arp) : DROP_NONE;

	if (!reason)
		punt_to_linux(classifier->worker, frame, PUNT_DISCOVERY, port->interface.id,
			      classifier->now);
	return reason;
}

/* A router never forwards what reached it by broadcast or multicast (RFC 1812, 5.3.4). */
static enum drop classify_group_frame(struct classifier *classifier, struct rte_mbuf *frame,
				      enum family family)
{
	struct ip_packet packet = { frame, buffer_bytes(frame) + RTE_ETHER_HDR_LEN, 0, family };
	enum drop reason =
		ip_validate(packet.ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &packet.len);

	if (reason)
		return reason;

	const uint8_t *destination = ip_destination(packet.ip, family);
	enum zone zone = in_zone(&port_of_frame(frame)->interface, INSIDE) ? INSIDE : OUTSIDE;
	enum hop_kind kind = route_kind(route_lookup(zone, family, destination));

	if (!is_multicast(family, destination) && kind != HOP_LOCAL && kind != HOP_BROADCAST)
		return DROP_OTHER_MAC;
	offer_to_linux(classifier, packet);
	return DROP_NONE;
}

/* The last destination on a one-armed port, and whether it is the gateway's in both zones. */
struct arm_destination {
	struct address address;
	bool is_known, is_own;
};

/*
 * On one arm, what is for the gateway may be a tunnel's; if not, it still reaches Linux as from
 * inside. The answer is meaningless, but harmless, for a frame that will not be admitted.
 */
static enum zone zone_on_one_arm(const struct rte_mbuf *frame, struct arm_destination *last)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);
	const uint8_t *ip = (const uint8_t *)(ethernet + 1);
	bool is_ipv4 = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
	enum family family = is_ipv4 ? IPV4 : IPV6;
	const uint8_t *destination = ip_destination(ip, family);

	if (!last->is_known || last->address.family != family ||
	    (is_ipv4 ? memcmp(last->address.bytes, destination, address_size(IPV4)) :
		       memcmp(last->address.bytes, destination, address_size(IPV6))) != 0)
		*last = (struct arm_destination){ address_from(family, destination), true,
						  is_own_address(OUTSIDE, family, destination) &&
							  is_own_address(INSIDE, family,
									 destination) };
	return last->is_own ? OUTSIDE : INSIDE;
}

/* However its VLANs are interleaved, a burst becomes two lists, each in its original order. */
static __rte_noinline void classify_by_zone(struct classifier *classifier,
					    const struct trunk *trunk,
					    struct rte_mbuf *const *frames, unsigned frame_count)
{
	struct rte_mbuf *inside[BURST], *outside[BURST];
	unsigned inside_count = 0, outside_count = 0;
	struct arm_destination last = { 0 };

	for (unsigned i = 0; i < frame_count; i++) {
		enum zones zones = port_of_frame(frames[i])->interface.zones;
		bool is_outside = zones == BOTH_ZONES ?
					  zone_on_one_arm(frames[i], &last) == OUTSIDE :
					  zones == ONLY_OUTSIDE;

		/* Without a branch, which the interleaving would defeat. */
		inside[inside_count] = outside[outside_count] = frames[i];
		inside_count += !is_outside;
		outside_count += is_outside;
	}
	if (inside_count)
		classify_inside_frames(classifier, trunk, inside, inside_count);
	if (outside_count)
		classify_outside_frames(classifier, trunk, outside, outside_count);
}

/* On a device whose only port is untagged, the rx stage leaves tags on. */
static enum drop classify_tagged_frame(struct classifier *classifier, const struct trunk *trunk,
				       struct rte_mbuf *frame)
{
	unsigned vlan;
	enum drop reason = vlan_read(frame, &vlan);

	if (reason || vlan != UNTAGGED)
		return reason ? reason : DROP_UNKNOWN_VLAN;
	vlan_strip(frame);
	classify_by_zone(classifier, trunk, &frame, 1);
	return DROP_NONE;
}

static enum drop sort_unusual_frame(struct classifier *classifier, const struct trunk *trunk,
				    struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);

	if (frame->pkt_len < sizeof *ethernet)
		return DROP_FRAME_TRUNCATED;
	if (frame->pkt_len > max_frame_len)
		return DROP_FRAME_TOO_LONG;
	if (is_tag_type(ethernet->ether_type))
		return classify_tagged_frame(classifier, trunk, frame);
	if (rte_is_unicast_ether_addr(&ethernet->dst_addr) &&
	    memcmp(&ethernet->dst_addr, &trunk->mac, sizeof trunk->mac) != 0)
		return DROP_OTHER_MAC;
	switch (be16toh(ethernet->ether_type)) {
	case RTE_ETHER_TYPE_ARP:
		return classify_arp(classifier, frame);
	case RTE_ETHER_TYPE_IPV4:
		return classify_group_frame(classifier, frame, IPV4);
	case RTE_ETHER_TYPE_IPV6:
		return classify_group_frame(classifier, frame, IPV6);
	default:
		return DROP_UNKNOWN_ETHERTYPE;
	}
}

void classify_unusual_frame(struct classifier *classifier, const struct trunk *trunk,
			    struct rte_mbuf *frame)
{
	enum drop reason = sort_unusual_frame(classifier, trunk, frame);

	if (reason)
		discard(classifier, frame, reason);
}

/* One reservation for each run of packets under one key. */
static void reserve_nonces(struct packet *packet, const struct packet *end)
{
	while (packet < end) {
		const struct packet *run_end = packet + 1;

		if (packet->action != ACTION_ENCRYPT && packet->action != ACTION_ENCRYPT_ESP) {
			packet++;
			continue;
		}
		while (run_end < end && run_end->keypair == packet->keypair &&
		       run_end->action == packet->action)
			run_end++;

		_Atomic uint64_t *next = packet->action == ACTION_ENCRYPT ?
						 &packet->keypair->next_nonce :
						 &packet->sa->next_sequence;
		uint64_t nonce =
			atomic_fetch_add_explicit(next, run_end - packet, memory_order_relaxed);

		while (packet < run_end)
			packet++->counter = nonce++;
	}
}

static void classify_received_frames(struct classifier *classifier, const struct batch *batch)
{
	const struct trunk *trunk = &trunks[batch->source];
	enum zones zones = port_of_frame(batch->frames[0])->interface.zones;

	if (batch->is_mixed || zones == BOTH_ZONES)
		classify_by_zone(classifier, trunk, batch->frames, batch->frame_count);
	else if (zones == ONLY_INSIDE)
		classify_inside_frames(classifier, trunk, batch->frames, batch->frame_count);
	else
		classify_outside_frames(classifier, trunk, batch->frames, batch->frame_count);
}

void classify_stage(struct worker *worker, struct batch *batch)
{
	struct rte_mbuf *leaving[BURST];
	struct classifier classifier = { worker, batch, batch->packets, .now = batch->now,
					 .leaving = leaving };
	struct instance *instance = worker->instance;

	if (unlikely(batch->has_chores)) {
		reassembly_expire(&instance->classify.reassembly, &worker->counters, batch->now);
		retry_packets_awaiting_keys(&classifier);
	}
	if (batch->source == SOURCE_INJECTED)
		classify_injected_packets(&classifier);
	else if (batch->frame_count)
		classify_received_frames(&classifier, batch);
	if (unlikely(classifier.leaving_count))
		finish_hand_over(&classifier);
	batch->packet_count = classifier.next - batch->packets;
	reserve_nonces(batch->packets, classifier.next);
	capture_tunnels(batch, DIRECTION_SENT);
	publish(&instance->classify.batches, peek(&instance->classify.batches) + 1);
}
