/* A link to the gateway: ARP and frame headers. */
#ifndef LINK_H
#define LINK_H

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <stdbool.h>

#define LAN_RIG_IP RTE_IPV4(10, 1, 0, 2)
#define LAN_GATEWAY_IP RTE_IPV4(10, 1, 0, 1)
#define SECOND_LAN_RIG_IP RTE_IPV4(10, 1, 1, 2)
#define SECOND_LAN_GATEWAY_IP RTE_IPV4(10, 1, 1, 1)
#define WAN_RIG_IP RTE_IPV4(192, 0, 2, 2)
#define WAN_GATEWAY_IP RTE_IPV4(192, 0, 2, 1)
#define TUNNEL_NET RTE_IPV4(10, 2, 0, 0)
#define ROUTED_NET RTE_IPV4(10, 3, 0, 0)

enum {
	WG_PORT = 51820,
	MAX_FRAME = 9216,
	BURST = 64, /* net_memif receives in steps of 32: keep it a multiple */
};

struct udp_frame {
	struct rte_ether_hdr eth;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t payload[];
} __attribute__((packed, aligned(2), may_alias));

struct esp_frame {
	struct rte_ether_hdr eth;
	struct rte_ipv4_hdr ip;
	uint8_t packet[];
} __attribute__((packed, aligned(2), may_alias));

struct link {
	const char *name;
	uint16_t port;
	unsigned ring_size;
	bool same_core; /* the gateway runs on our core, and only while we sleep */
	bool is_nic;	/* so a full transmit ring is the line's doing, and not the gateway's */
	struct rte_mempool *pool;
	uint32_t ip, gateway_ip;
	struct rte_ether_addr mac, gateway_mac;
	bool resolved;
};

/* Seconds on a monotonic clock that is cheap to read. */
static inline double now(void)
{
	return (double)rte_rdtsc() / rte_get_tsc_hz();
}

static inline bool link_is_open(const struct link *link)
{
	return link->pool;
}

/* For loops that wait for the gateway: lets it run if it needs our core. */
void link_relax(const struct link *link);

/* Sends one frame, waiting briefly for room. For control traffic. */
void link_send(struct link *link, const void *frame, size_t len);

void link_arp_request(struct link *link);

/* Learns from and answers an ARP frame; false if the frame is something else. */
bool link_arp_input(struct link *link, const struct rte_mbuf *m);

/* Fills in the headers of a frame to the gateway, with no UDP checksum; returns its length. */
size_t link_udp_headers(const struct link *link, struct udp_frame *frame, uint32_t src,
			uint32_t dst, uint16_t port, size_t payload_len);

/* The same for a WireGuard message, from the port that this tunnel has at the rig. */
size_t link_wireguard_headers(const struct link *link, struct udp_frame *frame, unsigned tunnel,
			      size_t message_len);

/* The same for ESP, from the rig's address to the gateway's. */
size_t link_esp_headers(const struct link *link, struct esp_frame *frame, size_t packet_len);

/* The frame, if it is IPv4 without options, UDP, and holds all that its header claims. */
static inline const struct udp_frame *as_udp_frame(const struct rte_mbuf *m)
{
	const struct udp_frame *f = rte_pktmbuf_mtod(m, const struct udp_frame *);

	if (m->data_len < sizeof *f || m->data_len > MAX_FRAME ||
	    f->eth.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    f->ip.version_ihl != RTE_IPV4_VHL_DEF || f->ip.next_proto_id != IPPROTO_UDP)
		return NULL;

	size_t len = sizeof f->eth + rte_be_to_cpu_16(f->ip.total_length);

	return len >= sizeof *f && len <= m->data_len ? f : NULL;
}

static inline size_t udp_payload_len(const struct udp_frame *f)
{
	return rte_be_to_cpu_16(f->ip.total_length) - sizeof f->ip - sizeof f->udp;
}

/* Whether the frame is for the rig's MAC address, with a right IP checksum. */
bool link_ip_valid(const struct link *link, const struct rte_ether_hdr *eth,
		   const struct rte_ipv4_hdr *ip);

/* Whether a host would accept the frame: MAC address, UDP length and both checksums. */
bool link_frame_valid(const struct link *link, const struct udp_frame *f);

#endif
