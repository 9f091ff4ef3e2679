/*
 * The one place in the stages that knows which tunnel protocols there are. tunnels/protocol.h says
 * what each provides. A stage's loop takes its protocol as a constant and is compiled once for
 * each, so no packet costs an indirect call.
 */
#pragma once

#include "tunnels/esp/classify.h"
#include "tunnels/esp/commit.h"
#include "tunnels/esp/crypto.h"
#include "tunnels/wireguard/classify.h"
#include "tunnels/wireguard/commit.h"
#include "tunnels/wireguard/crypto.h"

/* A protocol is the kind of its tunnels. */
typedef enum interface_kind protocol_t;

#define NO_PROTOCOL KIND_PORT

/* OF(protocol, pad(...)) is wireguard_pad(...) or esp_pad(...). */
#define OF(protocol, part) ((protocol) == KIND_WIREGUARD ? wireguard_##part : esp_##part)

/* Calls an inline function whose first argument is the protocol, with that as a constant. */
#define SPECIALISED(function, protocol, ...) \
	((protocol) == KIND_WIREGUARD ? function(KIND_WIREGUARD, __VA_ARGS__) : \
					function(KIND_ESP, __VA_ARGS__))

/* What add_job() fills. */
union cipher_jobs {
	struct aead_job wireguard[BURST];
	struct esp_job esp[BURST];
};

/* Of the one protocol that may_be_raw. */
enum { RAW_IP_PROTOCOL = IPPROTO_ESP };

static __rte_always_inline protocol_t protocol_of_claim(route_t claim)
{
	return claim & ROUTE_TO_PEER ? KIND_WIREGUARD : KIND_ESP;
}

static __rte_always_inline protocol_t protocol_of_message(struct message *message)
{
	if (wireguard_recognises(message))
		return KIND_WIREGUARD;
	return esp_recognises(message) ? KIND_ESP : NO_PROTOCOL;
}

/* The far end, in a tunnel that may have gone, for a destination that is routed into it. */
static inline route_t claim_in_tunnel(unsigned id, enum family family, const uint8_t *destination)
{
	const struct tunnel *tunnel = tunnel_by_id(id);

	return tunnel ? ROUTE_TO_PEER | prefix_lookup(&tunnel->allowed_ips, family, destination) :
			ROUTE_TO_TUNNEL | id;
}

/* Whether a tunnel carries the traffic between an outside address and a remote one. */
static inline bool protocols_protect(enum family family, const uint8_t *own, const uint8_t *remote)
{
	return esp_tunnel_protecting(family, own, remote);
}

static inline bool protocols_exchange_keys_by(const struct udp_header *udp)
{
	return wireguard_is_handshake(udp) || esp_is_ike(udp);
}

/* These two go by the protocol of a burst's first frame, since a wrong guess only costs time. */
static inline void protocols_prefetch_to_encrypt(const route_t *routes, unsigned route_count)
{
	if (routes[0] != routes[route_count - 1])
		OF(protocol_of_claim(routes[0]), prefetch_to_encrypt(routes, route_count));
}

static inline void protocols_prefetch_to_decrypt(struct rte_mbuf *const *frames,
						 unsigned frame_count)
{
	const uint8_t *ip = buffer_bytes(frames[0]) + RTE_ETHER_HDR_LEN;
	const struct udp_header *udp = (const void *)(ip + ip_fixed_header_len(ip_family(ip)));
	bool is_wireguard = ip_next_protocol(ip, ip_family(ip)) == IPPROTO_UDP &&
			    udp->destination_port != htobe16(IKE_BEHIND_NAT);

	OF(is_wireguard ? KIND_WIREGUARD : KIND_ESP, prefetch_to_decrypt(frames, frame_count));
}

/* For a thread of the crypto stage that has its `aead`; and for any, once it has stopped. */
static inline void protocols_equip(struct worker *worker)
{
	worker->cipher_engine = esp_engine_create(worker->aead);
}

static inline void protocols_unequip(struct worker *worker)
{
	if (worker->cipher_engine)
		esp_engine_destroy(worker->cipher_engine);
	worker->cipher_engine = NULL;
}
