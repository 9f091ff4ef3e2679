/* What stands in for the clock, chance and Linux, so that an input always does the same. */
#pragma once

#include "base/clock.h"

void surroundings_init(void); /* before libsodium starts */
void surroundings_begin(void);
void advance_clock(instant_t milliseconds);
