#include "tools/rig/offload/nic.h"

#include <err.h>
#include <intel-ipsec-mb.h>
#include <pthread.h>
#include <rte_cryptodev.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_security_driver.h>
#include <stdalign.h>
#include <stdlib.h>

enum { NICS = 8, QUEUES = 4, RING = 1024, SAS = 1024, ADDRESSES = 128 };
enum { KEY_LEN = 16, HEADER_LEN = 8, IV_LEN = 8, TAG_LEN = 16, TRAILER_LEN = 2 };

struct slot {
	bool is_used;
	uint32_t spi;
	uint8_t key[NIC_KEY_LEN], destination[16];
};

struct table {
	bool is_enabled;
	struct slot slots[SAS];
};

struct session {
	bool is_inbound;
	uint32_t spi;
	const uint8_t *key;
	uint8_t salt[NIC_KEY_LEN - KEY_LEN];
	uint16_t slot;
};

struct metadata {
	uint16_t slot, trailer_len;
};

struct queue {
	struct rte_mbuf *frames[RING];
	unsigned head, tail;
	struct metadata context;
};

static struct model {
	struct simulated_nic nic;
	struct rte_security_ctx security;
	struct table inbound, outbound;
	struct queue receive[QUEUES], transmit[QUEUES];
	void *receive_data[QUEUES], *transmit_data[QUEUES];
	struct rte_mempool *pool;
	unsigned next_queue;
	uint64_t sent;
} models[NICS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static IMB_MGR *manager;
static int metadata_offset;

static struct metadata *metadata_of(const struct rte_mbuf *frame)
{
	return RTE_MBUF_DYNFIELD(frame, metadata_offset, struct metadata *);
}

static void require(bool holds, const char *what)
{
	if (!holds)
		errx(EXIT_FAILURE, "The NIC needs %s.", what);
}

bool esp_gcm(const uint8_t key[NIC_KEY_LEN], uint8_t *esp, unsigned len, bool encrypts)
{
	alignas(64) struct gcm_key_data schedule;
	struct gcm_context_data context;
	uint8_t nonce[16] = { 0 }, tag[TAG_LEN], *text = esp + HEADER_LEN + IV_LEN;
	unsigned text_len = len - HEADER_LEN - IV_LEN - TAG_LEN;

	memcpy(nonce, key + KEY_LEN, NIC_KEY_LEN - KEY_LEN);
	memcpy(nonce + NIC_KEY_LEN - KEY_LEN, esp + HEADER_LEN, IV_LEN);
	IMB_AES128_GCM_PRE(manager, key, &schedule);
	(encrypts ? manager->gcm128_enc :
		    manager->gcm128_dec)(&schedule, &context, text, text, text_len, nonce, esp,
					 HEADER_LEN, encrypts ? text + text_len : tag, TAG_LEN);
	return encrypts || !memcmp(tag, text + text_len, TAG_LEN);
}

/* The tables. */

static bool has_address(const struct model *model, const uint8_t destination[16])
{
	for (const struct slot *slot = model->inbound.slots; slot < model->inbound.slots + SAS;
	     slot++)
		if (slot->is_used && !memcmp(slot->destination, destination, 16))
			return true;
	return false;
}

static bool add_sa(struct model *model, struct session *session, const uint8_t destination[16])
{
	struct table *table = session->is_inbound ? &model->inbound : &model->outbound;
	bool is_new_address = session->is_inbound && !has_address(model, destination);
	unsigned index = 0;

	while (index < SAS && table->slots[index].is_used)
		index++;
	if (index == SAS || (is_new_address && model->nic.addresses == ADDRESSES))
		return false;

	struct slot *slot = &table->slots[index];

	pthread_mutex_lock(&lock);
	*slot = (struct slot){ .is_used = true, .spi = session->spi };
	memcpy(slot->key, session->key, KEY_LEN);
	memcpy(slot->key + KEY_LEN, session->salt, sizeof session->salt);
	memcpy(slot->destination, destination, 16);
	table->is_enabled = true;
	pthread_mutex_unlock(&lock);
	session->slot = index;
	model->nic.addresses += is_new_address;
	++*(session->is_inbound ? &model->nic.inbound_sas : &model->nic.outbound_sas);
	return true;
}

static int create_session(void *device, struct rte_security_session_conf *conf,
			  struct rte_security_session *handle)
{
	struct model *model = device;
	struct session *session = SECURITY_GET_SESS_PRIV(handle);
	const struct rte_crypto_aead_xform *aead = &conf->crypto_xform->aead;

	session->is_inbound = conf->ipsec.direction == RTE_SECURITY_IPSEC_SA_DIR_INGRESS;
	if (model->nic.refuses_sessions || conf->crypto_xform->type != RTE_CRYPTO_SYM_XFORM_AEAD ||
	    aead->algo != RTE_CRYPTO_AEAD_AES_GCM ||
	    !(session->is_inbound ? model->nic.rx_offloads & RTE_ETH_RX_OFFLOAD_SECURITY :
				    model->nic.tx_offloads & RTE_ETH_TX_OFFLOAD_SECURITY))
		return -ENOTSUP;
	session->spi = conf->ipsec.spi;
	session->key = aead->key.data;
	memcpy(session->salt, aead->key.data + aead->key.length, sizeof session->salt);
	return session->is_inbound || add_sa(model, session, (uint8_t[16]){ 0 }) ? 0 : -EPERM;
}

static int destroy_session(void *device, struct rte_security_session *handle)
{
	struct model *model = device;
	const struct session *session = SECURITY_GET_SESS_PRIV(handle);
	struct table *table = session->is_inbound ? &model->inbound : &model->outbound;
	struct slot *slot = table->slots;

	while (slot < table->slots + SAS && slot->spi != session->spi)
		slot++;
	if (slot == table->slots + SAS)
		return -EFAULT;
	pthread_mutex_lock(&lock);
	slot->is_used = table->is_enabled = false;
	memset(slot->key, 0, sizeof slot->key);
	pthread_mutex_unlock(&lock);
	model->nic.addresses -= session->is_inbound && !has_address(model, slot->destination);
	--*(session->is_inbound ? &model->nic.inbound_sas : &model->nic.outbound_sas);
	return 0;
}

static unsigned session_size(void *device)
{
	return sizeof(struct session);
}

static int set_metadata(void *device, struct rte_security_session *handle, struct rte_mbuf *frame,
			void *unused)
{
	const struct session *session = SECURITY_GET_SESS_PRIV(handle);
	const uint8_t *end = rte_pktmbuf_mtod_offset(frame, uint8_t *, frame->pkt_len);

	*metadata_of(frame) = (struct metadata){ session->slot, end[-TAG_LEN - TRAILER_LEN] +
									TRAILER_LEN + TAG_LEN };
	return 0;
}

static const struct rte_security_capability *capabilities(void *device)
{
	static const struct rte_cryptodev_capabilities ciphers[] = {
		{ .op = RTE_CRYPTO_OP_TYPE_SYMMETRIC,
		  .sym = { .xform_type = RTE_CRYPTO_SYM_XFORM_AEAD,
			   .aead = { .algo = RTE_CRYPTO_AEAD_AES_GCM,
				     .key_size = { KEY_LEN, KEY_LEN, 0 },
				     .digest_size = { TAG_LEN, TAG_LEN, 0 },
				     .aad_size = { 0, UINT16_MAX, 1 },
				     .iv_size = { 12, 12, 0 } } } },
		{ .op = RTE_CRYPTO_OP_TYPE_UNDEFINED },
	};
	static struct rte_security_capability list[3];

	for (unsigned i = 0; i < 2; i++)
		list[i] = (struct rte_security_capability){
			.action = RTE_SECURITY_ACTION_TYPE_INLINE_CRYPTO,
			.protocol = RTE_SECURITY_PROTOCOL_IPSEC,
			.ipsec = { .proto = RTE_SECURITY_IPSEC_SA_PROTO_ESP,
				   .mode = RTE_SECURITY_IPSEC_SA_MODE_TUNNEL,
				   .direction = i ? RTE_SECURITY_IPSEC_SA_DIR_INGRESS :
						    RTE_SECURITY_IPSEC_SA_DIR_EGRESS },
			.crypto_capabilities = ciphers,
		};
	return list;
}

/* The queues, and the wire. */

static uint16_t put(void *object, struct rte_mbuf **frames, uint16_t count)
{
	struct queue *queue = object;
	uint16_t done = 0;

	pthread_mutex_lock(&lock);
	while (done < count && queue->head - queue->tail < RING)
		queue->frames[queue->head++ % RING] = frames[done++];
	pthread_mutex_unlock(&lock);
	return done;
}

static uint16_t take(void *object, struct rte_mbuf **frames, uint16_t room)
{
	struct queue *queue = object;
	uint16_t done = 0;

	pthread_mutex_lock(&lock);
	while (done < room && queue->tail != queue->head)
		frames[done++] = queue->frames[queue->tail++ % RING];
	pthread_mutex_unlock(&lock);
	return done;
}

static bool is_ipv4(const uint8_t *frame)
{
	return ((const struct rte_ether_hdr *)frame)->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
}

/* The length of raw, whole ESP behind a fixed header, or 0. */
static unsigned find_esp(uint8_t *frame, uint8_t **esp, uint8_t destination[16])
{
	struct rte_ipv4_hdr *ipv4 = (void *)(frame + RTE_ETHER_HDR_LEN);
	struct rte_ipv6_hdr *ipv6 = (void *)ipv4;

	if (!is_ipv4(frame)) {
		*esp = (uint8_t *)(ipv6 + 1);
		memcpy(destination, &ipv6->dst_addr, 16);
		return ipv6->proto == IPPROTO_ESP ? rte_be_to_cpu_16(ipv6->payload_len) : 0;
	}
	*esp = (uint8_t *)(ipv4 + 1);
	memcpy(destination, &ipv4->dst_addr, 4);
	if (ipv4->version_ihl != RTE_IPV4_VHL_DEF || ipv4->next_proto_id != IPPROTO_ESP ||
	    ipv4->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG))
		return 0;
	return rte_be_to_cpu_16(ipv4->total_length) - sizeof *ipv4;
}

