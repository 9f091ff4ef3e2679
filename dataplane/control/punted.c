#include "control/punted.h"

#include <netinet/icmp6.h>
#include <rte_ether.h>

#include "control/direct_send.h"
#include "control/icmp_errors.h"
#include "control/tuntap.h"
#include "packet/drops.h"
#include "packet/inject.h"
#include "packet/punt_queues.h"
#include "policy/outside.h"
#include "routing/mirror.h"
#include "routing/path_mtu.h"
#include "routing/routes.h"
#include "tunnels/wireguard/drops.h"
#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/timers.h"

/* A handshake that is not turned away costs a hundred times what the others do. */
enum { HANDSHAKES_PER_TURN = 8, OTHERS_PER_TURN = 64 };
/* More than a turn's initiations, so that we never initiate faster than we take in responses. */
enum { RESPONSES_PER_TURN = 32 };

static bool is_under_load(instant_t now)
{
	static instant_t calm_at;

	if (rte_ring_count(punt_queues.buffers[PUNT_HANDSHAKE]) >= PUNT_QUEUE_SIZE / 8)
		calm_at = now + SECONDS(1);
	return now < calm_at;
}

/* The classify stage has checked the headers and the message's length. */
static enum drop judge_handshake(struct rte_mbuf *buffer, bool under_load, instant_t now,
				 const struct peer **named)
{
	struct tunnel *tunnel = tunnel_by_id(metadata_of(buffer)->interface);
	const uint8_t *ip = buffer_bytes(buffer);
	struct transport transport;

	if (!tunnel)
		return DROP_NOT_CONFIGURED;
	ip_find_transport(ip, ip_family(ip), buffer->data_len, &transport);

	const struct udp_header *udp = (const void *)(ip + transport.offset);
	struct endpoint sender = endpoint_of_sender(ip, udp);

	if (!udp_checksum_is_valid(ip, udp))
		return DROP_BAD_UDP_CHECKSUM;
	return handshake_receive(tunnel, udp + 1, be16toh(udp->length) - sizeof *udp, &sender,
				 under_load, now, named);
}

static enum drop read_handshake(struct rte_mbuf *buffer, bool under_load, instant_t now)
{
	const struct peer *named = NULL;
	enum drop reason = judge_handshake(buffer, under_load, now, &named);

	if (reason)
		drop_handshake(&control_counters, buffer, named, reason, now);
	else
		consume(&control_counters, buffer);
	return reason;
}

static void read_solicited_responses(instant_t now)
{
	struct rte_ring *queue = punt_queues.buffers[PUNT_RESPONSE];
	void *buffer;

	note_fill(&punt_queues.peaks[PUNT_RESPONSE], rte_ring_count(queue));
	for (unsigned left = RESPONSES_PER_TURN; left && rte_ring_sc_dequeue(queue, &buffer) == 0;
	     left--)
		read_handshake(buffer, false, now);
}

static bool read_handshakes(instant_t now)
{
	struct rte_ring *queue = punt_queues.buffers[PUNT_HANDSHAKE];
	unsigned heard = 0, screened = 0, forged = 0;
	void *buffer;

	note_fill(&punt_queues.peaks[PUNT_HANDSHAKE], rte_ring_count(queue));
	if (is_under_load(now))
		inject_gather(send_directly); /* cookie replies */
	while (heard < HANDSHAKES_PER_TURN && screened + forged < OTHERS_PER_TURN &&
	       rte_ring_sc_dequeue(queue, &buffer) == 0) {
		enum drop reason = read_handshake(buffer, is_under_load(now), now);

		if (reason == DROP_COOKIE_REQUIRED || reason == DROP_HANDSHAKE_RATE_LIMITED)
			screened++;
		else if (reason == DROP_BAD_MAC1)
			forged++;
		else
			heard++;
	}
	inject_flush();
	/* Forged ones would pile up in a sleep, and real peers would then need cookies. */
	return screened > 0;
}

/* Linux does not send a tunnel's packets, so a report about them would end there. */
static void notice_path_mtu(struct rte_mbuf *frame, instant_t now)
{
	const struct __attribute__((packed)) {
		struct ipv6_header ip;
		struct icmp_header icmp;
		struct ipv6_header quoted_ip;
		struct udp_header quoted_udp;
	} *report = (const void *)(buffer_bytes(frame) + RTE_ETHER_HDR_LEN);
	const struct interface *interface = interface_by_id(metadata_of(frame)->interface);

	if (!interface || !in_zone(interface, OUTSIDE) ||
	    frame->data_len < RTE_ETHER_HDR_LEN + sizeof *report ||
	    ip_family((const uint8_t *)report) != IPV6 ||
	    report->ip.next_header != IPPROTO_ICMPV6 || report->icmp.type != ICMP6_PACKET_TOO_BIG ||
	    !is_own_address(OUTSIDE, IPV6, report->quoted_ip.source))
		return;

	struct address destination = address_from(IPV6, report->quoted_ip.destination);
	uint8_t quoted = report->quoted_ip.next_header;
	uint16_t port = report->quoted_udp.source_port;

	if (quoted == IPPROTO_FRAGMENT || quoted == IPPROTO_ESP ||
	    (quoted == IPPROTO_UDP && (tunnel_by_port(port) || port == htobe16(IKE_BEHIND_NAT))))
		path_mtu_report(&destination, be32toh(report->icmp.detail), now);
}

static void pass_to_linux(struct rte_mbuf *buffer, instant_t now)
{
	notice_path_mtu(buffer, now);
	tuntap_deliver(buffer);
}

static void read_buffers(enum punt kind, instant_t now,
			 void (*handle)(struct rte_mbuf *buffer, instant_t now))
{
	void *buffer;

	note_fill(&punt_queues.peaks[kind], rte_ring_count(punt_queues.buffers[kind]));
	for (unsigned left = OTHERS_PER_TURN;
	     left && rte_ring_sc_dequeue(punt_queues.buffers[kind], &buffer) == 0; left--)
		handle(buffer, now);
}

static void read_solicitations(void)
{
	struct solicitation requests[OTHERS_PER_TURN];
	unsigned taken = rte_ring_sc_dequeue_burst_elem(punt_queues.solicitations, requests,
							sizeof *requests, OTHERS_PER_TURN, NULL);

	for (unsigned i = 0; i < taken; i++)
		if (interface_by_id(requests[i].port))
			mirror_solicit(interface_by_id(requests[i].port), &requests[i].neighbour);
}

static void read_peer_events(void)
{
	uint32_t ids[OTHERS_PER_TURN];
	unsigned taken = rte_ring_sc_dequeue_burst_elem(punt_queues.peer_ids, ids, sizeof *ids,
							OTHERS_PER_TURN, NULL);

	for (unsigned i = 0; i < taken; i++)
		if (peer_by_id(ids[i]))
			timers_handle_events(peer_by_id(ids[i]));
}

bool punted_read(instant_t now)
{
	read_peer_events();
	read_solicitations();
	read_buffers(PUNT_DISCOVERY, now, pass_to_linux);
	read_buffers(PUNT_FOR_LINUX, now, pass_to_linux);
	read_buffers(PUNT_REJECTED, now, tell_sender);
	read_buffers(PUNT_TOO_BIG, now, tell_sender);
	read_solicited_responses(now);
	return read_handshakes(now);
}
