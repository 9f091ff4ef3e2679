#include "tunnels/esp/classify.h"

enum drop esp_choose_older_key(struct sender *sender, route_t claim, struct ip_packet packet,
			       unsigned arrival, instant_t now)
{
	const struct esp_tunnel *tunnel = esp_tunnel_by_id(claim & ROUTE_ID);

	*sender = (struct sender){ 0 };
	if (unlikely(!tunnel))
		return DROP_NOT_CONFIGURED;
	for (struct sa *const *sa = acquire(&tunnel->outbound); *sa && !sender->key; sa++)
		if (sa_takes(*sa, packet, now))
			*sender = (struct sender){ claim, .key = *sa };
	if (unlikely(!sender->key))
		sender->key = esp_adopt_outbound_error(tunnel, packet.ip, packet.len, arrival, now);
	if (unlikely(!sender->key))
		return esp_tunnel_is_up(tunnel, now) ? DROP_NO_SELECTOR : DROP_IPSEC_DOWN;
	sender->mtu = peek(&tunnel->interface.mtu);
	return DROP_NONE;
}

/* What the crypto stage reads is fetched too, as it is often on this core. */
static void prefetch_behind(const struct sa *const *sas, unsigned sa_count)
{
	for (unsigned i = 0; i < sa_count; i++) {
		__builtin_prefetch(sas[i]->tunnel);
		__builtin_prefetch(peek(&sas[i]->path));
	}
}

void esp_prefetch_to_encrypt(const route_t *routes, unsigned route_count)
{
	const struct sa *sas[BURST];
	unsigned sa_count = 0;

	for (unsigned i = 0; i < route_count; i++) {
		const struct sa *sa = (routes[i] & ~ROUTE_ID) == ROUTE_TO_TUNNEL ?
					      acquire(&newest_outbound_sas[routes[i] & ROUTE_ID]) :
					      NULL;

		if (sa) {
			__builtin_prefetch(sa);
			__builtin_prefetch(&sa->next_sequence, 1);
			sas[sa_count++] = sa;
		}
	}
	prefetch_behind(sas, sa_count);
}

/* Right for ESP with no IP options; for anything else, harmlessly wrong. */
static inline uint32_t guess_spi(const struct rte_mbuf *frame)
{
	const uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
	const uint8_t *payload = ip + ip_fixed_header_len(ip_family(ip));

	if (ip_next_protocol(ip, ip_family(ip)) == IPPROTO_UDP)
		payload += sizeof(struct udp_header);
	return ((const struct esp_header *)payload)->spi;
}

void esp_prefetch_to_decrypt(struct rte_mbuf *const *frames, unsigned frame_count)
{
	struct sa *_Atomic *slots[BURST];
	const struct sa *sas[BURST];
	unsigned sa_count = 0;

	if (guess_spi(frames[0]) == guess_spi(frames[frame_count - 1]))
		return;
	for (unsigned i = 0; i < frame_count; i++) {
		slots[i] = spi_slot(guess_spi(frames[i]));
		__builtin_prefetch(slots[i]);
	}
	for (unsigned i = 0; i < frame_count; i++) {
		const struct sa *sa = acquire(slots[i]);

		if (sa) {
			__builtin_prefetch(sa);
			sas[sa_count++] = sa;
		}
	}
	prefetch_behind(sas, sa_count);
}
