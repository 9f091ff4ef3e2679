/*
 * The time in our initiations. Peers ignore one that is not later than the last, so this follows
 * the wall clock forward but never back. Control thread.
 */
#pragma once

#include "tunnels/wireguard/protocol.h"

void timestamp_set_floor(uint64_t unix_ms, instant_t now);
uint64_t timestamp_floor(void); /* the latest that was handed out or set */

/* TAI64N, rounded down to 2^24 ns so that it tells little of the clock. */
void timestamp_next(uint8_t out[TIMESTAMP_LEN], uint64_t unix_ms, instant_t now);
