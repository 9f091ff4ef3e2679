/* Under load, each IPv4 address and each IPv6 /64 may send 20 handshake messages a second. */
#pragma once

#include "base/clock.h"
#include "net/endpoint.h"

/* Only for a sender that has proved its address with a cookie. Control thread. */
bool source_is_within_limit(const struct endpoint *sender, instant_t now);
