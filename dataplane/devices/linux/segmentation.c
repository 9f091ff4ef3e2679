#include "devices/linux/segmentation.h"

#include <netinet/in.h>
#include <rte_ether.h>
#include <rte_hash_crc.h>
#include <rte_ip.h>
#include <rte_sctp.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <string.h>

#include "net/ip.h"

enum {
	TCP_CHECKSUM = offsetof(struct rte_tcp_hdr, cksum),
	UDP_CHECKSUM = offsetof(struct rte_udp_hdr, dgram_cksum),
	SCTP_CHECKSUM = offsetof(struct rte_sctp_hdr, cksum),
	IPV6_ADDRESSES_SIZE = 32,
	EXTENSION_UNIT = 8,
	MAX_TUNNEL_HEADERS = 512, /* Geneve with all its options, and Ethernet */
};

/* Sums are one's complement, and in network order like the words that went into them. */

static uint16_t load(const uint8_t *at)
{
	uint16_t word;

	memcpy(&word, at, sizeof word);
	return word;
}

static void store(uint8_t *at, uint16_t word)
{
	memcpy(at, &word, sizeof word);
}

/* The field holds the pseudo-header's sum. In UDP, zero would mean that there is no checksum. */
static void finish(uint8_t *start, uint32_t length, uint32_t field)
{
	uint16_t checksum = ~checksum_fold(checksum_bytes(start, length));

	store(start + field, checksum || field != UDP_CHECKSUM ? checksum : UINT16_MAX);
}

static void finish_sctp(uint8_t *start, uint32_t length)
{
	uint32_t crc = UINT32_MAX;

	memset(start + SCTP_CHECKSUM, 0, sizeof crc);
	/* rte_hash_crc() wants its data aligned. */
	for (uint32_t i = 0; i < length; i++)
		crc = rte_hash_crc_1byte(start[i], crc);
	crc = rte_cpu_to_le_32(~crc);
	memcpy(start + SCTP_CHECKSUM, &crc, sizeof crc);
}

bool finish_partial_checksum(uint8_t *frame, uint32_t length, const struct virtio_net_hdr *offload)
{
	uint32_t start = offload->csum_start;
	uint32_t field = offload->csum_offset;
	/* Only its place tells SCTP's CRC from a sum. */
	bool is_sctp = field == SCTP_CHECKSUM;

	if (!(offload->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM))
		return true;
	if (start % 2 || field % 2 ||
	    start + field + (is_sctp ? sizeof(uint32_t) : sizeof(uint16_t)) > length)
		return false;
	if (is_sctp)
		finish_sctp(frame + start, length - start);
	else
		finish(frame + start, length - start, field);
	return true;
}

static bool parse_ipv4(const uint8_t *frame, uint32_t length, struct ip_layer *layer)
{
	const struct rte_ipv4_hdr *ip = (const void *)(frame + layer->network);
	uint16_t fragment = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK;

	layer->protocol = ip->next_proto_id;
	layer->transport = layer->network + rte_ipv4_hdr_len(ip);
	return rte_ipv4_hdr_len(ip) >= sizeof *ip &&
	       !(rte_be_to_cpu_16(ip->fragment_offset) & fragment) &&
	       layer->network + rte_be_to_cpu_16(ip->total_length) == length;
}

static bool parse_ipv6(const uint8_t *frame, uint32_t length, struct ip_layer *layer)
{
	layer->transport = layer->network + sizeof(struct rte_ipv6_hdr);
	if (layer->transport > length)
		return false;

	const struct rte_ipv6_hdr *ip = (const void *)(frame + layer->network);

	if (layer->transport + rte_be_to_cpu_16(ip->payload_len) != length)
		return false;
	layer->protocol = ip->proto;
	while (layer->protocol == IPPROTO_HOPOPTS || layer->protocol == IPPROTO_ROUTING ||
	       layer->protocol == IPPROTO_DSTOPTS) {
		if (layer->transport + EXTENSION_UNIT > length)
			return false;
		layer->protocol = frame[layer->transport];
		layer->transport += (frame[layer->transport + 1] + 1U) * EXTENSION_UNIT;
	}
	return true;
}

