/* How far apart two cores are. A virtual machine's cores move on their host, so ask often. */
#pragma once

enum distance { NEAR, FAR, DISTANCES };

/* A cache line takes about 50 ns inside an L3 domain, and twice that or more between two. */
static inline enum distance distance_of(double line_ns)
{
	return line_ns < 90 ? NEAR : FAR;
}

/* Nanoseconds for a cache line to go from one core to the other. Both must be idle. */
double line_delay_ns(unsigned one, unsigned other);