static uint64_t decrypt(struct model *model, uint8_t *frame)
{
	uint8_t *esp, destination[16] = { 0 };
	unsigned len = find_esp(frame, &esp, destination);
	uint32_t spi;

	if (!model->inbound.is_enabled || len < HEADER_LEN + IV_LEN + TAG_LEN)
		return 0;
	memcpy(&spi, esp, sizeof spi);
	for (const struct slot *slot = model->inbound.slots; slot < model->inbound.slots + SAS;
	     slot++) {
		if (!slot->is_used || slot->spi != rte_be_to_cpu_32(spi) ||
		    memcmp(slot->destination, destination, 16) != 0)
			continue;
		model->nic.decrypted++;
		return RTE_MBUF_F_RX_SEC_OFFLOAD |
		       (esp_gcm(slot->key, esp, len, false) ? 0 : RTE_MBUF_F_RX_SEC_OFFLOAD_FAILED);
	}
	return 0;
}

void nic_receive(struct simulated_nic *nic, const struct wire_frame *frame, uint64_t flags)
{
	struct model *model = container_of(nic, struct model, nic);
	struct rte_mbuf *buffer = rte_pktmbuf_alloc(model->pool);

	require(buffer, "a buffer");

	uint8_t *bytes = memcpy(rte_pktmbuf_append(buffer, frame->len), frame->bytes, frame->len);

	pthread_mutex_lock(&lock);
	buffer->ol_flags = flags | decrypt(model, bytes);
	pthread_mutex_unlock(&lock);
	require(put(&model->receive[0], &buffer, 1), "room in its receive ring");
}

