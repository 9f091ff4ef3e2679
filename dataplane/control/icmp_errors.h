/* Tells the sender of a packet that was dropped why, from an address that it will accept. */
#pragma once

#include <rte_mbuf.h>

#include "base/clock.h"

/* Takes the packet, which reject() has counted. */
void tell_sender(struct rte_mbuf *offender, instant_t now);
