/* The traffic that an SA may carry: IKEv2's traffic selectors (RFC 7296, 3.13) of both sides. */
#pragma once

#include "net/ip.h"
#include "routing/prefix_list.h"

enum { MAX_SELECTORS = 255 };

typedef unsigned __int128 address_number_t;

struct selector {
	address_number_t first, last;
	uint16_t first_port, last_port; /* for ICMP, the type and then the code */
	uint8_t family;
	uint8_t protocol; /* 0 for any */
};

struct selectors {
	struct selector *each;
	unsigned count;
};

struct policy {
	/* A selector of each side that takes any protocol, so that most packets need no more. */
	struct ipv4_range usual_sources, usual_destinations;
	struct selectors sources, destinations;
	bool looks_past_addresses;
};

static inline address_number_t address_number(enum family family, const uint8_t *address)
{
	uint64_t halves[2];

	if (family == IPV4)
		return ipv4_number(address);
	memcpy(halves, address, sizeof halves);
	return (address_number_t)be64toh(halves[0]) << 64 | be64toh(halves[1]);
}

static inline bool selector_spans(const struct selector *selector, enum family family,
				  address_number_t address)
{
	if (selector->family != family)
		return false;
	if (family == IPV4)
		return (uint32_t)address >= (uint32_t)selector->first &&
		       (uint32_t)address <= (uint32_t)selector->last;
	return address >= selector->first && address <= selector->last;
}

static inline bool selectors_span(const struct selectors *selectors, enum family family,
				  const uint8_t *address)
{
	address_number_t number = address_number(family, address);

	for (unsigned i = 0; i < selectors->count; i++)
		if (selector_spans(&selectors->each[i], family, number))
			return true;
	return false;
}

bool policy_holds_ports(const struct policy *policy, const uint8_t *ip, unsigned len);

/* For a validated packet. */
static inline bool policy_holds(const struct policy *policy, const uint8_t *ip, enum family family,
				unsigned len)
{
	if (family == IPV4 && ipv4_range_has(policy->usual_sources, ip_source(ip, IPV4)) &&
	    ipv4_range_has(policy->usual_destinations, ip_destination(ip, IPV4)))
		return true;
	if (__builtin_expect(policy->looks_past_addresses, 0))
		return policy_holds_ports(policy, ip, len);
	return selectors_span(&policy->sources, family, ip_source(ip, family)) &&
	       selectors_span(&policy->destinations, family, ip_destination(ip, family));
}

/* Whether each lies within one of the subnets. */
bool selectors_lie_within(struct selectors selectors, struct prefix_list subnets);

/* Copies the selectors. */
void policy_init(struct policy *policy, struct selectors sources, struct selectors destinations);
void policy_free(struct policy *policy);
