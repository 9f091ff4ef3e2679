/* What measurements share: a clock, a core to stay on, and libsodium as the yardstick. */
#pragma once

#include <stddef.h>

double now_ns(void);

double median(double *values, size_t value_count); /* sorts them */

void stay_on_cores(unsigned one, unsigned other);

static inline void stay_on_core(unsigned core)
{
	stay_on_cores(core, core);
}

/* Nanoseconds for bare libsodium to encrypt `len` bytes in the cache: the mean of so many calls. */
double sodium_ns(unsigned len, unsigned calls);
