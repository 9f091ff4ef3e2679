#pragma once

#include "packet/counters.h"

enum { MAX_FRAGMENTS = 32 };

/*
 * Replaces an IP packet with at most `room` fragments of at most `mtu` bytes, each with a copy of
 * its metadata, and returns how many; or drops it and returns 0. An IPv6 packet must be the
 * gateway's own, without extension headers.
 */
unsigned fragment(struct counters *counters, struct rte_mbuf *whole, unsigned mtu,
		  struct rte_mbuf **fragments, unsigned room);
