#include "traffic.h"

enum { BASE_PORT = 10000, FAR_ADDRESSES = 1 << 16 };

unsigned tunnel_mtu = 1420;

void traffic_init(struct traffic *t, const struct link *from, bool outbound, uint32_t far_net,
		  struct shape shape, unsigned known_tunnels)
{
	struct udp_frame *f = (void *)t->template;
	unsigned block = FAR_ADDRESSES / rte_align32pow2(known_tunnels);

	shape.flows = RTE_MAX(shape.flows, shape.tunnels);
	t->shape = shape;
	t->outbound = outbound;
	for (unsigned i = 0; i < shape.flows; i++) {
		unsigned tunnel = i % shape.tunnels, host = 1 + i / shape.tunnels % (block - 1);

		t->flows[i] = (struct flow){ rte_cpu_to_be_32(far_net + tunnel * block + host),
					     rte_cpu_to_be_16(BASE_PORT + i), tunnel };
	}
	link_udp_headers(from, f, outbound ? LAN_RIG_IP : 0, outbound ? 0 : LAN_RIG_IP, BASE_PORT,
			 0);
	f->ip.total_length = f->ip.hdr_checksum = 0;
	t->header_sum = rte_raw_cksum(t->template + sizeof f->eth, sizeof f->ip);
	for (size_t i = 0; i < MAX_FRAME - sizeof *f; i++)
		f->payload[i] = 1 + i % 251;
}

size_t traffic_write(const struct traffic *t, uint64_t seq, struct udp_frame *f)
{
	const struct flow *flow = traffic_flow(t, seq);
	unsigned size = traffic_size(t, seq);
	size_t len = sizeof f->eth + size;
	uint32_t sum = t->header_sum + rte_cpu_to_be_16(size) + (flow->address >> 16) +
		       (uint16_t)flow->address;
	uint64_t complement = ~seq;

	memcpy(f, t->template, len);
	f->ip.total_length = rte_cpu_to_be_16(size);
	f->ip.hdr_checksum = ~__rte_raw_cksum_reduce(sum);
	f->udp.dgram_len = rte_cpu_to_be_16(size - sizeof f->ip);
	if (t->outbound) {
		f->ip.dst_addr = flow->address;
		f->udp.dst_port = flow->port;
	} else {
		f->ip.src_addr = flow->address;
		f->udp.src_port = flow->port;
	}
	memcpy(f->payload, &seq, sizeof seq);
	memcpy((uint8_t *)f + len - sizeof complement, &complement, sizeof complement);
	return len;
}

bool traffic_matches(const struct traffic *t, const void *ip, size_t len)
{
	const struct rte_ipv4_hdr *got = ip;
	uint8_t buffer[MAX_FRAME] __rte_aligned(2);
	struct udp_frame *want = (void *)buffer;
	size_t size = traffic_write(t, traffic_sequence(ip), want) - sizeof want->eth;

	if (got->time_to_live == want->ip.time_to_live - 1)
		want->ip.time_to_live--;
	want->ip.hdr_checksum = got->hdr_checksum;
	return size <= len && rte_raw_cksum(got, sizeof *got) == 0xffff &&
	       !memcmp(got, buffer + sizeof want->eth, size);
}
