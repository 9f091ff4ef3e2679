#include "pipeline/capture.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "net/mss.h"
#include "pipeline/protocols.h"
#include "pipeline/vlan.h"

struct capture *_Atomic tunnel_capture;

static uint32_t record_size(uint32_t kept_len)
{
	return RTE_ALIGN_CEIL(sizeof(struct capture_record) + kept_len, RECORD_ALIGNMENT);
}

struct capture *capture_create(uint32_t most_packets, uint32_t snap_length)
{
	uint64_t wanted = (uint64_t)most_packets * record_size(snap_length);
	uint32_t room = RTE_MIN(wanted, (uint64_t)CAPTURE_MOST_BYTES);
	/* Zeroing touches every page, so no packet thread waits for one. */
	struct capture *capture = allocate_aligned(sizeof *capture + room);

	capture->most_packets = most_packets;
	capture->snap_length = snap_length;
	capture->room = room;
	return capture;
}

void capture_destroy(struct capture *capture)
{
	explicit_bzero(capture->records, capture_len(capture));
	free(capture->port_filter);
	free(capture->tunnel_filter);
	free(capture);
}

/* NULL once a packet has not fitted, so that the capture has an end but no gap. */
static struct capture_record *claim(struct capture *capture, uint32_t size)
{
	uint64_t claimed = peek(&capture->claimed);

	do {
		if (peek(&capture->is_full))
			return NULL;
		if (claimed >> 32 == capture->most_packets ||
		    (uint32_t)claimed + size > capture->room) {
			publish(&capture->is_full, true);
			return NULL;
		}
	} while (!atomic_compare_exchange_weak(&capture->claimed, &claimed,
					       claimed + (1ULL << 32) + size));
	if ((claimed >> 32) + 1 == capture->most_packets)
		publish(&capture->is_full, true);
	return (struct capture_record *)(capture->records + (uint32_t)claimed);
}

static uint64_t unix_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Between a NIC's cipher and us, ESP is cleartext. It is kept up to the end of its IV. */
static unsigned showable_len(const struct rte_mbuf *frame, enum direction direction)
{
	uint64_t flag =
		direction == DIRECTION_SENT ? RTE_MBUF_F_TX_SEC_OFFLOAD : RTE_MBUF_F_RX_SEC_OFFLOAD;
	const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, const void *);

	if (!(frame->ol_flags & flag))
		return frame->data_len;

	if (is_tag_type(ethernet->ether_type))
		return RTE_MIN(sizeof(struct tagged_header), (size_t)frame->data_len);

	enum family family = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) ? IPV6 : IPV4;
	unsigned headers_len = sizeof *ethernet + ip_fixed_header_len(family) +
			       sizeof(struct esp_header) + sizeof(uint64_t);

	return RTE_MIN(headers_len, (unsigned)frame->data_len);
}

/* `head->kept_len` is what may be read. Only what the filter matches takes any room. */
static struct capture_record *keep(struct capture *capture, const struct capture_filter *filter,
				   const struct capture_record *head, const uint8_t *bytes)
{
	if (filter && !capture_filter_matches(filter, bytes, head->kept_len, head->len))
		return NULL;

	uint16_t kept_len = RTE_MIN(head->kept_len, capture->snap_length);
	struct capture_record *record = claim(capture, record_size(kept_len));

	if (record) {
		*record = *head;
		record->kept_len = kept_len;
		memcpy(record->bytes, bytes, kept_len);
	}
	return record;
}

static struct capture_record *keep_frame(struct capture *capture, unsigned port,
					 const struct rte_mbuf *frame, enum direction direction,
					 uint64_t now_ns)
{
	struct capture_record head = { now_ns, frame->pkt_len, showable_len(frame, direction),
				       direction, peek(&capture->interface_numbers[port]) };

	if (!head.interface_number) /* the port has just been removed */
		return NULL;
	return keep(capture, capture->port_filter, &head, rte_pktmbuf_mtod(frame, const void *));
}

void capture_received(struct capture *capture, unsigned port, struct rte_mbuf **frames,
		      unsigned count)
{
	uint64_t now_ns = unix_ns();

	for (unsigned i = 0; i < count; i++)
		keep_frame(capture, port, frames[i], DIRECTION_RECEIVED, now_ns);
}

void capture_sent(struct capture *capture, unsigned port, struct rte_mbuf **frames, unsigned count,
		  struct capture_record **records)
{
	uint64_t now_ns = unix_ns();

	for (unsigned i = 0; i < count; i++)
		records[i] = keep_frame(capture, port, frames[i], DIRECTION_SENT, now_ns);
}

/* Also of one that is to be dropped, as for its source; but of no replay, which anyone can send. */
static unsigned decrypted_len(const struct packet *packet)
{
	bool is_replay = packet->action == ACTION_DROP &&
			 (packet->reason == DROP_REPLAYED || packet->reason == DROP_TOO_OLD);
	unsigned len;

	if (packet->outcome != OUTCOME_DECRYPTED || is_replay || packet->action == ACTION_CONSUME)
		return 0;

	unsigned room = packet->message_len - OF(packet->protocol, overhead_of(packet->key));

	return ip_validate(packet->bytes, ip_family(packet->bytes), room, &len) ? 0 : len;
}

void capture_cleartext(struct capture *capture, const struct batch *batch, enum direction direction)
{
	const struct packet *end = batch->packets + batch->packet_count;
	struct capture_record head = { unix_ns(), .direction = direction };

	for (const struct packet *packet = batch->packets; packet < end; packet++) {
		bool is_to_encrypt = packet->action == ACTION_ENCRYPT;
		unsigned len = is_to_encrypt ? packet->len : decrypted_len(packet);

		if (!len) /* no tunnel's, or a keepalive */
			continue;

		const struct interface *tunnel = OF(packet->protocol, tunnel_of(packet->key));

		head.interface_number = peek(&capture->interface_numbers[tunnel->id]);
		if (!head.interface_number)
			continue;
		/* The crypto stage is about to, and the copy must be what the far end gets. */
		if (is_to_encrypt && peek(&tunnel->clamps_mss))
			clamp_mss(packet->bytes, ip_family(packet->bytes), len, peek(&tunnel->mtu));
		head.len = head.kept_len = len;
		keep(capture, capture->tunnel_filter, &head, packet->bytes);
	}
}
