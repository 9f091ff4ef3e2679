#pragma once

#include "packet/batch.h"
#include "packet/counters.h"

/* Like packet/drops.h, for a batch's record with ACTION_DROP. Such a one always has a key. */
void drop_record(struct counters *counters, const struct packet *packet, instant_t now);
