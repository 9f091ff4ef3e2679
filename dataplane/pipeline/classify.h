/* What the parts of the classify stage share. Each function takes the buffer that it is given. */
#pragma once

#include "interfaces/port.h"
#include "pipeline/buffers.h"
#include "pipeline/drops.h"
#include "pipeline/punt.h"

/* The stage's state for one batch. */
struct classifier {
	struct worker *worker;
	struct batch *batch;
	struct packet *next; /* the record to fill */
	instant_t now;

	/* The last peer that could be sent to, and under what. */
	const struct peer *peer;
	struct keypair *keypair;
	unsigned mtu;

	/* The last SA that could be sent under. */
	struct sa *sa;

	/* Cleartext that is about to go to another pipeline instance. */
	struct instance *other_instance;
	struct rte_mbuf **leaving;
	unsigned leaving_count;

	/* The last destination from outside, if it was the gateway's. */
	struct address own_address;
	bool has_own_address;
};

/* An IP packet that has been validated, and the buffer that it is in. */
struct ip_packet {
	struct rte_mbuf *buffer;
	uint8_t *ip;
	unsigned len;
	enum family family;
};

/* For a frame that is still as its port received it. */
static __rte_noinline __rte_cold __rte_unused void discard(struct classifier *classifier,
							   struct rte_mbuf *frame, enum drop reason)
{
	drop_on(&classifier->worker->counters, frame, frame->port, reason, classifier->now);
}

__rte_cold void discard_with_metadata(struct classifier *classifier, struct rte_mbuf *buffer,
				      enum drop reason);

static inline struct packet *add_packet(struct classifier *classifier, struct rte_mbuf *buffer,
					uint8_t *bytes, unsigned len, enum action action)
{
	struct packet *packet = classifier->next++;

	*packet = (struct packet){ .buffer = buffer, .bytes = bytes, .len = len, .action = action };
	return packet;
}

/* For every frame that is not an IP packet for the device's MAC. */
void classify_unusual_frame(struct classifier *classifier, const struct trunk *trunk,
			    struct rte_mbuf *frame);

/* Hands the frame of a validated packet to the port's TAP interface, if its zone allows. */
void offer_to_linux(struct classifier *classifier, struct ip_packet packet);

/* Whether it is for the device's MAC, of a length that a buffer holds, and of that family. */
static __rte_always_inline bool is_usual_frame(const struct trunk *trunk,
					       const struct rte_mbuf *frame, enum family family)
{
	const struct rte_ether_hdr *ethernet = (const void *)buffer_bytes(frame);

	return frame->pkt_len - RTE_ETHER_HDR_LEN <= max_frame_len - RTE_ETHER_HDR_LEN &&
	       !memcmp(&ethernet->dst_addr, &trunk->mac, sizeof trunk->mac) &&
	       ethernet->ether_type ==
		       htobe16(family == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
}

/* Returns false if the frame has been dealt with. */
static __rte_always_inline bool admit_frame(struct classifier *classifier,
					    const struct trunk *trunk, struct rte_mbuf *frame,
					    struct ip_packet *packet)
{
	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	enum family family = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) ? IPV4 : IPV6;

	if (unlikely(!is_usual_frame(trunk, frame, family))) {
		classify_unusual_frame(classifier, trunk, frame);
		return false;
	}
	*packet = (struct ip_packet){ frame, (uint8_t *)(ethernet + 1), 0, family };

	enum drop reason =
		ip_validate(packet->ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &packet->len);

	if (unlikely(reason))
		discard(classifier, frame, reason);
	return !reason;
}

/* Checks what any UDP datagram for the gateway must have. */
static __rte_always_inline enum drop check_udp(struct ip_packet packet, enum family family,
					       unsigned offset)
{
	const struct udp_header *udp = (const void *)(packet.ip + offset);
	unsigned udp_len = be16toh(udp->length);

	if (unlikely(udp_len < sizeof *udp || udp_len > packet.len - offset || !udp->source_port))
		return DROP_BAD_UDP_HEADER;
	return unlikely(family == IPV6 && !udp->checksum) ? DROP_BAD_UDP_CHECKSUM : DROP_NONE;
}

/* With no options or extension headers, and no fragment. */
static __rte_always_inline bool is_plain(const uint8_t *ip, enum family family, uint8_t protocol)
{
	if (family == IPV6)
		return as_ipv6(ip)->next_header == protocol;
	return ip[0] == IPV4_WITHOUT_OPTIONS && as_ipv4(ip)->protocol == protocol &&
	       !(as_ipv4(ip)->fragment & htobe16(IPV4_MORE | IPV4_OFFSET));
}

/* For a whole packet to an outside address that is not WireGuard's: ESP, or else the TAP or TUN
 * interface's. */
void classify_esp_or_offer(struct classifier *classifier, struct ip_packet packet,
			   struct transport transport);

/* Takes frames while they are sound ESP like the last record's; returns how many. */
unsigned esp_decrypt_run(struct classifier *classifier, const struct trunk *trunk,
			 struct rte_mbuf *const *frames, unsigned frame_count);

void finish_hand_over(struct classifier *classifier);

void classify_inside_frames(struct classifier *classifier, const struct trunk *trunk,
			    struct rte_mbuf *const *frames, unsigned frame_count);
void classify_outside_frames(struct classifier *classifier, const struct trunk *trunk,
			     struct rte_mbuf *const *frames, unsigned frame_count);
void classify_injected_packets(struct classifier *classifier);
void retry_packets_awaiting_keys(struct classifier *classifier);
