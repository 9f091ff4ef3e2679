/*
 * Joins neighbouring frames of one bulk flow into a super-frame for the kernel, whose cost is per
 * frame. The kernel or the NIC cuts it into the same frames again, except that it numbers IPv4
 * packets that may not be fragmented afresh, and fills in an absent UDP checksum.
 */
#pragma once

#include <rte_mbuf.h>

#include "devices/linux/segmentation.h"

enum {
	COALESCE_MIN_PAYLOAD = 1024, /* anything less is not bulk, and goes as it is */
	COALESCE_MAX_FRAMES = 64,    /* the kernel's limit for UDP */
	COALESCE_MAX_HEADERS = 14 + 4 + 40 + 60,
};

/* Goes on the socket as it is laid out here, followed by each frame's bytes after its headers. */
struct preamble {
	struct virtio_net_hdr offload; /* hdr_len is the size of the headers */
	uint8_t headers[COALESCE_MAX_HEADERS];
};

/*
 * How many of the first frames go together; it changes none. For a frame that goes alone, the
 * preamble has no headers and asks for nothing. `count` is not zero.
 */
uint16_t coalesce(struct rte_mbuf *const *frames, uint16_t count, bool udp_too,
		  struct preamble *preamble);
