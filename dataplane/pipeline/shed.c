/*
 * Load shedding, in the rx stage. Left alone, a full receive queue would lose handshakes and ARP
 * along with the data. So once a queue has stood over half full for some milliseconds, which no
 * mere burst does, rx keeps it at half: it drops the oldest data and spares the rest.
 */
#include <netinet/icmp6.h>

#include "interfaces/port.h"
#include "packet/buffers.h"
#include "packet/drops.h"
#include "pipeline/protocols.h"
#include "pipeline/stages.h"
#include "pipeline/vlan.h"
#include "policy/outside.h"

enum {
	STANDING_MS = 3,
	BURSTS_PER_CALL = 8,
	/* Shedding takes one part in so many of a thread that has other work. */
	USUAL_SHARE = 32,
	URGENT_SHARE = 8,
	/* A flood of handshakes leaves the remaining places to ARP and ND. */
	ROOM_FOR_KEY_EXCHANGE = BURST * 3 / 4,
};

enum worth { DATA, KEY_EXCHANGE, LINK_UPKEEP };

static enum worth worth_of_udp(enum family family, const struct udp_header *udp)
{
	bool is_dhcp =
		be16toh(udp->destination_port) == (family == IPV4 ? DHCP_CLIENT : DHCPV6_CLIENT);

	return is_dhcp || protocols_exchange_keys_by(udp) ? KEY_EXCHANGE : DATA;
}

/* A glance that trusts nothing to it: whatever is spared is validated like any other frame. */
static enum worth worth_of(const struct rte_mbuf *frame)
{
	const uint8_t *bytes = buffer_bytes(frame);
	/* A priority tag may still be there. Only the type is read of this header. */
	const struct rte_ether_hdr *ethernet =
		(const void *)(bytes + (is_tagged(bytes) ? RTE_VLAN_HLEN : 0));
	bool takes_tunnels = in_zone(&port_of_frame(frame)->interface, OUTSIDE);
	const uint8_t *ip = (const uint8_t *)(ethernet + 1);

	if (ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return takes_tunnels && as_ipv4(ip)->protocol == IPPROTO_UDP ?
			       worth_of_udp(IPV4, (const void *)(ip + ipv4_header_len(ip))) :
			       DATA;
	if (ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? LINK_UPKEEP : DATA;

	const struct ipv6_header *header = as_ipv6(ip);
	const struct icmp_header *icmp = (const void *)(header + 1);

	if (header->next_header == IPPROTO_ICMPV6 && header->hop_limit == UINT8_MAX)
		return icmp->type >= ND_ROUTER_SOLICIT && icmp->type <= ND_NEIGHBOR_ADVERT ?
			       LINK_UPKEEP :
			       DATA;
	return takes_tunnels && header->next_header == IPPROTO_UDP ?
		       worth_of_udp(IPV6, (const void *)(header + 1)) :
		       DATA;
}

static unsigned shed_burst(struct worker *worker, const struct trunk *trunk)
{
	static const unsigned room_for[] = { 0, ROOM_FOR_KEY_EXCHANGE, BURST };
	struct intake *intake = &worker->instance->rx.intakes[trunk->index];
	struct rte_mbuf *frames[BURST];
	struct intake_result result = receive_frames(worker, trunk, frames, BURST);
	unsigned shed = 0;

	for (unsigned i = 0; i < result.kept; i++) {
		if (unlikely(intake->spared_count < room_for[worth_of(frames[i])]))
			intake->spared[intake->spared_count++] = frames[i];
		else
			frames[shed++] = frames[i];
	}
	drop_frames(&worker->counters, frames, shed, DROP_OVERLOAD);
	return result.received;
}

static bool is_overloaded(struct instance *instance, const struct trunk *trunk, instant_t now)
{
	struct intake *intake = &instance->rx.intakes[trunk->index];
	struct device *device = trunk->device;

	if (!device->ops->is_backed_up(device, instance->index)) {
		if (now > intake->last_backed_up + STANDING_MS)
			intake->backed_up_since = 0;
		return false;
	}
	if (!intake->backed_up_since) {
		intake->backed_up_since = now;
		intake->is_overloaded = false;
	}
	intake->last_backed_up = now;
	if (!intake->is_overloaded && now >= intake->backed_up_since + STANDING_MS) {
		intake->is_overloaded = true;
		count(&intake->overloads, 1);
	}
	return intake->is_overloaded;
}

/*
 * What shedding cannot look at is lost at random. A handshake is tried a dozen times before its key
 * expires, but held packets wait for an answer now, and LACP gives up after three tries.
 */
static bool is_urgent(const struct instance *instance, const struct trunk *trunk)
{
	return trunk->is_bond || peek(&instance->classify.awaiting_key.count) ||
	       peek(&instance->tx.awaiting_neighbour.count);
}

unsigned shed_load(struct worker *worker, instant_t now, bool is_waiting)
{
	struct instance *instance = worker->instance;
	uint64_t start = worker->meters.mark;
	bool is_free = is_waiting && !worker->shares_core;
	unsigned looked_at = 0, share = USUAL_SHARE;

	if (!is_free && start < instance->rx.may_shed_at)
		return 0;
	for (const struct trunk *trunk = trunks; trunk < trunks + trunk_count; trunk++) {
		/* A sender that is held up can choose what to drop, at no cost to the gateway. */
		if (!trunk_feeds_instance(trunk, instance->index) ||
		    (trunk->device->pushes_back && !is_waiting))
			continue;
		for (unsigned i = 0; i < BURSTS_PER_CALL && is_overloaded(instance, trunk, now);
		     i++) {
			looked_at += shed_burst(worker, trunk);
			share = is_urgent(instance, trunk) ? URGENT_SHARE : share;
		}
	}
	if (looked_at && !is_free) {
		uint64_t end = rte_rdtsc();

		/* At most a millisecond, in case the time went to another thread. */
		instance->rx.may_shed_at =
			end + RTE_MIN((share - 1) * (end - start), rte_get_tsc_hz() / MS_PER_S);
	}
	return looked_at;
}
