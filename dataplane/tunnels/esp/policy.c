#include "tunnels/esp/policy.h"

#include <stdlib.h>

#include "base/memory.h"

/* One end of a packet. */
struct end {
	address_number_t address;
	int port; /* -1 if the packet shows none */
};

static bool takes_any_port(const struct selector *selector)
{
	return selector->first_port == 0 && selector->last_port == UINT16_MAX;
}

static bool selectors_hold(const struct selectors *selectors, enum family family, uint8_t protocol,
			   struct end end)
{
	for (unsigned i = 0; i < selectors->count; i++) {
		const struct selector *selector = &selectors->each[i];

		if (selector_spans(selector, family, end.address) &&
		    (!selector->protocol || selector->protocol == protocol) &&
		    (takes_any_port(selector) ||
		     (end.port >= selector->first_port && end.port <= selector->last_port)))
			return true;
	}
	return false;
}

static void find_ports(const uint8_t *header, uint8_t protocol, int *source, int *destination)
{
	switch (protocol) {
	case IPPROTO_TCP:
	case IPPROTO_UDP:
	case IPPROTO_UDPLITE:
	case IPPROTO_SCTP:
		*source = header[0] << 8 | header[1];
		*destination = header[2] << 8 | header[3];
		break;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		*source = *destination = header[0] << 8 | header[1];
		break;
	default:
		break;
	}
}

/* A later fragment shows no ports, so only a selector for all ports holds it (RFC 4301, 7.1). */
bool policy_holds_ports(const struct policy *policy, const uint8_t *ip, unsigned len)
{
	enum family family = ip_family(ip);
	struct end source = { address_number(family, ip_source(ip, family)), -1 };
	struct end destination = { address_number(family, ip_destination(ip, family)), -1 };
	struct transport transport;

	if (!ip_find_transport(ip, family, len, &transport))
		return false;
	if (transport.has_header && len - transport.offset >= 2 * sizeof(uint16_t))
		find_ports(ip + transport.offset, transport.protocol, &source.port,
			   &destination.port);
	return selectors_hold(&policy->sources, family, transport.protocol, source) &&
	       selectors_hold(&policy->destinations, family, transport.protocol, destination);
}

static bool lies_within(const struct selector *selector, const struct prefix *subnet)
{
	enum family family = subnet->address.family;
	unsigned host_bits = 8 * address_size(family) - subnet->length;
	address_number_t first = address_number(family, subnet->address.bytes);
	address_number_t last = first | (host_bits ? ~(address_number_t)0 >> (128 - host_bits) : 0);

	return selector->family == family && selector->first >= first && selector->last <= last;
}

bool selectors_lie_within(struct selectors selectors, struct prefix_list subnets)
{
	for (unsigned i = 0; i < selectors.count; i++) {
		bool is_within = false;

		for (unsigned j = 0; j < subnets.count && !is_within; j++)
			is_within = lies_within(&selectors.each[i], &subnets.each[j]);
		if (!is_within)
			return false;
	}
	return true;
}

static struct selectors adopt(struct policy *policy, struct selectors given)
{
	struct selectors kept = { allocate(given.count * sizeof *given.each), given.count };

	for (unsigned i = 0; i < given.count; i++) {
		kept.each[i] = given.each[i];
		if (given.each[i].protocol || !takes_any_port(&given.each[i]))
			policy->looks_past_addresses = true;
	}
	return kept;
}

static struct ipv4_range usual_range(struct selectors selectors)
{
	for (unsigned i = 0; i < selectors.count; i++) {
		const struct selector *each = &selectors.each[i];

		if (each->family == IPV4 && !each->protocol && takes_any_port(each))
			return ipv4_range_of(each->first, each->last);
	}
	return (struct ipv4_range){ 0 };
}

void policy_init(struct policy *policy, struct selectors sources, struct selectors destinations)
{
	policy->looks_past_addresses = false;
	policy->usual_sources = usual_range(sources);
	policy->usual_destinations = usual_range(destinations);
	policy->sources = adopt(policy, sources);
	policy->destinations = adopt(policy, destinations);
}

void policy_free(struct policy *policy)
{
	free(policy->sources.each);
	free(policy->destinations.each);
}
