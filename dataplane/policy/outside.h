/*
 * What may pass between an outside port and its TAP interface: ARP, ND, ICMP, DHCP and IKE,
 * at the gateway's outside addresses only. Linux would answer for any address and service that it
 * has.
 */
#pragma once

#include <rte_arp.h>

#include "net/ip.h"

/* UDP ports. */
enum { DHCP_SERVER = 67, DHCP_CLIENT = 68, DHCPV6_CLIENT = 546, DHCPV6_SERVER = 547 };
enum { IKE = 500, IKE_BEHIND_NAT = 4500 };

enum drop outside_admits_arp(const struct rte_arp_hdr *arp);

/* For a validated packet that is no fragment. */
enum drop outside_admits_ip(const uint8_t *ip, unsigned len, const struct transport *transport);

/* For a validated packet from a tunnel, which must not pass for the link's ND or DHCP. */
bool outside_admits_from_tunnel(const uint8_t *ip, unsigned len);

/* The IP packet in a frame that Linux sent. Its `ip` is NULL if there is no sound one. */
struct outgoing {
	const uint8_t *ip;
	unsigned len;
	struct transport transport;
};

struct outgoing outside_outgoing(const uint8_t *frame, unsigned len);

/* IKE, DHCP and ND, without which no tunnel comes up. Ask of each fragment in turn. */
bool outside_is_signalling(const struct outgoing *packet);

/* For a frame that Linux sent. */
bool outside_releases(const uint8_t *frame, unsigned len);
