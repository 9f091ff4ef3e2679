/*
 * ICMP errors about a tunnel's traffic. A router on the way sends them from an address that the
 * traffic selectors need not hold, so they are judged by the packet that they quote (RFC 4301, 6).
 */
#pragma once

#include "tunnels/esp/tunnel.h"

/*
 * The SA for an error that no SA holds, or NULL. Stock far ends judge by the error's own header, so
 * a source outside the selectors becomes the destination of the packet that it quotes. If the error
 * came by another tunnel, `arrival` is that one's id; else it is a port's.
 */
struct sa *esp_adopt_outbound_error(const struct esp_tunnel *tunnel, uint8_t *ip, unsigned len,
				    unsigned arrival, instant_t now);

/*
 * Whether a packet that failed its checks is an error about what this SA's pair sent. It cannot
 * pose as the LAN, the gateway or another tunnel: such a source is replaced in the same way.
 */
bool esp_adopt_inbound_error(const struct sa *sa, uint8_t *ip, unsigned len);

/* For the control thread. Whether an SA would carry a packet between these addresses. */
bool esp_tunnel_carries(const struct esp_tunnel *tunnel, const struct address *source,
			const struct address *destination);
