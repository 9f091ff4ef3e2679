/*
 * The test packets. Each is a function of its sequence number alone, so the receiver can
 * rebuild it and compare. The UDP payload is: sequence number, a fixed pattern, and the
 * sequence number's complement. Flows take turns and differ in their far address
 * and its port; they are dealt out to the tunnels.
 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "link.h"

enum { MIN_SIZE = 46, MAX_FLOWS = 32768, MAX_TUNNELS = 1024 };
enum { IMIX = 0, IMIX_PERIOD = 12 };

extern unsigned tunnel_mtu;

struct shape {
	unsigned size; /* or IMIX */
	unsigned flows, tunnels;
};

/* What one flow changes in the template. */
struct flow {
	uint32_t address; /* in network byte order, like the port */
	uint16_t port, tunnel;
};

struct traffic {
	struct shape shape;
	bool outbound;	     /* from the LAN */
	uint32_t header_sum; /* of the template's IP header, which has no length or far address */
	uint8_t template[MAX_FRAME] __rte_cache_aligned;
	struct flow flows[MAX_FLOWS];
};

/* The far /16 is shared out among `known_tunnels`, rounded up to a power of two. */
void traffic_init(struct traffic *t, const struct link *from, bool outbound, uint32_t far_net,
		  struct shape shape, unsigned known_tunnels);

/* Writes packet `seq` as an Ethernet frame and returns the frame's length. */
size_t traffic_write(const struct traffic *t, uint64_t seq, struct udp_frame *f);

/* Whether `len` bytes begin with the IP packet we sent, allowing for a router's TTL decrement. */
bool traffic_matches(const struct traffic *t, const void *ip, size_t len);

/* The usual mix of seven small packets, four middling and one large, kept inside the tunnel's MTU.
 */
static inline unsigned imix_size(uint32_t number)
{
	static const uint16_t sizes[IMIX_PERIOD] = { 46,   576, 46,  46, 576, 46,
						     1420, 46,	576, 46, 46,  576 };

	return sizes[number % IMIX_PERIOD];
}

static inline unsigned traffic_size(const struct traffic *t, uint64_t seq)
{
	return t->shape.size == IMIX ? imix_size(seq) : t->shape.size;
}

/* After so many packets the sizes repeat. */
static inline unsigned traffic_period(const struct traffic *t)
{
	return t->shape.size == IMIX ? IMIX_PERIOD : 1;
}

/* Whether some packet is this long, once it is padded to at most a multiple of `alignment`. */
static inline bool traffic_has_length(const struct traffic *t, size_t len, unsigned alignment)
{
	for (unsigned i = 0; i < traffic_period(t); i++)
		if (len >= traffic_size(t, i) &&
		    len <= RTE_ALIGN_CEIL(traffic_size(t, i), alignment))
			return true;
	return false;
}

static inline const struct flow *traffic_flow(const struct traffic *t, uint64_t seq)
{
	return &t->flows[(uint32_t)seq % t->shape.flows];
}

static inline uint64_t traffic_sequence(const void *ip)
{
	uint64_t seq;

	memcpy(&seq, (const uint8_t *)ip + sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_udp_hdr),
	       sizeof seq);
	return seq;
}

/* WireGuard pads plaintext to a multiple of 16 bytes, but not beyond the MTU. */
static inline unsigned padded_size(unsigned size)
{
	return RTE_MIN(RTE_ALIGN_CEIL(size, 16), tunnel_mtu);
}

#endif
