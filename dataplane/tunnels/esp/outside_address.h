/* An outside address of the gateway that lies in an IPsec tunnel's local subnets. */
#pragma once

#include "policy/outside.h"
#include "tunnels/esp/tunnel.h"

/* The tunnel that carries the traffic between that address and a remote one, or NULL. */
const struct esp_tunnel *esp_tunnel_protecting(enum family family, const uint8_t *outside_address,
					       const uint8_t *remote);

/* For the control thread. Likewise for a packet that Linux has routed by an outside port. */
const struct esp_tunnel *esp_tunnel_for_outgoing(const struct outgoing *packet);
