#include "tunnels/esp/icmp_errors.h"

#include "net/icmp.h"

static bool holds_reverse_of(const struct policy *policy, struct quotation quoted)
{
	struct policy reverse = { .sources = policy->destinations,
				  .destinations = policy->sources,
				  .looks_past_addresses = policy->looks_past_addresses };

	return policy_holds(&reverse, quoted.ip, ip_family(quoted.ip), quoted.len);
}

/* A far end may speak only of packets that were sent on to it. */
static bool is_from_path_of(struct quotation quoted, const uint8_t *ip, unsigned arrival)
{
	enum family family = ip_family(ip);
	route_t onward = route_lookup(INSIDE, family, ip_destination(quoted.ip, family));

	return is_port_id(arrival) || onward == (ROUTE_TO_TUNNEL | arrival) ||
	       (onward & ROUTE_TO_PEER &&
		onward == route_lookup(INSIDE, family, ip_source(ip, family)));
}

struct sa *esp_adopt_outbound_error(const struct esp_tunnel *tunnel, uint8_t *ip, unsigned len,
				    unsigned arrival, instant_t now)
{
	struct quotation quoted = icmp_quotation(ip, len);
	enum family family = ip_family(ip);

	if (!quoted.ip || !is_from_path_of(quoted, ip, arrival))
		return NULL;
	for (struct sa *const *sa = acquire(&tunnel->outbound); *sa; sa++) {
		if (!holds_reverse_of(&(*sa)->policy, quoted) || !sa_can_send(*sa, now))
			continue;
		if (!selectors_span(&(*sa)->policy.sources, family, ip_source(ip, family)))
			icmp_send_as_quoted_destination(ip, quoted);
		return *sa;
	}
	return NULL;
}

bool esp_adopt_inbound_error(const struct sa *sa, uint8_t *ip, unsigned len)
{
	struct quotation quoted = icmp_quotation(ip, len);
	struct claimant sender = esp_claimant(sa->tunnel);
	enum family family = ip_family(ip);

	if (!quoted.ip || !holds_reverse_of(&sa->policy, quoted) ||
	    source_admitted_slowly(sender, family, ip_destination(quoted.ip, family)) < 0)
		return false;
	if (!source_is_unclaimed(sender, family, ip_source(ip, family)))
		icmp_send_as_quoted_destination(ip, quoted);
	return true;
}

bool esp_tunnel_carries(const struct esp_tunnel *tunnel, const struct address *source,
			const struct address *destination)
{
	for (struct sa *const *sa = peek(&tunnel->outbound); *sa; sa++)
		if (selectors_span(&(*sa)->policy.sources, source->family, source->bytes) &&
		    selectors_span(&(*sa)->policy.destinations, source->family, destination->bytes))
			return true;
	return false;
}
