/* ESP's part of the crypto stage; see tunnels/protocol.h. */
#pragma once

#include "tunnels/esp/icmp_errors.h"
#include "tunnels/esp/offload.h"
#include "tunnels/esp/outside_address.h"

static_assert(ESP_LARGEST_BLOCK + sizeof(struct esp_trailer) + ESP_LONGEST_TAG <= TAIL_ROOM &&
		      sizeof(uint32_t) + sizeof(struct esp_trailer) + AEAD_TAG_LEN + AEAD_SLACK <=
			      TAIL_ROOM,
	      "a trailer and a tag fit behind any packet");
static_assert((int)BURST <= (int)ESP_MOST_JOBS, "the cipher takes a burst in one call");

#define esp_uses_nics (inline_nic_count > 0)

static __rte_always_inline const struct interface *esp_tunnel_of(const struct sa *sa)
{
	return &sa->tunnel->interface;
}

static __rte_always_inline struct claimant esp_claimant_of(const struct sa *sa)
{
	return esp_claimant(sa->tunnel);
}

static __rte_always_inline unsigned esp_overhead_of(const struct sa *sa)
{
	return esp_overhead(&sa->cipher);
}

static __rte_always_inline uint16_t esp_read_path(const struct sa *sa, struct endpoint *endpoint)
{
	const struct esp_path *path = acquire(&sa->path);

	*endpoint = path->endpoint;
	return path->local_port;
}

static __rte_always_inline enum drop esp_pad(struct packet *packet, enum family family,
					     unsigned mtu)
{
	const struct sa *sa = packet->key;

	/* Its run began before the last number and ends after it. */
	if (unlikely(packet->counter > sa_last_sequence(sa)))
		return DROP_KEY_EXPIRED;
	packet->len = esp_write_trailer(packet->bytes, family, packet->len, sa->cipher.block);
	return DROP_NONE;
}

static __rte_always_inline enum drop esp_unpad(const struct packet *packet, struct inner *inner)
{
	uint8_t next_header;

	if (unlikely(!esp_read_trailer(packet->bytes, packet->len, &inner->room, &next_header)))
		return DROP_BAD_PADDING;
	if (likely(next_header == IPPROTO_IPIP))
		inner->family = IPV4;
	else if (next_header == IPPROTO_IPV6)
		inner->family = IPV6;
	else if (next_header == IPPROTO_NONE)
		inner->is_empty = true;
	else
		return DROP_BAD_INNER_PACKET;
	return DROP_NONE;
}

static __rte_always_inline void esp_add_job(void *jobs, unsigned i, const struct packet *packet,
					    enum action action)
{
	const struct sa *sa = packet->key;

	((struct esp_job *)jobs)[i] =
		(struct esp_job){ &sa->cipher, packet->bytes, packet->counter, packet->len, false };
}

static __rte_always_inline void esp_encrypt_jobs(struct worker *worker, void *jobs,
						 unsigned job_count)
{
	esp_encrypt(worker->cipher_engine, jobs, job_count);
}

static __rte_always_inline void esp_decrypt_jobs(struct worker *worker, void *jobs,
						 unsigned job_count)
{
	esp_decrypt(worker->cipher_engine, jobs, job_count);
}

/* A job that the library refuses is left as cleartext. */
static __rte_always_inline enum drop esp_was_encrypted(const void *jobs, unsigned i)
{
	return ((const struct esp_job *)jobs)[i].succeeded ? DROP_NONE : DROP_BAD_ESP;
}

static __rte_always_inline bool esp_was_decrypted(const void *jobs, unsigned i)
{
	return ((const struct esp_job *)jobs)[i].succeeded;
}

/* The cipher has written it, since it is authenticated. */
static __rte_always_inline uint8_t *esp_write_header(const struct packet *packet)
{
	return packet->bytes - esp_head_len(&((const struct sa *)packet->key)->cipher);
}

static __rte_always_inline uint16_t esp_outer_id(const struct sa *sa, uint64_t counter)
{
	return counter + sa->cipher.spi;
}

static __rte_always_inline bool esp_excuses(const struct sa *sa, uint8_t *ip, unsigned len)
{
	return esp_adopt_inbound_error(sa, ip, len);
}

static __rte_always_inline bool esp_is_for_outside(const struct sa *sa, route_t route,
						   const uint8_t *ip, enum family family)
{
	const uint8_t *destination = ip_destination(ip, family);

	return !route_is_on_link(route) && is_own_address(OUTSIDE, family, destination) &&
	       esp_tunnel_protecting(family, destination, ip_source(ip, family)) == sa->tunnel;
}
