/* Finds the SA for cleartext that is routed into an IPsec tunnel. */
#include "pipeline/classify_inside.h"
#include "pipeline/threads.h"
#include "tunnels/esp/icmp_errors.h"

void finish_hand_over(struct classifier *classifier)
{
	struct instance *instance = classifier->other_instance;
	unsigned taken = rte_ring_enqueue_burst(instance->handed_over, (void **)classifier->leaving,
						classifier->leaving_count, NULL);

	doorbell_ring(instance->rx_bell);
	while (taken < classifier->leaving_count)
		discard_with_metadata(classifier, classifier->leaving[taken++], DROP_LANE_FULL);
	classifier->leaving_count = 0;
}

/*
 * One pipeline instance encrypts all of a tunnel's packets. Pipeline instances that shared an SA
 * would overtake each other by whole batches, and a far end's replay window is often 32 or 64
 * packets.
 */
static bool hand_over(struct classifier *classifier, struct ip_packet packet, struct origin origin,
		      const struct esp_tunnel *tunnel)
{
	struct instance *home = instances[tunnel->interface.id % instance_count];

	if (home == classifier->worker->instance)
		return false;
	if (classifier->leaving_count == BURST ||
	    (classifier->leaving_count && classifier->other_instance != home))
		finish_hand_over(classifier);
	classifier->other_instance = home;
	classifier->leaving[classifier->leaving_count++] = with_metadata(packet, origin);
	return true;
}

static struct sa *choose_sa(struct classifier *classifier, struct ip_packet packet,
			    const struct esp_tunnel *tunnel)
{
	struct sa *last = classifier->sa;

	if (last && last->tunnel == tunnel &&
	    policy_holds(&last->policy, packet.ip, packet.family, packet.len))
		return last;
	for (struct sa *const *sa = acquire(&tunnel->outbound); *sa; sa++)
		if (policy_holds(&(*sa)->policy, packet.ip, packet.family, packet.len) &&
		    sa_can_send(*sa, classifier->now))
			return classifier->sa = *sa;
	return NULL;
}

static void encrypt_fragments(struct classifier *classifier, struct rte_mbuf *whole, struct sa *sa,
			      unsigned mtu)
{
	struct rte_mbuf *fragments[MAX_FRAGMENTS];
	unsigned made = fragment(&classifier->worker->counters, whole, mtu, fragments,
				 RTE_MIN(spare_records(classifier), (unsigned)MAX_FRAGMENTS));

	for (unsigned i = 0; i < made; i++)
		add_packet(classifier, fragments[i], buffer_bytes(fragments[i]),
			   fragments[i]->data_len, ACTION_ENCRYPT_ESP)
			->sa = sa;
}

void send_into_esp_tunnel(struct classifier *classifier, struct ip_packet packet,
			  struct origin origin, struct esp_tunnel *tunnel)
{
	if (unlikely(!tunnel)) {
		discard_with_metadata(classifier, with_metadata(packet, origin),
				      DROP_NOT_CONFIGURED);
		return;
	}
	if (classifier->worker->instance->has_siblings &&
	    hand_over(classifier, packet, origin, tunnel))
		return;

	unsigned mtu = peek(&tunnel->interface.mtu);
	struct sa *sa = choose_sa(classifier, packet, tunnel);

	if (unlikely(!sa))
		sa = esp_adopt_outbound_error(
			tunnel, packet.ip, packet.len,
			origin.injection == INJECT_ROUTE ? origin.interface : 0, classifier->now);
	if (unlikely(!sa))
		refuse(classifier, packet, origin,
		       esp_tunnel_is_up(tunnel, classifier->now) ? DROP_NO_SELECTOR :
								   DROP_IPSEC_DOWN,
		       0);
	else if (likely(packet.len <= mtu))
		add_packet(classifier, packet.buffer, packet.ip, packet.len, ACTION_ENCRYPT_ESP)
			->sa = sa;
	else if (ip_may_fragment(packet.ip, packet.family))
		encrypt_fragments(classifier, with_metadata(packet, origin), sa, mtu);
	else
		refuse(classifier, packet, origin, DROP_TOO_BIG, mtu);
}

static __rte_always_inline unsigned encrypt_run(struct classifier *classifier,
						const struct trunk *trunk,
						struct rte_mbuf *const *frames,
						const route_t *routes, unsigned frame_count,
						enum family family)
{
	struct sa *sa = classifier->sa;
	const struct policy policy = sa->policy;
	struct packet *record = classifier->next;
	route_t route = ROUTE_TO_TUNNEL | sa->tunnel->interface.id;
	unsigned mtu = peek(&sa->tunnel->interface.mtu), taken = 0, len;

	for (; taken < frame_count && routes[taken] == route; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;

		if (unlikely(!joins_run(trunk, frame, family, mtu, &len) ||
			     !policy_holds(&policy, ip, family, len) || !ip_lower_ttl(ip, family)))
			break;
		*record++ = (struct packet){ frame, ip, .sa = sa, .len = len,
					     .action = ACTION_ENCRYPT_ESP };
	}
	classifier->next = record;
	return taken;
}

unsigned esp_encrypt_run(struct classifier *classifier, const struct trunk *trunk,
			 struct rte_mbuf *const *frames, const route_t *routes,
			 unsigned frame_count, enum family family)
{
	if (!classifier->sa)
		return 0;
	return family == IPV4 ? encrypt_run(classifier, trunk, frames, routes, frame_count, IPV4) :
				encrypt_run(classifier, trunk, frames, routes, frame_count, IPV6);
}
