/* Counts and checks what the gateway delivers. */
#include <sodium.h>

#include "run.h"

/* `place` is the number's in the history, and `mark` tells it from others that have that place. */
static inline bool check_order(struct run *run, struct order *order, unsigned tunnel,
			       uint64_t number, uint64_t place, uint32_t mark)
{
	uint32_t *slot = &order->seen[place % ORDER_HISTORY];
	bool in_order = number >= order->next[tunnel];

	if (in_order)
		order->next[tunnel] = number + 1;
	else if (*slot == mark)
		run->duplicates++;
	else
		run->reordered++;
	*slot = mark;
	return in_order;
}

static inline void check_sequence(struct run *run, uint64_t seq)
{
	const struct traffic *t = &run->traffic;

	check_order(run, &run->sequences, t->shape.tunnels > 1 ? traffic_flow(t, seq)->tunnel : 0,
		    seq, seq, seq + 1);
}

/* `session` is WireGuard's receiver index, or ESP's SPI. */
static inline bool check_counter(struct run *run, unsigned tunnel, uint32_t session,
				 uint64_t counter)
{
	if (session != run->counters_sessions[tunnel]) {
		run->counters_sessions[tunnel] = session;
		run->counters.next[tunnel] = 0;
	}
	return check_order(run, &run->counters, tunnel, counter,
			   counter * run->traffic.shape.tunnels + tunnel, counter + session);
}

static inline bool sample_due(struct run *run)
{
	if (--run->until_sample)
		return false;
	run->until_sample = run->verify_every;
	return true;
}

/* For a sample's inner packet. */
static bool verify_inner(struct run *run, const void *ip, size_t len)
{
	struct delays *delays = run->delays;
	uint64_t seq = traffic_sequence(ip);

	if (delays && delays->count < MAX_DELAYS)
		delays->cycles[delays->count++] =
			run->received_at - delays->sent_at[seq % SEND_HISTORY];
	return traffic_matches(&run->traffic, ip, len) && seq < run->next_seq;
}

static bool verify_transport(struct run *run, struct tunnel *tunnel, struct wg_session *session,
			     const struct udp_frame *f, bool counter_in_order)
{
	size_t len = udp_payload_len(f) - WG_OVERHEAD;
	uint8_t plain[MAX_FRAME] __rte_aligned(2);

	if (!link_frame_valid(run->to, f) || !tunnel_open(tunnel, session, f, plain) ||
	    !verify_inner(run, plain, len))
		return false;

	uint64_t seq = traffic_sequence(plain);
	size_t size = traffic_size(&run->traffic, seq);

	run->unpadded += len < padded_size(size);
	if (counter_in_order) /* otherwise it has been counted already */
		check_sequence(run, seq);
	return sodium_is_zero(plain + size, len - size) &&
	       tunnel == &run->peer->tunnels[traffic_flow(&run->traffic, seq)->tunnel];
}

static bool verify_esp(struct run *run, const struct esp_frame *f, unsigned size,
		       bool sequence_in_order)
{
	uint8_t plain[MAX_FRAME] __rte_aligned(2);

	if (!link_ip_valid(run->to, &f->eth, &f->ip) ||
	    f->ip.src_addr != RTE_BE32(WAN_GATEWAY_IP) || f->ip.dst_addr != RTE_BE32(WAN_RIG_IP) ||
	    !esp_open(&run->peer->from_gateway, f->packet, size, plain) ||
	    !verify_inner(run, plain, size))
		return false;
	if (sequence_in_order)
		check_sequence(run, traffic_sequence(plain));
	return true;
}

static bool verify_plain(struct run *run, const struct udp_frame *f)
{
	bool routed = run->direction != FORWARD && run->direction != FORWARD_BACK;

	return (!routed || link_frame_valid(run->to, f)) &&
	       verify_inner(run, &f->ip, rte_be_to_cpu_16(f->ip.total_length));
}

static inline void accept_sample(struct run *run, bool good)
{
	run->verified += good;
	run->bad += !good;
}

