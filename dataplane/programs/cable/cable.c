#include "programs/cable/cable.h"

#include <poll.h>
#include <rte_cycles.h>

#include "interfaces/port.h"
#include "packet/batch.h"
#include "packet/buffers.h"

/* Fewer are under way than any ring holds, so none may be lost. */
enum { MOST_UNDER_WAY = 192, FLOWS = 64, FILLED_EVERY = 61, PATIENCE_MS = 2000 };

struct __attribute__((packed)) probe {
	uint8_t ethernet[RTE_ETHER_HDR_LEN];
	struct ipv4_header ip;
	struct udp_header udp;
	uint64_t number;
	uint8_t filling[];
};

/* From the range for benchmarks (RFC 2544). */
static const struct address SENDER = { { 198, 18, 0, 1 }, IPV4 };
static const struct address RECEIVER = { { 198, 19, 0, 1 }, IPV4 };

static uint64_t next_number;

/* Filling all would measure the processor. */
static unsigned filling_len(uint64_t number, unsigned len)
{
	return number % FILLED_EVERY ? 0 : len - sizeof(struct probe);
}

static void write_probe(struct rte_mbuf *frame, struct cable cable, unsigned len, uint64_t number)
{
	struct probe *probe = (struct probe *)buffer_bytes(frame);
	unsigned udp_len = len - offsetof(struct probe, udp);

	buffer_select(frame, buffer_bytes(frame), len);
	probe->udp = (struct udp_header){ htobe16(1024 + number % FLOWS), htobe16(9),
					  htobe16(udp_len), 0 };
	probe->number = number;
	*(struct rte_ether_hdr *)buffer_bytes(frame) =
		(struct rte_ether_hdr){ cable.destination, cable.source,
					htobe16(RTE_ETHER_TYPE_IPV4) };
	ip_write_header((uint8_t *)&probe->ip, &SENDER, &RECEIVER, IPPROTO_UDP, 0, udp_len);
	for (unsigned i = 0; i < filling_len(number, len); i++)
		probe->filling[i] = number + i;
}

static unsigned send_probes(struct cable cable, unsigned len, unsigned wanted)
{
	struct rte_mbuf *frames[BURST];

	if (!wanted || rte_pktmbuf_alloc_bulk(frame_pool, frames, wanted))
		return 0;
	for (unsigned i = 0; i < wanted; i++)
		write_probe(frames[i], cable, len, next_number + i);

	unsigned sent = cable.from->ops->transmit(cable.from, 0, frames, wanted);

	rte_pktmbuf_free_bulk(frames + sent, wanted - sent);
	next_number += sent;
	return sent;
}

struct tally {
	struct crossing crossing;
	uint64_t first, next_of_flow[FLOWS];
	unsigned len;
};

static void inspect(struct tally *tally, const struct rte_mbuf *frame, unsigned queue)
{
	const struct probe *probe = (const struct probe *)buffer_bytes(frame);
	uint64_t number = probe->number;
	bool is_whole = frame->data_len == tally->len && number < next_number;

	/* A switch has frames of its own to send. */
	if (frame->data_len < sizeof *probe || memcmp(probe->ip.source, SENDER.bytes, 4) != 0 ||
	    number < tally->first)
		return;
	for (unsigned i = 0; is_whole && i < filling_len(number, tally->len); i++)
		is_whole = probe->filling[i] == (uint8_t)(number + i);
	tally->crossing.arrived++;
	tally->crossing.damaged += !is_whole;
	tally->crossing.reordered += number < tally->next_of_flow[number % FLOWS];
	tally->crossing.queues |= UINT64_C(1) << queue;
	tally->next_of_flow[number % FLOWS] = number + 1;
}

static void collect(struct device *device, struct tally *tally)
{
	struct rte_mbuf *frames[BURST];

	for (unsigned queue = 0; queue < device->queues; queue++) {
		unsigned received = device->ops->receive(device, queue, frames, BURST);

		for (unsigned i = 0; i < received; i++)
			inspect(tally, frames[i], queue);
		rte_pktmbuf_free_bulk(frames, received);
	}
}

struct crossing cable_cross(struct cable cable, unsigned frame_len, unsigned milliseconds)
{
	struct tally tally = { .first = next_number, .len = frame_len };
	struct crossing *so_far = &tally.crossing;
	instant_t now = clock_now(), end = now + milliseconds, heard_at = now;
	uint64_t start = rte_rdtsc();

	for (; now < heard_at + PATIENCE_MS; now = clock_now()) {
		uint64_t arrived = so_far->arrived;
		uint64_t room = MOST_UNDER_WAY - (so_far->sent - RTE_MIN(arrived, so_far->sent));

		if (now < end || !so_far->sent)
			so_far->sent +=
				send_probes(cable, frame_len,
					    milliseconds ? RTE_MIN(room, (uint64_t)BURST) : 1);
		else if (arrived >= so_far->sent)
			break;
		collect(cable.to, &tally);
		if (so_far->arrived > arrived)
			heard_at = clock_now();
	}
	so_far->seconds = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
	return *so_far;
}

bool cable_wakes(struct cable cable)
{
	struct tally earlier = { .first = UINT64_MAX };
	struct pollfd interrupts[MAX_INSTANCES];

	collect(cable.to, &earlier);
	for (unsigned queue = 0; queue < cable.to->queues; queue++)
		interrupts[queue] =
			(struct pollfd){ cable.to->ops->wakeup_fd(cable.to, queue), POLLIN, 0 };
	return send_probes(cable, RTE_ETHER_MIN_LEN, 1) &&
	       poll(interrupts, cable.to->queues, PATIENCE_MS) > 0;
}
