/* The control thread's part in a capture, beside the request itself. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* Ends a capture that is full or overdue. Returns whether there is one to look at again soon. */
bool capture_tend(instant_t now);

/* Discards the capture, if there is one. reclaim() may have to finish that. */
void capture_abandon(void);
