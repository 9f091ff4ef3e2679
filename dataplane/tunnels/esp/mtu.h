/*
 * Lowers an IPsec tunnel's MTU to what its SAs can send in one piece, by their cipher, their
 * encapsulation and the port that their far end is routed by. For the control thread.
 */
#pragma once

#include "tunnels/esp/tunnel.h"

/* Leaves a tunnel alone that has no `mtu_ceiling`. */
void esp_fit_mtu(struct esp_tunnel *tunnel);

/* Follows routes that change and SAs that go, within a second. Call it often. */
void esp_tend_mtus(instant_t now);
