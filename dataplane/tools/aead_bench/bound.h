/* The least time that a packet could take: the operations it needs, over the CPU's issue rate. */
#pragma once

enum { BOUND_LEN = 1424, MOST_BOUNDS = 2 };

struct bound {
	const char *name;
	double operations;	      /* for a packet of BOUND_LEN bytes */
	double (*measure_rate)(void); /* operations a nanosecond; takes some 20 microseconds */
};

/* Each list ends with a bound that has no name. The CPU must run the back end. */
extern const struct bound no_bounds[], avx2_bounds[], avx512_bounds[], avx512_ifma_bounds[];
