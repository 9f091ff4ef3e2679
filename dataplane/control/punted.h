#pragma once

#include <stdbool.h>

#include "base/clock.h"

/*
 * Deals with some of each kind of punted packet from the packet threads, so that none waits long.
 * Returns whether it turned a handshake away because of the load.
 */
bool punted_read(instant_t now);
