/* The ICMP errors that a router owes the sender of a packet that it drops. */
#pragma once

#include "net/ip.h"

enum { ICMP_ERROR_MAX_LEN = IPV6_MIN_MTU };

/* False for errors, later fragments and packets to or from no single host (RFC 1812, 4443). */
bool icmp_error_is_due(const uint8_t *offender, unsigned len);

/* Writes the whole IP packet and returns its length. `mtu` is for DROP_TOO_BIG. */
unsigned icmp_write_error(uint8_t *out, const struct address *source, const uint8_t *offender,
			  unsigned len, enum drop reason, unsigned mtu);

/* A request or a reply. */
bool icmp_is_echo(const uint8_t *ip, unsigned len, const struct transport *transport);

/* As much of a packet as an error quotes: at least its IP header. */
struct quotation {
	const uint8_t *ip; /* NULL unless it is from an error that goes to this packet's sender */
	unsigned len;
	uint16_t icmp_offset;
};

/* Both are for a validated packet. */
struct quotation icmp_quotation(const uint8_t *ip, unsigned len);
void icmp_send_as_quoted_destination(uint8_t *ip, struct quotation quoted);
