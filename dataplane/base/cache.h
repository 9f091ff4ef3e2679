/* Bringing lines into the cache ahead of their use. */
#pragma once

/*
 * For many lines in a row. A CPU drops a prefetch while it has its fill of misses under way, but
 * a load waits its turn. The address must be readable.
 */
static inline void fetch_line(const void *address)
{
	(void)*(const volatile char *)address;
}
