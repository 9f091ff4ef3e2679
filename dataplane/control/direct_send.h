/*
 * The control thread's own way out, on devices that allow one. A frame costs a linux:
 * device microseconds, which a flood's cookie replies would otherwise take from the tunnels.
 */
#pragma once

#include <rte_mbuf.h>

/*
 * Of at most a burst of injected packets, takes the outer ones that need only a frame around them.
 * Moves the others to the front, in their order, and returns how many they are.
 */
unsigned send_directly(struct rte_mbuf **buffers, unsigned buffer_count);
