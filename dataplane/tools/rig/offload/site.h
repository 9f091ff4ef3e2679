/*
 * A gateway whose ports are simulated NICs behind the real devices/pci/ethdev.c, with one IPsec
 * tunnel, and its far end. SAs come and go by the real requests. The test moves the control
 * thread's clock.
 *
 *     10.1.0.2 --- LAN [ gateway ] WAN, or another outside port --- the far end, with 10.3.0.0/16
 *
 * Outside port N has 192.0.N.1 and 2001:db8:N::1. An SA's key follows from its SPI.
 */
#pragma once

#include "control/commands/commands.h"
#include "interfaces/port.h"
#include "pipeline/threads.h"
#include "tools/rig/offload/nic.h"

enum site_port {
	SITE_LAN,
	SITE_WAN,
	SITE_SECOND_WAN, /* offloads too */
	SITE_NOT_ASKED,	 /* could offload */
	SITE_NOT_ABLE,
	SITE_OTHER_DRIVER,
	SITE_PORTS
};

#define FAR_END "198.51.100.7"
#define FAR_END_V6 "2001:db8:ff::7"

extern struct simulated_nic *nics[SITE_PORTS];

/* With no placement, the test's own thread runs the stages. Once in a process. */
void site_open(bool with_offload, const struct placement *placement);
void site_close(void);

/* As cmocka's fixtures. The second fails if a buffer, or a place on a NIC, is left over. */
int site_begin(void **state);
int site_end(void **state);

/* What is left out is the usual: AES-128-GCM, raw, between WAN and the far end over IPv4. */
struct site_sa {
	uint32_t spi;
	bool is_inbound, has_esn, is_in_udp;
	const char *local, *remote, *cipher;
	unsigned key_len;
	unsigned subnet; /* if not 0, it is for 10.3.N.0/24 alone */
};

void site_key(uint32_t spi, uint8_t key[ESP_LONGEST_KEY]);
void site_add(struct site_sa sa);
void site_move(struct site_sa from, struct site_sa to);
void site_remove(struct site_sa sa);
const char *site_place(struct site_sa sa); /* the port's name, or the reason, from sas.list */

void site_route_by(enum site_port port); /* SITE_PORTS for no route */
void site_set_neighbour(enum site_port port, bool is_known);
void site_add_address(enum site_port port, const char *address);

/* Without threads. The first leaves a batch before the tx stage, and the second sends it on. */
void site_run_until_tx(void);
void site_run(void);

void site_tend(unsigned seconds); /* the control thread's turns, a second apart */
uint64_t site_drops(enum drop reason);

/* An inner packet's payload is this byte throughout, so cleartext is plain to see. */
enum { SECRET = 0x5e };

struct wire_frame frame_from_lan(unsigned subnet, unsigned len);
struct wire_frame frame_from_far_end(struct site_sa sa, uint32_t sequence, unsigned subnet,
				     unsigned len);
bool shows_secret(const uint8_t *bytes, unsigned len);

/* Asserts that the far end can open it, and that it is no cleartext. Returns the sequence number.
 */
uint32_t far_end_decrypts(struct wire_frame frame, unsigned inner_len);
void assert_reaches_lan(unsigned inner_len);