/* The receive_*() functions return false for a frame that is not test traffic. */
static inline bool receive_transport(struct run *run, const struct udp_frame *f)
{
	struct tunnel *tunnel = peer_tunnel_of(run->peer, f);
	struct wg_session *session = tunnel ? tunnel_session_of(tunnel, f) : NULL;
	const struct wg_transport *msg = (const void *)f->payload;
	size_t len = udp_payload_len(f) - WG_OVERHEAD;

	if (!session || !len)
		return false;
	if (!traffic_has_length(&run->traffic, len, 16)) {
		run->bad++;
		return true;
	}
	run->delivered++;

	bool in_order =
		check_counter(run, tunnel - run->peer->tunnels, msg->receiver, msg->counter);

	if (sample_due(run))
		accept_sample(run, verify_transport(run, tunnel, session, f, in_order));
	return true;
}

/* Of the inner packet that makes an ESP packet this long; 0 if none does. */
static inline unsigned esp_inner_size(const struct traffic *t, enum esp_cipher cipher, size_t len)
{
	for (unsigned i = 0; i < traffic_period(t); i++)
		if (esp_packet_len(cipher, traffic_size(t, i)) == len)
			return traffic_size(t, i);
	return 0;
}

static inline bool receive_esp(struct run *run, const struct rte_mbuf *m)
{
	const struct esp_sa *sa = &run->peer->from_gateway;
	const struct esp_frame *f = rte_pktmbuf_mtod(m, const struct esp_frame *);
	const struct rte_esp_hdr *esp = (const void *)f->packet;

	if (m->data_len < sizeof *f + sizeof *esp ||
	    f->eth.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    f->ip.version_ihl != RTE_IPV4_VHL_DEF || f->ip.next_proto_id != IPPROTO_ESP)
		return false;

	size_t len = m->data_len - sizeof *f;
	unsigned size = esp_inner_size(&run->traffic, sa->cipher, len);

	if (!size || rte_be_to_cpu_16(f->ip.total_length) != sizeof f->ip + len ||
	    rte_be_to_cpu_32(esp->spi) != sa->spi) {
		run->bad++;
		return true;
	}
	run->delivered++;

	bool in_order = check_counter(run, 0, sa->spi, rte_be_to_cpu_32(esp->seq));

	if (sample_due(run))
		accept_sample(run, verify_esp(run, f, size, in_order));
	return true;
}

static inline bool receive_plain(struct run *run, const struct udp_frame *f)
{
	if (f->udp.src_port == RTE_BE16(WG_PORT))
		return false;
	if (!traffic_has_length(&run->traffic, rte_be_to_cpu_16(f->ip.total_length), 1)) {
		run->bad++;
		return true;
	}
	run->delivered++;
	check_sequence(run, traffic_sequence(&f->ip));
	if (sample_due(run))
		accept_sample(run, verify_plain(run, f));
	return true;
}

static inline bool receive_any(struct run *run, const struct rte_mbuf *m)
{
	const struct rte_ether_hdr *eth = rte_pktmbuf_mtod(m, const struct rte_ether_hdr *);

	if (m->data_len < sizeof *eth + run->traffic.shape.size ||
	    eth->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return false;
	run->delivered++;
	return true;
}

static inline bool receive_test_packet(struct run *run, const struct rte_mbuf *m)
{
	if (run->direction == COUNT)
		return receive_any(run, m);
	if (run->direction == ESP_ENCRYPT)
		return receive_esp(run, m);

	const struct udp_frame *f = as_udp_frame(m);

	return f && (run->direction == ENCRYPT ? receive_transport(run, f) : receive_plain(run, f));
}

unsigned receive(struct run *run, struct link *link)
{
	struct rte_mbuf *burst[BURST];
	unsigned total = 0, n = BURST;

	while (n == BURST && total < link->ring_size) {
		n = rte_eth_rx_burst(link->port, 0, burst, BURST);
		if (run->delays)
			run->received_at = rte_rdtsc();
		for (unsigned i = 0; i < n; i++)
			rte_prefetch0(rte_pktmbuf_mtod(burst[i], void *));
		for (unsigned i = 0; i < n; i++)
			if (!(link == run->to && receive_test_packet(run, burst[i])) &&
			    !peer_control_input(run->peer, link, burst[i]))
				run->other++;
		rte_pktmbuf_free_bulk(burst, n);
		total += n;
	}
	return total;
}
