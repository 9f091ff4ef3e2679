/*
 * One thread's last few dropped packets for each reason: their headers' fields, and no payload. A
 * sample holds no pointer, so it outlives its peer and its tunnel.
 */
#pragma once

#include <rte_ether.h>

#include "base/drop.h"
#include "base/rate_limit.h"
#include "base/seqlock.h"
#include "interfaces/interface.h"
#include "net/ip.h"

enum { SAMPLES_PER_REASON = 5, PUBLIC_KEY_LEN = 32 };

struct drop_sample {
	instant_t at;
	uint16_t interface, tunnel; /* ids, or NO_INTERFACE */
	uint16_t ether_type, source_port, destination_port;
	uint16_t vlan; /* of a tag that no port took off, or 0 */
	uint8_t protocol;
	uint8_t device; /* its index, for a frame that no port took */
	bool has_device, has_macs, has_source, has_destination, has_protocol, has_ports, has_peer;
	struct rte_ether_addr source_mac, destination_mac;
	struct address source, destination;
	uint8_t public_key[PUBLIC_KEY_LEN];
};

/* Zeroed, it is empty. */
struct drop_samples {
	struct bucket limits[DROP_END];
	uint8_t next[DROP_END];
	_Atomic uint64_t slots[DROP_END][SAMPLES_PER_REASON][SEQLOCK_WORDS(struct drop_sample)];
};

/* All that sampling costs a flood, but for a few of its packets. */
static inline bool sample_is_due(struct drop_samples *samples, enum drop reason, instant_t now)
{
	const struct rate rate = { .per_second = 10, .burst = SAMPLES_PER_REASON };

	return unlikely(bucket_take(&samples->limits[reason], rate, now));
}

static inline struct drop_sample sample_on(unsigned interface_id, instant_t now)
{
	return (struct drop_sample){ now, .interface = interface_id, .tunnel = NO_INTERFACE };
}

/*
 * These take any bytes, read no more than `len` of them, and fill in what is there. They return
 * what follows a UDP header, or an IP header if it is ESP, if that has 8 bytes or more; else NULL.
 */
const uint8_t *sample_read_ip(struct drop_sample *sample, const uint8_t *ip, unsigned len);
const uint8_t *sample_read_frame(struct drop_sample *sample, const uint8_t *frame, unsigned len);

/* For the thread that owns them. */
void samples_add(struct drop_samples *samples, enum drop reason, const struct drop_sample *sample);

/* For any thread. Merges a reason's samples into the `count` in `newest`; returns the new count. */
unsigned samples_collect(const struct drop_samples *samples, enum drop reason,
			 struct drop_sample newest[SAMPLES_PER_REASON], unsigned count);
