#include "devices/linux/coalesce.h"

#include <netinet/in.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <string.h>

#include "net/ip.h"

/* A whole TCP segment or UDP datagram with data, right behind a plain IP header, with at most one
 * tag. */
struct segment {
	const uint8_t *frame;
	uint16_t network, transport, headers, payload;
	bool is_ipv6, is_tcp;
	bool keeps_id; /* it may be fragmented later */
	bool is_pushed;
	uint16_t id;
	uint32_t sequence;
};

static bool parse_ipv4(struct segment *segment, uint16_t length, uint8_t *protocol)
{
	const struct rte_ipv4_hdr *ip = (const void *)(segment->frame + segment->network);

	segment->transport = segment->network + sizeof *ip;
	segment->id = ntohs(ip->packet_id);
	segment->keeps_id = !ip->fragment_offset;
	*protocol = ip->next_proto_id;
	return ip->version_ihl == RTE_IPV4_VHL_DEF &&
	       segment->network + ntohs(ip->total_length) == length &&
	       !(ntohs(ip->fragment_offset) & ~RTE_IPV4_HDR_DF_FLAG) &&
	       ipv4_checksum_is_valid((const uint8_t *)ip);
}

static bool parse_ipv6(struct segment *segment, uint16_t length, uint8_t *protocol)
{
	const struct rte_ipv6_hdr *ip = (const void *)(segment->frame + segment->network);

	segment->transport = segment->network + sizeof *ip;
	*protocol = ip->proto;
	return segment->frame[segment->network] >> 4 == 6 &&
	       segment->transport + ntohs(ip->payload_len) == length;
}

static bool parse_tcp(struct segment *segment)
{
	const struct rte_tcp_hdr *tcp = (const void *)(segment->frame + segment->transport);
	uint16_t size = (tcp->data_off >> 4) * sizeof(uint32_t);

	segment->headers = segment->transport + size;
	segment->sequence = ntohl(tcp->sent_seq);
	segment->is_pushed = tcp->tcp_flags & RTE_TCP_PSH_FLAG;
	return size >= sizeof *tcp &&
	       (tcp->tcp_flags & ~(RTE_TCP_PSH_FLAG | RTE_TCP_ECE_FLAG)) == RTE_TCP_ACK_FLAG;
}

static bool parse_udp(struct segment *segment, uint16_t length)
{
	const struct rte_udp_hdr *udp = (const void *)(segment->frame + segment->transport);

	segment->headers = segment->transport + sizeof *udp;
	return segment->transport + ntohs(udp->dgram_len) == length;
}

static bool parse(const struct rte_mbuf *frame, struct segment *segment)
{
	const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, const void *);
	uint16_t length = frame->data_len;
	uint8_t protocol;

	if (length <= COALESCE_MAX_HEADERS)
		return false;

	bool is_tagged = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN);
	const struct rte_vlan_hdr *tag = (const void *)(ethernet + 1);
	uint16_t type = ntohs(is_tagged ? tag->eth_proto : ethernet->ether_type);

	*segment = (struct segment){ .frame = (const uint8_t *)ethernet,
				     .network = sizeof *ethernet + (is_tagged ? sizeof *tag : 0),
				     .is_ipv6 = type == RTE_ETHER_TYPE_IPV6 };
	if (segment->is_ipv6 ?
		    !parse_ipv6(segment, length, &protocol) :
		    type != RTE_ETHER_TYPE_IPV4 || !parse_ipv4(segment, length, &protocol))
		return false;
	segment->is_tcp = protocol == IPPROTO_TCP;
	if (segment->is_tcp ? !parse_tcp(segment) :
			      protocol != IPPROTO_UDP || !parse_udp(segment, length))
		return false;
	segment->payload = length - segment->headers;
	return true;
}

/* The checksum will be made anew, which must not hide damage from the receiver. */
static bool is_intact(const struct segment *segment)
{
	const uint8_t *start = segment->frame + segment->transport;
	uint32_t length = segment->headers - segment->transport + segment->payload;

	if (!segment->is_tcp && !((const struct rte_udp_hdr *)start)->dgram_cksum)
		return !segment->is_ipv6;
	return !transport_checksum(segment->frame + segment->network,
				   segment->is_tcp ? IPPROTO_TCP : IPPROTO_UDP, start, length);
}

