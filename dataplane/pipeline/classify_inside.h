/* What the two protocols share in classifying cleartext. */
#pragma once

#include "pipeline/classify.h"
#include "routing/routes.h"

/* How a packet came to be here, so that it can be held and classified again. */
struct origin {
	enum injection injection;
	unsigned interface;
	instant_t deadline; /* 0 until it has been held */
};

static inline struct rte_mbuf *with_metadata(struct ip_packet packet, struct origin origin)
{
	buffer_select(packet.buffer, packet.ip, packet.len);
	*metadata_of(packet.buffer) = (struct metadata){ .injection = origin.injection,
							 .interface = origin.interface,
							 .deadline = origin.deadline };
	return packet.buffer;
}

static inline void refuse(struct classifier *classifier, struct ip_packet packet,
			  struct origin origin, enum drop reason, unsigned mtu)
{
	metadata_of(with_metadata(packet, origin))->mtu = mtu;
	reject(classifier->worker, packet.buffer, reason, classifier->now);
}

/* Records left once each frame of the burst has had one. */
static inline unsigned spare_records(const struct classifier *classifier)
{
	unsigned used = classifier->next - classifier->batch->packets;

	return used + BURST < BATCH_ROOM ? BATCH_ROOM - BURST - used : 1;
}

/* Whether a frame has no IP options, and would pass the general way but for its TTL. */
static __rte_always_inline bool joins_run(const struct trunk *trunk, struct rte_mbuf *frame,
					  enum family family, unsigned mtu, unsigned *len)
{
	const uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;

	return is_usual_frame(trunk, frame, family) &&
	       (family == IPV6 || ip[0] == IPV4_WITHOUT_OPTIONS) &&
	       !ip_validate(ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, len) && *len <= mtu &&
	       ip_is_forwardable(ip, family);
}

void send_into_esp_tunnel(struct classifier *classifier, struct ip_packet packet,
			  struct origin origin, struct esp_tunnel *tunnel);

/* Takes frames while they are sound, and for the classifier's own SA; returns how many. */
unsigned esp_encrypt_run(struct classifier *classifier, const struct trunk *trunk,
			 struct rte_mbuf *const *frames, const route_t *routes,
			 unsigned frame_count, enum family family);
