#include "link.h"

#include <rte_arp.h>

#include "turns.h"

struct arp_frame {
	struct rte_ether_hdr eth;
	struct rte_arp_hdr arp;
	uint8_t padding[18];
} __attribute__((packed, aligned(2)));

void link_relax(const struct link *link)
{
	if (link->same_core)
		sleep_for(50e-6);
}

void link_send(struct link *link, const void *frame, size_t len)
{
	struct rte_mbuf *m = rte_pktmbuf_alloc(link->pool);
	double deadline = now() + 0.01;

	if (!m)
		return;
	memcpy(rte_pktmbuf_append(m, len), frame, len);
	while (!rte_eth_tx_burst(link->port, 0, &m, 1)) {
		if (now() > deadline) {
			rte_pktmbuf_free(m);
			return;
		}
		link_relax(link);
	}
}

static void send_arp(struct link *link, uint16_t opcode)
{
	struct arp_frame f = {
		.eth = { .src_addr = link->mac, .ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP) },
		.arp = {
			.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
			.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
			.arp_hlen = RTE_ETHER_ADDR_LEN,
			.arp_plen = sizeof link->ip,
			.arp_opcode = rte_cpu_to_be_16(opcode),
			.arp_data = { .arp_sha = link->mac,
				      .arp_sip = rte_cpu_to_be_32(link->ip),
				      .arp_tip = rte_cpu_to_be_32(link->gateway_ip) },
		},
	};

	if (opcode == RTE_ARP_OP_REPLY)
		f.eth.dst_addr = f.arp.arp_data.arp_tha = link->gateway_mac;
	else
		memset(&f.eth.dst_addr, 0xff, sizeof f.eth.dst_addr);
	link_send(link, &f, sizeof f);
}

void link_arp_request(struct link *link)
{
	send_arp(link, RTE_ARP_OP_REQUEST);
}

bool link_arp_input(struct link *link, const struct rte_mbuf *m)
{
	const struct arp_frame *f = rte_pktmbuf_mtod(m, const struct arp_frame *);

	if (m->data_len < offsetof(struct arp_frame, padding) ||
	    f->eth.ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP))
		return false;
	if (rte_be_to_cpu_32(f->arp.arp_data.arp_sip) != link->gateway_ip)
		return true;
	link->gateway_mac = f->arp.arp_data.arp_sha;
	link->resolved = true;
	if (f->arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) &&
	    rte_be_to_cpu_32(f->arp.arp_data.arp_tip) == link->ip)
		send_arp(link, RTE_ARP_OP_REPLY);
	return true;
}

static struct rte_ether_hdr to_gateway(const struct link *link)
{
	return (struct rte_ether_hdr){ .dst_addr = link->gateway_mac,
				       .src_addr = link->mac,
				       .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4) };
}

static struct rte_ipv4_hdr ip_header(uint32_t src, uint32_t dst, uint8_t protocol,
				     size_t payload_len)
{
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(sizeof ip + payload_len),
		.time_to_live = 64,
		.next_proto_id = protocol,
		.src_addr = rte_cpu_to_be_32(src),
		.dst_addr = rte_cpu_to_be_32(dst),
	};

	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	return ip;
}

size_t link_esp_headers(const struct link *link, struct esp_frame *frame, size_t packet_len)
{
	frame->eth = to_gateway(link);
	frame->ip = ip_header(link->ip, link->gateway_ip, IPPROTO_ESP, packet_len);
	return sizeof *frame + packet_len;
}

size_t link_udp_headers(const struct link *link, struct udp_frame *frame, uint32_t src,
			uint32_t dst, uint16_t port, size_t payload_len)
{
	frame->eth = to_gateway(link);
	frame->ip = ip_header(src, dst, IPPROTO_UDP, sizeof frame->udp + payload_len);
	frame->udp = (struct rte_udp_hdr){ .src_port = rte_cpu_to_be_16(port),
					   .dst_port = rte_cpu_to_be_16(port),
					   .dgram_len = rte_cpu_to_be_16(sizeof frame->udp +
									 payload_len) };
	return sizeof *frame + payload_len;
}

size_t link_wireguard_headers(const struct link *link, struct udp_frame *frame, unsigned tunnel,
			      size_t message_len)
{
	size_t len =
		link_udp_headers(link, frame, WAN_RIG_IP, WAN_GATEWAY_IP, WG_PORT, message_len);

	frame->udp.src_port = rte_cpu_to_be_16(WG_PORT + tunnel);
	return len;
}

bool link_ip_valid(const struct link *link, const struct rte_ether_hdr *eth,
		   const struct rte_ipv4_hdr *ip)
{
	return rte_is_same_ether_addr(&eth->dst_addr, &link->mac) &&
	       rte_raw_cksum(ip, sizeof *ip) == 0xffff;
}

bool link_frame_valid(const struct link *link, const struct udp_frame *f)
{
	return link_ip_valid(link, &f->eth, &f->ip) &&
	       rte_be_to_cpu_16(f->udp.dgram_len) == sizeof f->udp + udp_payload_len(f) &&
	       (!f->udp.dgram_cksum || !rte_ipv4_udptcp_cksum_verify(&f->ip, &f->udp));
}