static void encrypt(struct model *model, struct queue *queue, const struct rte_mbuf *buffer,
		    struct wire_frame *frame)
{
	struct metadata metadata = *metadata_of(buffer);
	uint8_t *esp, destination[16], *end = frame->bytes + frame->len;
	unsigned len = find_esp(frame->bytes, &esp, destination);

	require(len && esp + len == end, "raw, whole ESP");
	require(buffer->l2_len == RTE_ETHER_HDR_LEN &&
			frame->bytes + buffer->l2_len + buffer->l3_len == esp,
		"the headers' lengths");
	require(is_ipv4(frame->bytes) == !!(buffer->ol_flags & RTE_MBUF_F_TX_IP_CKSUM),
		"to be told the family");
	require(metadata.trailer_len == end[-TAG_LEN - TRAILER_LEN] + TRAILER_LEN + TAG_LEN,
		"the trailer's length");
	if ((uint8_t)metadata.slot != (uint8_t)queue->context.slot ||
	    metadata.trailer_len != queue->context.trailer_len)
		queue->context = metadata;
	pthread_mutex_lock(&lock);
	if (model->outbound.is_enabled)
		model->nic.encrypted +=
			esp_gcm(model->outbound.slots[queue->context.slot].key, esp, len, true);
	pthread_mutex_unlock(&lock);
}

