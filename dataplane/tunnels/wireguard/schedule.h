/* Which peer's timers to look at next: a binary heap by time. Control thread. */
#pragma once

#include "tunnels/wireguard/peer.h"

void schedule_visit(struct peer *peer, instant_t at); /* replaces the last; NEVER cancels */
struct peer *schedule_first(void);		      /* NULL if there is none */
