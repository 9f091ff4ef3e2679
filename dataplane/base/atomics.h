/* Short names for the orderings in use. A plain access to an _Atomic is a full barrier. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* For values that guard no other data. */
#define peek(pointer) atomic_load_explicit(pointer, memory_order_relaxed)
#define poke(pointer, value) atomic_store_explicit(pointer, value, memory_order_relaxed)

/* What was written before publish() is visible after acquire(). */
#define acquire(pointer) atomic_load_explicit(pointer, memory_order_acquire)
#define publish(pointer, value) atomic_store_explicit(pointer, value, memory_order_release)

/* One thread adds to it; any thread may read it. */
typedef _Atomic uint64_t counter_t;

static inline void count(counter_t *counter, uint64_t amount)
{
	poke(counter, peek(counter) + amount);
}

/* For a counter that has several writers in some modes. Returns what it was. */
static inline uint64_t count_shared(counter_t *counter, uint64_t amount, bool shared)
{
	if (shared)
		return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);

	uint64_t before = peek(counter);

	poke(counter, before + amount);
	return before;
}

/* The highest fill of a queue. One thread raises it; its reader sets it back to zero. */
typedef _Atomic uint32_t peak_t;

static inline void note_fill(peak_t *peak, uint32_t fill)
{
	if (fill > peek(peak))
		poke(peak, fill);
}

struct traffic {
	counter_t packets, bytes;
};

static inline void count_traffic(struct traffic *traffic, uint64_t packets, uint64_t bytes)
{
	count(&traffic->packets, packets);
	count(&traffic->bytes, bytes);
}
