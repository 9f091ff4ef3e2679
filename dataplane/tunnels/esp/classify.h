/* ESP's part of the classify stage; see tunnels/protocol.h. */
#pragma once

#include "policy/outside.h"
#include "tunnels/esp/icmp_errors.h"
#include "tunnels/protocol.h"

/* A far end's replay window is often 32 or 64 packets. */
static const bool esp_may_be_raw = true, esp_has_narrow_window = true;

static __rte_always_inline bool esp_carries(const struct sa *sa, const uint8_t *ip,
					    enum family family, unsigned len)
{
	return policy_holds(&sa->policy, ip, family, len);
}

static __rte_always_inline bool sa_takes(const struct sa *sa, struct ip_packet packet,
					 instant_t now)
{
	return esp_carries(sa, packet.ip, packet.family, packet.len) && sa_can_send(sa, now);
}

/* For a packet that the tunnel's newest SA does not take. */
enum drop esp_choose_older_key(struct sender *sender, route_t claim, struct ip_packet packet,
			       unsigned arrival, instant_t now);

/* With many tunnels, each look-up is a chain of cache misses. Those of a burst can overlap. */
void esp_prefetch_to_encrypt(const route_t *routes, unsigned route_count);
void esp_prefetch_to_decrypt(struct rte_mbuf *const *frames, unsigned frame_count);

/* The newest SA whose traffic selectors hold the packet. Nothing waits: IKE is already trying. */
static __rte_always_inline enum drop esp_choose_key(struct worker *worker, struct sender *sender,
						    route_t claim, struct ip_packet packet,
						    unsigned arrival, instant_t now)
{
	if (sender->key && claim == sender->claim &&
	    esp_carries(sender->key, packet.ip, packet.family, packet.len))
		return DROP_NONE;

	struct sa *newest = acquire(&newest_outbound_sas[claim & ROUTE_ID]);

	if (unlikely(!newest || !sa_takes(newest, packet, now)))
		return esp_choose_older_key(sender, claim, packet, arrival, now);
	*sender = (struct sender){ claim, peek(&newest->tunnel->interface.mtu), .key = newest };
	return DROP_NONE;
}

static __rte_always_inline _Atomic uint64_t *esp_next_counter(struct sa *sa)
{
	return &sa->next_sequence;
}

static __rte_always_inline bool esp_recognises(const struct message *message)
{
	return message->udp ? message->udp->destination_port == htobe16(IKE_BEHIND_NAT) :
			      message->ip_protocol == IPPROTO_ESP;
}

/* IKE shares the UDP port, behind an SPI of zero (RFC 3948). */
static __rte_always_inline bool esp_is_for_linux(const struct message *message)
{
	const struct esp_header *header = (const void *)message->bytes;

	return message->udp && message->len >= sizeof header->spi && !header->spi;
}

static __rte_always_inline enum drop
esp_find_key(struct worker *worker, const struct message *message, instant_t now, void **key)
{
	const struct esp_header *header = (const void *)message->bytes;

	if (unlikely(message->len < sizeof *header)) {
		if (!message->udp || message->len != 1 || *message->bytes != NAT_KEEPALIVE)
			return DROP_BAD_ESP;
		consume(&worker->counters, message->packet.buffer);
		return DROP_NONE;
	}

	struct sa *sa = *key = sa_by_spi(header->spi);

	if (unlikely(!sa))
		return DROP_UNKNOWN_SPI;
	return unlikely(sa_has_expired(sa, now)) ? DROP_KEY_EXPIRED : DROP_NONE;
}

static __rte_always_inline bool esp_names_key(const struct sa *sa, const uint8_t *message)
{
	return ((const struct esp_header *)message)->spi == sa->cipher.spi;
}

static __rte_always_inline enum drop esp_read_header(const struct sa *sa, const uint8_t *message,
						     unsigned len, struct message_layout *layout)
{
	const struct esp_cipher *cipher = &sa->cipher;
	uint32_t low = be32toh(((const struct esp_header *)message)->sequence);

	layout->counter =
		cipher->has_esn ? esp_extend_sequence(peek(&sa->highest_received), low) : low;
	layout->head_len = esp_head_len(cipher);
	layout->text_len = len - esp_overhead(cipher);
	if (unlikely(len <= esp_overhead(cipher) || layout->text_len & (cipher->block - 1U)))
		return DROP_BAD_ESP;
	return unlikely(!layout->counter) ? DROP_TOO_OLD : DROP_NONE;
}

/* At a glance, for load shedding. */
static inline bool esp_is_ike(const struct udp_header *udp)
{
	uint16_t port = be16toh(udp->destination_port);

	return port == IKE ||
	       (port == IKE_BEHIND_NAT && !((const struct esp_header *)(udp + 1))->spi);
}
