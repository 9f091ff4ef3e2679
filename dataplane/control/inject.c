#include "control/inject.h"

#include <unistd.h>

#include "base/rcu.h"
#include "pipeline/conveyor.h"
#include "pipeline/drops.h"
#include "pipeline/threads.h"
#include "tunnels/wireguard/output.h"

/* AF41, as the kernel marks handshakes. */
enum { HANDSHAKE_TRAFFIC_CLASS = 0x88 };

struct counters control_counters;

static struct {
	bool is_wanted;
	unsigned count;
	struct rte_mbuf *buffers[BURST];
} gathered;

struct rte_mbuf *inject_allocate(unsigned len)
{
	struct rte_mbuf *buffer = buffer_allocate(len);

	count(&control_counters.created, 1);
	if (!buffer)
		count_unsent(&control_counters, NULL, NULL, DROP_NO_BUFFER);
	return buffer;
}

static void send_gathered(void)
{
	unsigned sent = rte_ring_sp_enqueue_burst(instances[0]->from_control,
						  (void **)gathered.buffers, gathered.count, NULL);

	while (gathered.count > sent)
		drop_with_metadata(&control_counters, gathered.buffers[--gathered.count],
				   DROP_CONTROL_QUEUE_FULL, clock_now());
	gathered.count = 0;
	doorbell_ring(instances[0]->rx_bell);
}

void inject(struct rte_mbuf *buffer, struct metadata metadata)
{
	*metadata_of(buffer) = metadata;
	gathered.buffers[gathered.count++] = buffer;
	if (!gathered.is_wanted || gathered.count == BURST)
		send_gathered();
}

void inject_gather(void)
{
	gathered.is_wanted = true;
}

void inject_flush(void)
{
	gathered.is_wanted = false;
	if (gathered.count)
		send_gathered();
}

static bool nap_unless_past(instant_t deadline)
{
	if (clock_now() >= deadline)
		return false;
	usleep(100);
	return true;
}

void inject_await_departure(instant_t deadline)
{
	const struct conveyor *conveyor = instances[0]->conveyor;

	while (!rte_ring_empty(instances[0]->from_control) && nap_unless_past(deadline))
		;

	/* The round that took the last of it sends it, or else puts it on the conveyor. */
	uint64_t round = rcu_start_grace_period();

	while (!rcu_grace_period_over(round) && nap_unless_past(deadline))
		;
	if (!conveyor)
		return;

	uint64_t begun = acquire(&conveyor->positions[STAGE_RX].next);

	while (acquire(&conveyor->positions[STAGE_TX].next) < begun && nap_unless_past(deadline))
		;
}

void release_held_packets(void)
{
	for (unsigned i = 0; i < instance_count; i++)
		instance_request_chores(instances[i]);
}

void wg_send_message(const struct tunnel *tunnel, const struct endpoint *to, const void *message,
		     unsigned len)
{
	unsigned udp_len = sizeof(struct udp_header) + len;
	struct rte_mbuf *buffer = inject_allocate(ip_fixed_header_len(to->family) + udp_len);
	struct address local = address_from(to->family, to->local);
	struct address remote = address_from(to->family, to->remote);

	if (!buffer)
		return;
	if (is_unspecified(to->family, to->local)) {
		count_unsent(&control_counters, tunnel, to, DROP_NO_ROUTE);
		rte_pktmbuf_free(buffer);
		return;
	}

	uint8_t *ip = buffer_bytes(buffer);
	struct udp_header *udp = (void *)ip_write_header(ip, &local, &remote, IPPROTO_UDP,
							 HANDSHAKE_TRAFFIC_CLASS, udp_len);

	*udp = (struct udp_header){ peek(&tunnel->listen_port), to->port, htobe16(udp_len), 0 };
	memcpy(udp + 1, message, len);
	udp_set_checksum(ip, udp);
	inject(buffer, (struct metadata){ .injection = INJECT_SEND_OUTER });
}

void wg_send_keepalive(const struct peer *peer)
{
	struct rte_mbuf *buffer = inject_allocate(0);

	if (buffer)
		inject(buffer,
		       (struct metadata){ .injection = INJECT_KEEPALIVE, .peer_id = peer->id });
}

void wg_release_held_packets(void)
{
	release_held_packets();
}

uint64_t wg_unix_ms(void)
{
	return clock_unix_ms();
}
