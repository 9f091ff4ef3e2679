/* The two ends of the outer UDP conversation with a peer. Addresses and port are as on the wire. */
#pragma once

#include "net/ip.h"

enum { ENDPOINT_WORDS = 5 };

struct endpoint {
	uint8_t remote[16];
	uint8_t local[16]; /* the address that the peer contacted; unspecified until one is chosen
			    */
	uint16_t port;	   /* the peer's; 0 if there is no endpoint */
	uint8_t family;
	uint8_t zero[5];
};

_Static_assert(sizeof(struct endpoint) == ENDPOINT_WORDS * sizeof(uint64_t), "copied by words");

static inline struct endpoint endpoint_of_sender(const uint8_t *ip, const struct udp_header *udp)
{
	enum family family = ip_family(ip);
	struct endpoint endpoint = { .port = udp->source_port, .family = family };

	memcpy(endpoint.remote, ip_source(ip, family), address_size(family));
	memcpy(endpoint.local, ip_destination(ip, family), address_size(family));
	return endpoint;
}

static inline bool endpoint_has_same_remote(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && a->family == b->family &&
	       !memcmp(a->remote, b->remote, sizeof a->remote);
}

static inline bool endpoint_is_sender(const struct endpoint *endpoint, const uint8_t *ip,
				      const struct udp_header *udp)
{
	if (endpoint->port != udp->source_port || endpoint->family != ip_family(ip))
		return false;
	if (endpoint->family == IPV4)
		return !memcmp(endpoint->remote, as_ipv4(ip)->source, 4) &&
		       !memcmp(endpoint->local, as_ipv4(ip)->destination, 4);
	return !memcmp(endpoint->remote, as_ipv6(ip)->source, 16) &&
	       !memcmp(endpoint->local, as_ipv6(ip)->destination, 16);
}
