#include "devices/pci/inline_driver.h"

#include <err.h>
#include <rte_cryptodev.h>
#include <rte_flow.h>
#include <rte_security.h>
#include <stdio.h>
#include <string.h>

enum { TAG_LEN = 16, NONCE_LEN = 12, ASSOCIATED_LEN = 8 };

static enum rte_security_ipsec_sa_direction direction_of(bool is_inbound)
{
	return is_inbound ? RTE_SECURITY_IPSEC_SA_DIR_INGRESS : RTE_SECURITY_IPSEC_SA_DIR_EGRESS;
}

static const struct rte_security_capability *find_capability(void *context, bool is_inbound)
{
	struct rte_security_capability_idx wanted = {
		.action = RTE_SECURITY_ACTION_TYPE_INLINE_CRYPTO,
		.protocol = RTE_SECURITY_PROTOCOL_IPSEC,
		.ipsec = { RTE_SECURITY_IPSEC_SA_PROTO_ESP, RTE_SECURITY_IPSEC_SA_MODE_TUNNEL,
			   direction_of(is_inbound) },
	};

	return rte_security_capability_get(context, &wanted);
}

/* No capability tells the size of a NIC's tables, or when a key may be removed from them. */
bool inline_driver_is_offered(uint16_t dpdk_port, const struct rte_eth_dev_info *info)
{
	void *context = rte_eth_dev_get_sec_ctx(dpdk_port);

	return strcmp(info->driver_name, "net_ixgbe") == 0 && context &&
	       info->rx_offload_capa & INLINE_RX_OFFLOADS &&
	       (info->tx_offload_capa & INLINE_TX_OFFLOADS) == INLINE_TX_OFFLOADS &&
	       find_capability(context, true) && find_capability(context, false);
}

bool inline_driver_open(struct inline_ipsec *nic)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof name, "sessions-%u", nic->dpdk_port);
	nic->context = rte_eth_dev_get_sec_ctx(nic->dpdk_port);
	nic->sessions = rte_mempool_create(name, INLINE_INBOUND_SAS + INLINE_OUTBOUND_SAS,
					   rte_security_session_get_size(nic->context), 0, 0, NULL,
					   NULL, NULL, NULL, SOCKET_ID_ANY, 0);
	return nic->sessions;
}

void inline_driver_close(struct inline_ipsec *nic)
{
	rte_mempool_free(nic->sessions);
}

/* The driver itself would take the first half of a longer key. */
bool inline_driver_has_cipher(const struct inline_ipsec *nic, const struct inline_sa_config *config)
{
	const struct rte_cryptodev_capabilities *each =
		find_capability(nic->context, config->is_inbound)->crypto_capabilities;

	for (; config->key.len && each->op != RTE_CRYPTO_OP_TYPE_UNDEFINED; each++)
		if (each->sym.xform_type == RTE_CRYPTO_SYM_XFORM_AEAD &&
		    each->sym.aead.algo == RTE_CRYPTO_AEAD_AES_GCM &&
		    !rte_cryptodev_sym_capability_check_aead(&each->sym,
							     config->key.len - INLINE_SALT_LEN,
							     TAG_LEN, ASSOCIATED_LEN, NONCE_LEN))
			return true;
	return false;
}

/* The driver reads the salt from behind the key, and the addresses from the flow. */
static void *create_session(struct inline_ipsec *nic, const struct inline_sa_config *config)
{
	uint16_t key_len = config->key.len - INLINE_SALT_LEN;
	struct rte_crypto_sym_xform cipher = {
		.type = RTE_CRYPTO_SYM_XFORM_AEAD,
		.aead = { .op = config->is_inbound ? RTE_CRYPTO_AEAD_OP_DECRYPT :
						     RTE_CRYPTO_AEAD_OP_ENCRYPT,
			  .algo = RTE_CRYPTO_AEAD_AES_GCM,
			  .key = { config->key.bytes, key_len },
			  .iv.length = NONCE_LEN,
			  .digest_length = TAG_LEN,
			  .aad_length = ASSOCIATED_LEN },
	};
	struct rte_security_session_conf session = {
		.action_type = RTE_SECURITY_ACTION_TYPE_INLINE_CRYPTO,
		.protocol = RTE_SECURITY_PROTOCOL_IPSEC,
		.ipsec = { .spi = config->spi,
			   .direction = direction_of(config->is_inbound),
			   .proto = RTE_SECURITY_IPSEC_SA_PROTO_ESP,
			   .mode = RTE_SECURITY_IPSEC_SA_MODE_TUNNEL,
			   .tunnel.type = config->is_ipv6 ? RTE_SECURITY_IPSEC_TUNNEL_IPV6 :
							    RTE_SECURITY_IPSEC_TUNNEL_IPV4 },
		.crypto_xform = &cipher,
	};

	memcpy(&session.ipsec.salt, config->key.bytes + key_len, INLINE_SALT_LEN);
	return rte_security_session_create(nic->context, &session, nic->sessions);
}

