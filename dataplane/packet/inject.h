/* How the control thread sends packets: it injects them into the first pipeline instance. */
#pragma once

#include "base/clock.h"
#include "packet/buffers.h"
#include "packet/counters.h"

extern struct counters control_counters;

/* A buffer that counts as created. NULL, and counted as a drop, if there is none. */
struct rte_mbuf *inject_allocate(unsigned len);

/* Takes the buffer. */
void inject(struct rte_mbuf *buffer, struct metadata metadata);

/* Takes what it can of a burst, moves the rest to the front, and returns how many those are. */
typedef unsigned inject_bypass(struct rte_mbuf **buffers, unsigned buffer_count);

/* What is injected between these two goes in bursts, each of which costs a port one call. */
void inject_gather(inject_bypass *bypass);
void inject_flush(void);
