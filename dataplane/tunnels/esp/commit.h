/* ESP's part of the tx stage; see tunnels/protocol.h. */
#pragma once

#include "tunnels/esp/tunnel.h"
#include "tunnels/protocol.h"

static __rte_always_inline struct replay_window *esp_window_of(struct sa *sa)
{
	return &sa->window;
}

static __rte_always_inline struct traffic *esp_note_sent(struct sa *sa, struct run run,
							 instant_t now)
{
	poke(&sa->used_at, now);
	return &sa->traffic;
}

static __rte_always_inline struct traffic *esp_note_received(struct worker *worker, struct sa *sa,
							     struct run run, instant_t now)
{
	/* Another instance may be a moment ahead. It need only be near, to extend a number. */
	if (run.highest > peek(&sa->highest_received))
		poke(&sa->highest_received, run.highest);
	/* A packet that has been overtaken says nothing of where the far end is now. */
	if (unlikely(run.latest->has_roamed) && run.latest->counter == run.highest) {
		struct endpoint sender =
			endpoint_of_sender(outer_ip(run.latest), outer_udp(run.latest));

		sa_report_sender(sa, &sender);
	}
	poke(&sa->used_at, now);
	return &sa->traffic;
}

static __rte_always_inline void esp_prefetch_notes(const struct sa *sa)
{
	__builtin_prefetch(&sa->traffic, 1);
}

/* A tunnel has one far end, so a drop has no peer to name or to blame. */
#define esp_name_key(...) ((void)0)
#define esp_note_drop(...) ((void)0)