/* The headers of `from`, with the length, numbers and push flag of `whole`, and no checksums. */
static void write_headers(uint8_t *headers, const struct segment *from, const struct segment *whole)
{
	uint16_t length = from->headers + whole->payload;

	memcpy(headers, from->frame, from->headers);
	if (from->is_ipv6) {
		struct rte_ipv6_hdr *ip = (void *)(headers + from->network);

		ip->payload_len = htons(length - from->transport);
	} else {
		struct rte_ipv4_hdr *ip = (void *)(headers + from->network);

		ip->total_length = htons(length - from->network);
		ip->packet_id = htons(whole->id);
		ip->hdr_checksum = 0;
	}
	if (from->is_tcp) {
		struct rte_tcp_hdr *tcp = (void *)(headers + from->transport);

		tcp->sent_seq = htonl(whole->sequence);
		tcp->tcp_flags &= ~RTE_TCP_PSH_FLAG;
		tcp->tcp_flags |= whole->is_pushed ? RTE_TCP_PSH_FLAG : 0;
		tcp->cksum = 0;
	} else {
		struct rte_udp_hdr *udp = (void *)(headers + from->transport);

		udp->dgram_len = htons(length - from->transport);
		udp->dgram_cksum = 0;
	}
}

/* Whether the two differ only in what cutting a super-frame sets. */
static bool have_same_headers(const struct segment *first, const uint8_t *of_first,
			      const struct segment *next)
{
	_Alignas(uint32_t) uint8_t of_next[COALESCE_MAX_HEADERS];

	if (next->headers != first->headers || next->network != first->network)
		return false;
	write_headers(of_next, next, first);
	return !memcmp(of_first, of_next, first->headers);
}

static bool continues(const struct segment *first, const struct segment *whole, uint16_t joined,
		      const struct segment *next)
{
	bool has_ended = whole->is_pushed || whole->payload != joined * first->payload;

	return !has_ended && next->payload <= first->payload &&
	       whole->headers + whole->payload + next->payload <= UINT16_MAX &&
	       (!first->is_tcp || next->sequence == first->sequence + whole->payload) &&
	       (!first->keeps_id || next->id == (uint16_t)(first->id + joined));
}

static struct virtio_net_hdr describe(const struct segment *first)
{
	uint8_t tcp_type = first->is_ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;

	return (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = first->is_tcp ? tcp_type : VIRTIO_NET_HDR_GSO_UDP_L4,
		.hdr_len = first->headers,
		.gso_size = first->payload,
		.csum_start = first->transport,
		.csum_offset = first->is_tcp ? offsetof(struct rte_tcp_hdr, cksum) :
					       offsetof(struct rte_udp_hdr, dgram_cksum),
	};
}

/* The kernel finishes the transport's checksum, from the sum of the pseudo-header. */
static void start_checksums(struct preamble *preamble, const struct segment *first)
{
	void *ip = preamble->headers + first->network;
	uint16_t sum = first->is_ipv6 ? rte_ipv6_phdr_cksum(ip, 0) : rte_ipv4_phdr_cksum(ip, 0);

	memcpy(preamble->headers + first->transport + preamble->offload.csum_offset, &sum,
	       sizeof sum);
	if (!first->is_ipv6)
		ipv4_set_checksum(ip);
}

uint16_t coalesce(struct rte_mbuf *const *frames, uint16_t count, bool udp_too,
		  struct preamble *preamble)
{
	struct segment first, next;
	uint16_t joined = 1;

	preamble->offload = (struct virtio_net_hdr){ 0 };
	if (!parse(frames[0], &first) || first.payload < COALESCE_MIN_PAYLOAD ||
	    !(first.is_tcp || udp_too))
		return 1;

	struct segment whole = first;

	write_headers(preamble->headers, &first, &first);
	while (joined < RTE_MIN(count, (uint16_t)COALESCE_MAX_FRAMES) &&
	       parse(frames[joined], &next) && continues(&first, &whole, joined, &next) &&
	       have_same_headers(&first, preamble->headers, &next) && is_intact(&next)) {
		if (joined == 1 && !is_intact(&first))
			break;
		whole.payload += next.payload;
		whole.is_pushed = next.is_pushed;
		joined++;
	}
	if (joined > 1) {
		preamble->offload = describe(&first);
		write_headers(preamble->headers, &first, &whole);
		start_checksums(preamble, &first);
	}
	return joined;
}
