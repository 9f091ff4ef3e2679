/* The gateway's three devices. They abort on any frame that it should not have sent. */
#pragma once

#include "interfaces/port.h"
#include "tunnels/wireguard/protocol.h"

/* Ports. The first three have the wires of the same numbers; the arm shares the second. */
enum { LAN, NARROW_LAN, WAN, WIRES };
enum { ARM = WIRES };
enum { NARROW_VLAN = 20 };
enum { LISTEN_PORT = 51820 };

extern struct wires {
	struct device devices[WIRES];
	bool may_reach_inside; /* something has come from inside or with a key, or time has passed
				*/
	bool anything_goes;    /* Linux or the agent has had a say */
	struct initiation last_initiation;
	struct cookie_reply last_cookie_reply;
} wires;

void wires_init(void);

/* It arrives at the gateway's next round, if the device has room for it. */
void wire_send(unsigned wire, const uint8_t *frame, unsigned len);
void wire_send_on(const struct port *port, const uint8_t *frame, unsigned len); /* with its tag */
