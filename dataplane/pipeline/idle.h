/* Adaptive idle: a packet thread that finds no work spins a little, and then sleeps. */
#pragma once

#include "packet/worker.h"

/* Call it after each round that found nothing. The thread may hold no RCU pointer. */
void idle(struct worker *worker, uint64_t quiet_cycles, bool may_sleep);
