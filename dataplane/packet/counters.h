/*
 * One thread's counters; a reading adds up all threads'. Every packet is counted once as it
 * comes, received or created, and once as it goes: transmitted, consumed or dropped (drops.h).
 */
#pragma once

#include <rte_mbuf.h>

#include "base/atomics.h"
#include "base/drop.h"
#include "interfaces/trunk.h"
#include "packet/drop_samples.h"

struct counters {
	counter_t created, consumed;
	counter_t drops[DROP_END];
	/* Frames for a device or a port, encrypted messages for a tunnel. */
	struct {
		struct traffic received, sent;
	} devices[MAX_DEVICES], interfaces[INTERFACE_IDS];
	struct drop_samples samples;
};

/* Inlined, the freeing would cost its callers' other packets registers. */
static __rte_noinline __rte_unused void consume(struct counters *counters, struct rte_mbuf *buffer)
{
	count(&counters->consumed, 1);
	rte_pktmbuf_free(buffer);
}
