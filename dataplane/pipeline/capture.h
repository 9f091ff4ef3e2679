/*
 * Copies of what crosses some ports and tunnels. The control thread makes a capture and hangs it on
 * each port, and on `tunnel_capture`. Any packet thread then claims room in it, without a lock, and
 * fills that alone. The control thread reads or frees it only once it has been taken off them all
 * and has been through retire().
 */
#pragma once

#include "interfaces/port.h"
#include "packet/batch.h"
#include "pipeline/capture_filter.h"

enum { CAPTURE_MOST_BYTES = 16 << 20, RECORD_ALIGNMENT = 8 };

enum direction {
	DIRECTION_NONE, /* the port did not take the frame after all */
	DIRECTION_RECEIVED,
	DIRECTION_SENT,
};

/* As docs/control-socket.md has it. The next record follows at RECORD_ALIGNMENT. */
struct capture_record {
	uint64_t unix_ns;
	uint32_t len;
	uint16_t kept_len;
	uint8_t direction, interface_number;
	uint8_t bytes[];
};

struct capture {
	/* These never change once it is in use. A filter may be NULL, and is the capture's. */
	uint32_t most_packets, snap_length, room;
	struct capture_filter *port_filter, *tunnel_filter;

	/* By interface id: its place in the request, from 1, or 0 if it is not captured. */
	_Atomic uint8_t interface_numbers[INTERFACE_IDS];
	_Atomic bool is_full;
	_Atomic uint64_t claimed; /* packets in the upper half, bytes in the lower */
	uint8_t records[] __rte_cache_aligned;
};

/* NULL unless a tunnel is being captured. */
extern struct capture *_Atomic tunnel_capture;

struct capture *capture_create(uint32_t most_packets, uint32_t snap_length);
void capture_destroy(struct capture *capture); /* wipes it */

static inline uint32_t capture_len(const struct capture *capture)
{
	return (uint32_t)peek(&capture->claimed);
}

static inline uint32_t capture_packets(const struct capture *capture)
{
	return peek(&capture->claimed) >> 32;
}

/* For packet threads. */
__rte_cold void capture_received(struct capture *capture, unsigned port, struct rte_mbuf **frames,
				 unsigned count);

/* A frame is gone once its device has it, so it is copied first. Each gets a record, or NULL. */
__rte_cold void capture_sent(struct capture *capture, unsigned port, struct rte_mbuf **frames,
			     unsigned count, struct capture_record **records);

/* A batch's packets to encrypt, once it is classified; or its decrypted ones, once committed. */
__rte_cold void capture_cleartext(struct capture *capture, const struct batch *batch,
				  enum direction direction);

static inline void capture_tunnels(const struct batch *batch, enum direction direction)
{
	struct capture *capture = acquire(&tunnel_capture);

	if (unlikely(capture))
		capture_cleartext(capture, batch, direction);
}
