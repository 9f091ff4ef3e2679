/* The classify stage's way to the TAP interfaces. Each takes the frame, unless it gives a reason.
 */
#pragma once

#include "tunnels/protocol.h"

/* A validated packet, if its port's zone allows. */
enum drop offer_to_linux(struct worker *worker, struct ip_packet packet, instant_t now);

/* An untagged frame that is no IP packet for the device's MAC: ARP, broadcast and multicast. */
enum drop offer_other_frame(struct worker *worker, const struct trunk *trunk,
			    struct rte_mbuf *frame, instant_t now);