/* This is what writes an inbound SA to the NIC. */
static bool create_flow(const struct inline_ipsec *nic, const struct inline_sa_config *config,
			void *session)
{
	struct rte_flow_item_ipv4 ipv4 = { 0 };
	struct rte_flow_item_ipv6 ipv6 = { 0 };
	struct rte_flow_item_esp esp = { .hdr.spi = rte_cpu_to_be_32(config->spi) };
	struct rte_flow_item pattern[] = {
		{ .type = RTE_FLOW_ITEM_TYPE_ETH },
		{ RTE_FLOW_ITEM_TYPE_IPV4, &ipv4, .mask = &rte_flow_item_ipv4_mask },
		{ RTE_FLOW_ITEM_TYPE_ESP, &esp, .mask = &rte_flow_item_esp_mask },
		{ .type = RTE_FLOW_ITEM_TYPE_END },
	};
	struct rte_flow_action actions[] = { { RTE_FLOW_ACTION_TYPE_SECURITY, session },
					     { .type = RTE_FLOW_ACTION_TYPE_END } };
	struct rte_flow_error error;

	memcpy(&ipv4.hdr.src_addr, config->source, sizeof ipv4.hdr.src_addr);
	memcpy(&ipv4.hdr.dst_addr, config->destination, sizeof ipv4.hdr.dst_addr);
	memcpy(&ipv6.hdr.src_addr, config->source, sizeof ipv6.hdr.src_addr);
	memcpy(&ipv6.hdr.dst_addr, config->destination, sizeof ipv6.hdr.dst_addr);
	if (config->is_ipv6)
		pattern[1] = (struct rte_flow_item){ RTE_FLOW_ITEM_TYPE_IPV6, &ipv6,
						     .mask = &rte_flow_item_ipv6_mask };
	/*
	 * Older drivers take the action's `conf` for the session, and newer ones for a pointer to
	 * it. A session whose first word, which is ours to use, points to itself is both.
	 */
	rte_security_session_opaque_data_set(session, (uintptr_t)session);
	if (!rte_flow_create(nic->dpdk_port, &(struct rte_flow_attr){ .ingress = 1 }, pattern,
			     actions, &error))
		return false;
	/*
	 * The SA stays until its session goes. The flow is only a handle, which older drivers
	 * refuse to destroy singly, so that each rekey would use up memory. There are no others.
	 */
	rte_flow_flush(nic->dpdk_port, &error);
	return true;
}

bool inline_driver_remove(struct inline_ipsec *nic, void *session)
{
	int status = rte_security_session_destroy(nic->context, session);

	if (status)
		warnx("The NIC cannot remove an SA: %s", rte_strerror(-status));
	return !status;
}

void *inline_driver_add(struct inline_ipsec *nic, const struct inline_sa_config *config)
{
	void *session = create_session(nic, config);

	if (session && (!config->is_inbound || create_flow(nic, config, session)))
		return session;
	warnx("The NIC has refused the %s of the SA %08x.", session ? "flow rule" : "session",
	      config->spi);
	if (session) /* it never reached the NIC, so the driver would not find it to destroy */
		rte_mempool_put(nic->sessions, session);
	return NULL;
}

/* The driver reads the padding's length from the end of the frame. */
bool inline_mark_frame(const struct inline_sa *sa, void *session, struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, const void *);
	bool is_tagged = ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN);

	frame->tx_offload = 0;
	frame->l2_len = RTE_ETHER_HDR_LEN + (is_tagged ? RTE_VLAN_HLEN : 0);
	if (sa->config.is_ipv6) {
		frame->l3_len = sizeof(struct rte_ipv6_hdr);
		frame->ol_flags = RTE_MBUF_F_TX_SEC_OFFLOAD | RTE_MBUF_F_TX_IPV6;
	} else {
		frame->l3_len = sizeof(struct rte_ipv4_hdr);
		frame->ol_flags =
			RTE_MBUF_F_TX_SEC_OFFLOAD | RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
		rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, frame->l2_len)->hdr_checksum =
			0;
	}
	return rte_security_set_pkt_metadata(sa->nic->context, session, frame, NULL) == 0;
}