bool nic_send(struct simulated_nic *nic, struct wire_frame *frame)
{
	struct model *model = container_of(nic, struct model, nic);
	struct rte_ipv4_hdr *ipv4 = (void *)(frame->bytes + RTE_ETHER_HDR_LEN);
	struct rte_mbuf *buffer = NULL;
	struct queue *queue;

	for (unsigned tried = 0; tried < QUEUES && !buffer; tried++) {
		queue = &model->transmit[model->next_queue++ % QUEUES];
		take(queue, &buffer, 1);
	}
	if (!buffer)
		return false;
	require(buffer->pkt_len <= sizeof frame->bytes, "a shorter frame");
	frame->len = buffer->pkt_len;
	memcpy(frame->bytes, rte_pktmbuf_mtod(buffer, void *), frame->len);
	if (nic->tx_offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM &&
	    buffer->ol_flags & RTE_MBUF_F_TX_IP_CKSUM)
		ipv4->hdr_checksum = rte_ipv4_cksum(ipv4);
	if (nic->tx_offloads & RTE_ETH_TX_OFFLOAD_SECURITY &&
	    buffer->ol_flags & RTE_MBUF_F_TX_SEC_OFFLOAD)
		encrypt(model, queue, buffer, frame);
	rte_pktmbuf_free(buffer);
	pthread_mutex_lock(&lock);
	model->sent++;
	pthread_mutex_unlock(&lock);
	return true;
}

struct simulated_nic *nic_plug(bool has_security)
{
	static const struct rte_security_ops ops = { .session_create = create_session,
						     .session_get_size = session_size,
						     .session_destroy = destroy_session,
						     .set_pkt_metadata = set_metadata,
						     .capabilities_get = capabilities };
	static unsigned plugged;
	struct model *model = &models[plugged];
	const char *name = model->nic.device + strlen("pci:");

	if (!manager) {
		manager = alloc_mb_mgr(0);
		init_mb_mgr_auto(manager, NULL);
	}
	model->nic = (struct simulated_nic){ .has_security = has_security, .driver = "net_ixgbe" };
	model->security = (struct rte_security_ctx){ .device = model, .ops = &ops };
	snprintf(model->nic.device, sizeof model->nic.device, "pci:net_null%u", plugged++);
	metadata_offset = rte_mbuf_dynfield_register(&(struct rte_mbuf_dynfield){
		"NIC", sizeof(struct metadata), alignof(struct metadata), 0 });
	require(rte_eal_hotplug_add("vdev", name, "") == 0 && metadata_offset >= 0,
		"DPDK's null device");
	return &model->nic;
}

/* What the linker puts in front of DPDK. Ports are numbered as they were plugged. */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(rte_eth_dev_info_get);
WRAP(rte_eth_dev_configure);
WRAP(rte_eth_rx_queue_setup);
WRAP(rte_eth_dev_start);
WRAP(rte_eth_dev_get_sec_ctx);
WRAP(rte_eth_stats_get);
WRAP(rte_flow_create);
WRAP(rte_flow_flush);