/* Whether a whole IP packet begins at `network` and ends with the frame. */
static bool parse_ip(const uint8_t *frame, uint32_t length, uint32_t network,
		     struct ip_layer *layer)
{
	if (network + sizeof(struct rte_ipv4_hdr) > length)
		return false;

	unsigned version = frame[network] >> 4;

	layer->network = network;
	layer->is_ipv6 = version == 6;
	return layer->is_ipv6 ? parse_ipv6(frame, length, layer) :
				version == 4 && parse_ipv4(frame, length, layer);
}

static bool parse_ethernet(const uint8_t *frame, uint32_t length, struct ip_layer *layer)
{
	for (uint32_t end = RTE_ETHER_HDR_LEN; end <= length; end += sizeof(struct rte_vlan_hdr)) {
		uint16_t type = rte_be_to_cpu_16(load(frame + end - RTE_ETHER_TYPE_LEN));

		if (type != RTE_ETHER_TYPE_VLAN && type != RTE_ETHER_TYPE_QINQ)
			return parse_ip(frame, length, end, layer) &&
			       type == (layer->is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	}
	return false;
}

/* The kernel names neither the tunnel nor the inner IP header, only where that header ends. */
static bool enter_tunnel(struct segmenter *segmenter, uint32_t length, uint32_t transport)
{
	uint32_t first = segmenter->inner.transport + sizeof(struct rte_udp_hdr);

	segmenter->tunnel = segmenter->inner;
	segmenter->is_tunnelled = true;
	if (segmenter->tunnel.protocol != IPPROTO_UDP || transport > first + MAX_TUNNEL_HEADERS)
		return false;
	for (uint32_t network = first; network < transport; network += 2)
		if (parse_ip(segmenter->frame, length, network, &segmenter->inner) &&
		    segmenter->inner.transport == transport)
			return true;
	return false;
}

/* Zero if it is not the protocol that was announced, or is malformed. */
static uint32_t transport_header_size(const struct segmenter *segmenter, uint32_t length,
				      uint8_t gso_type)
{
	const struct ip_layer *layer = &segmenter->inner;
	uint8_t tcp_type = layer->is_ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;

	if (gso_type == VIRTIO_NET_HDR_GSO_UDP_L4 && layer->protocol == IPPROTO_UDP)
		return sizeof(struct rte_udp_hdr);
	if (gso_type != tcp_type || layer->protocol != IPPROTO_TCP ||
	    layer->transport + sizeof(struct rte_tcp_hdr) > length)
		return 0;

	const struct rte_tcp_hdr *tcp = (const void *)(segmenter->frame + layer->transport);
	uint32_t size = (tcp->data_off >> 4) * sizeof(uint32_t);

	return size < sizeof *tcp ? 0 : size;
}

static uint32_t checksum_field(const struct ip_layer *layer)
{
	return layer->protocol == IPPROTO_TCP ? TCP_CHECKSUM : UDP_CHECKSUM;
}

static uint16_t sum_pseudo_header(const uint8_t *frame, const struct ip_layer *layer)
{
	const uint8_t *ip = frame + layer->network;
	uint32_t addresses = layer->is_ipv6 ?
				     rte_raw_cksum(ip + offsetof(struct rte_ipv6_hdr, src_addr),
						   IPV6_ADDRESSES_SIZE) :
				     rte_raw_cksum(ip + offsetof(struct rte_ipv4_hdr, src_addr),
						   2 * sizeof(uint32_t));

	return checksum_fold(addresses + htons(layer->protocol));
}

/* The sender's own sum is right even where a routing header hides the final destination. */
static uint16_t recover_pseudo_header(const uint8_t *frame, uint32_t length,
				      const struct ip_layer *layer)
{
	uint16_t less_length = ~htons((uint16_t)(length - layer->transport));

	return checksum_fold((uint32_t)load(frame + layer->transport + checksum_field(layer)) +
			     less_length);
}

bool segmenter_start(struct segmenter *segmenter, const uint8_t *frame, uint32_t length,
		     const struct virtio_net_hdr *offload, uint32_t room)
{
	bool is_partial = offload->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM;
	const struct ip_layer *inner = &segmenter->inner;

	*segmenter = (struct segmenter){
		.frame = frame,
		.segment_size = offload->gso_size,
		.cwr_only_once = offload->gso_type & VIRTIO_NET_HDR_GSO_ECN,
	};
	if (!offload->gso_size || !parse_ethernet(frame, length, &segmenter->inner))
		return false;
	if (is_partial && offload->csum_start != inner->transport &&
	    !enter_tunnel(segmenter, length, offload->csum_start))
		return false;

	uint32_t transport_size = transport_header_size(
		segmenter, length, offload->gso_type & ~VIRTIO_NET_HDR_GSO_ECN);
	uint32_t headers = inner->transport + transport_size;

	if (!transport_size || headers >= length ||
	    RTE_MIN(headers + offload->gso_size, length) > room)
		return false;
	segmenter->pseudo_header = is_partial ? recover_pseudo_header(frame, length, inner) :
						sum_pseudo_header(frame, inner);
	segmenter->headers = segmenter->next = headers;
	segmenter->length = length;
	return true;
}

static void fit_ip(uint8_t *segment, uint32_t length, const struct ip_layer *layer, uint16_t index)
{
	uint16_t size = (uint16_t)(length - layer->network);

	if (layer->is_ipv6) {
		struct rte_ipv6_hdr *ip = (void *)(segment + layer->network);

		ip->payload_len = htons(size - sizeof *ip);
	} else {
		struct rte_ipv4_hdr *ip = (void *)(segment + layer->network);

		ip->total_length = htons(size);
		ip->packet_id = htons(ntohs(ip->packet_id) + index);
		ipv4_set_checksum((uint8_t *)ip);
	}
}

static void fit_udp(uint8_t *segment, uint32_t length, const struct ip_layer *layer)
{
	struct rte_udp_hdr *udp = (void *)(segment + layer->transport);

	udp->dgram_len = htons((uint16_t)(length - layer->transport));
}

static void fit_tcp(uint8_t *segment, const struct segmenter *segmenter, bool is_last)
{
	struct rte_tcp_hdr *tcp = (void *)(segment + segmenter->inner.transport);

	tcp->sent_seq = htonl(ntohl(tcp->sent_seq) + segmenter->next - segmenter->headers);
	if (!is_last)
		tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
	if (segmenter->index && segmenter->cwr_only_once)
		tcp->tcp_flags &= ~RTE_TCP_CWR_FLAG;
}

static void fit_checksum(uint8_t *segment, uint32_t length, const struct ip_layer *layer,
			 uint32_t pseudo_header)
{
	uint8_t *start = segment + layer->transport;
	uint16_t size = (uint16_t)(length - layer->transport);

	store(start + checksum_field(layer), checksum_fold(pseudo_header + htons(size)));
	finish(start, size, checksum_field(layer));
}

uint32_t segmenter_next(struct segmenter *segmenter, uint8_t *segment)
{
	const struct ip_layer *tunnel = &segmenter->tunnel;
	uint32_t left = segmenter->length - segmenter->next;
	uint32_t payload = RTE_MIN(left, (uint32_t)segmenter->segment_size);
	uint32_t length = segmenter->headers + payload;

	memcpy(segment, segmenter->frame, segmenter->headers);
	memcpy(segment + segmenter->headers, segmenter->frame + segmenter->next, payload);

	fit_ip(segment, length, &segmenter->inner, segmenter->index);
	if (segmenter->inner.protocol == IPPROTO_TCP)
		fit_tcp(segment, segmenter, payload == left);
	else
		fit_udp(segment, length, &segmenter->inner);
	fit_checksum(segment, length, &segmenter->inner, segmenter->pseudo_header);

	if (segmenter->is_tunnelled) {
		fit_ip(segment, length, tunnel, segmenter->index);
		fit_udp(segment, length, tunnel);
		if (load(segment + tunnel->transport + UDP_CHECKSUM))
			fit_checksum(segment, length, tunnel, sum_pseudo_header(segment, tunnel));
	}
	segmenter->next += payload;
	segmenter->index++;
	return length;
}

uint32_t segmenter_abandon(struct segmenter *segmenter)
{
	uint32_t left = segmenter->length - segmenter->next;

	segmenter->next = segmenter->length;
	return left ? (left - 1) / segmenter->segment_size + 1 : 0;
}
