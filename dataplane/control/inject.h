/* How the control thread sends packets: as errands for the first pipeline instance. */
#pragma once

#include "base/clock.h"
#include "pipeline/buffers.h"
#include "pipeline/counters.h"

extern struct counters control_counters;

/* A buffer that counts as created. NULL, and counted as a drop, if there is none. */
struct rte_mbuf *inject_allocate(unsigned len);

/* Takes the buffer. */
void inject(struct rte_mbuf *buffer, struct metadata metadata);

/* What is injected between these two goes in bursts, each of which costs a port one call. */
void inject_gather(void);
void inject_flush(void);

/* Waits for what has been injected to pass tx, but not beyond the deadline. */
void inject_await_departure(instant_t deadline);

/* Has every pipeline instance look again at the packets that it holds. */
void release_held_packets(void);