int __wrap_rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info)
{
	int status = __real_rte_eth_dev_info_get(port, info);

	info->driver_name = models[port].nic.driver;
	info->max_rx_queues = info->max_tx_queues = QUEUES;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	if (models[port].nic.has_security) {
		info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_SECURITY;
		info->tx_offload_capa |= RTE_ETH_TX_OFFLOAD_SECURITY;
	}
	return status;
}

int __wrap_rte_eth_dev_configure(uint16_t port, uint16_t receive_queues, uint16_t transmit_queues,
				 const struct rte_eth_conf *wanted)
{
	struct simulated_nic *nic = &models[port].nic;
	struct rte_eth_conf conf = *wanted;

	if (!nic->has_security && (conf.rxmode.offloads || conf.txmode.offloads))
		return -EINVAL;
	nic->rx_offloads = conf.rxmode.offloads;
	nic->tx_offloads = conf.txmode.offloads;
	conf.rxmode.offloads = conf.txmode.offloads = 0;
	return __real_rte_eth_dev_configure(port, receive_queues, transmit_queues, &conf);
}

int __wrap_rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t ring, unsigned node,
				  const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	models[port].pool = pool;
	return __real_rte_eth_rx_queue_setup(port, queue, ring, node, conf, pool);
}

int __wrap_rte_eth_dev_start(uint16_t port)
{
	struct model *model = &models[port];
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[port];
	int status = __real_rte_eth_dev_start(port);

	memset(&model->inbound, 0, sizeof model->inbound);
	memset(&model->outbound, 0, sizeof model->outbound);
	for (unsigned queue = 0; queue < QUEUES; queue++) {
		model->receive_data[queue] = &model->receive[queue];
		model->transmit_data[queue] = &model->transmit[queue];
	}
	ops->rx_pkt_burst = take;
	ops->rxq.data = model->receive_data;
	ops->tx_pkt_burst = put;
	ops->txq.data = model->transmit_data;
	return status;
}

void *__wrap_rte_eth_dev_get_sec_ctx(uint16_t port)
{
	return models[port].nic.has_security ? &models[port].security : NULL;
}

int __wrap_rte_eth_stats_get(uint16_t port, struct rte_eth_stats *stats)
{
	pthread_mutex_lock(&lock);
	*stats = (struct rte_eth_stats){ .opackets = models[port].sent };
	pthread_mutex_unlock(&lock);
	return 0;
}

struct rte_flow *__wrap_rte_flow_create(uint16_t port, const struct rte_flow_attr *attributes,
					const struct rte_flow_item *item,
					const struct rte_flow_action *actions,
					struct rte_flow_error *error)
{
	struct model *model = &models[port];
	const struct rte_flow_action_security *action = actions[0].conf;
	void *handle =
		model->nic.takes_session_by_pointer ? action->security_session : (void *)action;
	uint8_t destination[16] = { 0 };

	require(attributes->ingress && actions[0].type == RTE_FLOW_ACTION_TYPE_SECURITY &&
			actions[1].type == RTE_FLOW_ACTION_TYPE_END,
		"a flow with the one action");
	for (; item->type != RTE_FLOW_ITEM_TYPE_IPV4 && item->type != RTE_FLOW_ITEM_TYPE_IPV6;
	     item++)
		require(item->type != RTE_FLOW_ITEM_TYPE_END, "a flow with addresses");
	if (model->nic.refuses_flows)
		return NULL;
	if (item->type == RTE_FLOW_ITEM_TYPE_IPV4)
		memcpy(destination, &((const struct rte_ipv4_hdr *)item->spec)->dst_addr, 4);
	else
		memcpy(destination, &((const struct rte_ipv6_hdr *)item->spec)->dst_addr, 16);
	add_sa(model, SECURITY_GET_SESS_PRIV(handle), destination);
	model->nic.flows++;
	return (struct rte_flow *)model;
}

int __wrap_rte_flow_flush(uint16_t port, struct rte_flow_error *error)
{
	models[port].nic.flows = 0;
	return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
