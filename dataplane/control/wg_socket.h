/* The socket through which stock `wg` reads a tunnel's state. It cannot change anything. */
#pragma once

#include "tunnels/wireguard/tunnel.h"

void wg_socket_open(const struct tunnel *tunnel, int listener); /* takes the descriptor */
void wg_socket_close(const struct tunnel *tunnel);
