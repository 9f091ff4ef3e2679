/* WireGuard's part of the crypto stage; see tunnels/protocol.h. */
#pragma once

#include "packet/framer.h"
#include "tunnels/protocol.h"
#include "tunnels/wireguard/peer.h"

static_assert((int)PADDING_MULTIPLE <= (int)MOST_PADDING, "the padding fits behind any packet");

static __rte_always_inline const struct interface *
wireguard_tunnel_of(const struct keypair *keypair)
{
	return &keypair->peer->tunnel->interface;
}

static __rte_always_inline struct claimant wireguard_claimant_of(const struct keypair *keypair)
{
	const struct peer *peer = keypair->peer;

	return (struct claimant){ ROUTE_TO_PEER | peer->id, &peer->tunnel->interface,
				  &peer->tunnel->allowed_ips };
}

#define wireguard_overhead_of(keypair) ((unsigned)TRANSPORT_OVERHEAD)

static __rte_always_inline uint16_t wireguard_read_path(const struct keypair *keypair,
							struct endpoint *endpoint)
{
	peer_read_endpoint(keypair->peer, endpoint);
	return peek(&keypair->peer->tunnel->listen_port);
}

static __rte_always_inline enum drop wireguard_pad(struct packet *packet, enum family family,
						   unsigned mtu)
{
	unsigned len = packet->len;

	memset(packet->bytes + len, 0, PADDING_MULTIPLE);
	packet->len = padded_length(len, mtu);
	return DROP_NONE;
}

static __rte_always_inline enum drop wireguard_unpad(const struct packet *packet,
						     struct inner *inner)
{
	*inner = (struct inner){ !packet->len, ip_family(packet->bytes), packet->len };
	return DROP_NONE;
}

static __rte_always_inline void wireguard_add_job(void *jobs, unsigned i,
						  const struct packet *packet, enum action action)
{
	const struct keypair *keypair = packet->key;
	const uint8_t *key = action == ACTION_ENCRYPT ? keypair->keys.send : keypair->keys.receive;

	if (action == ACTION_DECRYPT)
		__builtin_prefetch(&key[KEY_LEN - 1]);
	((struct aead_job *)jobs)[i] =
		(struct aead_job){ packet->bytes, key, packet->counter, .len = packet->len };
}

static __rte_always_inline void wireguard_encrypt_jobs(struct worker *worker, void *jobs,
						       unsigned job_count)
{
	worker->aead->seal(jobs, job_count);
}

static __rte_always_inline void wireguard_decrypt_jobs(struct worker *worker, void *jobs,
						       unsigned job_count)
{
	worker->aead->open(jobs, job_count);
}

#define wireguard_was_encrypted(...) DROP_NONE

static __rte_always_inline bool wireguard_was_decrypted(const void *jobs, unsigned i)
{
	return ((const struct aead_job *)jobs)[i].authentic;
}

static __rte_always_inline uint8_t *wireguard_write_header(const struct packet *packet)
{
	const struct keypair *keypair = packet->key;
	struct transport_header *header = (struct transport_header *)packet->bytes - 1;

	*header = (struct transport_header){ MESSAGE_TRANSPORT, keypair->remote_index,
					     packet->counter };
	return (uint8_t *)header;
}

static __rte_always_inline uint16_t wireguard_outer_id(const struct keypair *keypair,
						       uint64_t counter)
{
	return counter + keypair->remote_index;
}

/* It makes no exceptions to the rules for addresses, and no NIC has its cipher. */
#define wireguard_excuses(...) false
#define wireguard_is_for_outside(...) false
#define wireguard_uses_nics false
#define wireguard_leave_to_nic(...) false
#define wireguard_nic_verdict(...) NIC_UNTOUCHED
