#include "tools/rig/traffic.h"

#include <rte_arp.h>
#include <sodium.h>

#include "tools/rig/rig.h"

enum { UDP_HEADERS = sizeof(struct ipv4_header) + sizeof(struct udp_header), DISCARD_PORT = 9 };

struct __attribute__((packed)) nonce {
	uint32_t salt;
	uint64_t counter;
};

struct __attribute__((packed)) esp_head {
	struct esp_header header;
	uint64_t iv;
};

#define ESP_CIPHER(call) \
	(rig_uses_gcm ? crypto_aead_aes256gcm_##call : crypto_aead_chacha20poly1305_ietf_##call)

static const struct address LAN_HOST = { { 10, 1, 0, 2 }, IPV4 };
static const struct address GATEWAY = { { 192, 0, 2, 1 }, IPV4 };

struct address rig_host_behind(unsigned peer)
{
	return (struct address){ { 10, 128 + peer / 256, peer % 256, 2 }, IPV4 };
}

struct address rig_endpoint(unsigned peer)
{
	return (struct address){ { 198, 18, peer / 200, 1 + peer % 200 }, IPV4 };
}

static uint8_t *write_ethernet(uint8_t *frame, uint16_t type)
{
	*(struct rte_ether_hdr *)frame =
		(struct rte_ether_hdr){ .dst_addr = RIG_MAC, .ether_type = htobe16(type) };
	return frame + RTE_ETHER_HDR_LEN;
}

static uint8_t *write_udp(uint8_t *ip, struct address from, struct address to, uint16_t port,
			  unsigned payload_len)
{
	unsigned udp_len = sizeof(struct udp_header) + payload_len;
	struct udp_header *udp = (void *)ip_write_header(ip, &from, &to, IPPROTO_UDP, 0, udp_len);

	*udp = (struct udp_header){ htobe16(port), htobe16(port), htobe16(udp_len), 0 };
	return (uint8_t *)(udp + 1);
}

static void write_inner(uint8_t *ip, struct address from, struct address to, struct label label,
			unsigned len)
{
	uint8_t *payload = write_udp(ip, from, to, DISCARD_PORT, len - UDP_HEADERS);

	memset(payload, 0, len - UDP_HEADERS);
	memcpy(payload, &label, sizeof label);
}

static uint8_t *write_outer(uint8_t *frame, unsigned peer, unsigned message_len)
{
	return write_udp(write_ethernet(frame, RTE_ETHER_TYPE_IPV4), rig_endpoint(peer), GATEWAY,
			 RIG_LISTEN_PORT, message_len);
}

unsigned write_frame_to_encrypt(uint8_t *frame, struct label label, unsigned len)
{
	write_inner(write_ethernet(frame, RTE_ETHER_TYPE_IPV4), LAN_HOST,
		    rig_host_behind(label.peer), label, len);
	return RTE_ETHER_HDR_LEN + len;
}

static struct nonce esp_nonce(const struct esp_head *head)
{
	struct nonce nonce = { .counter = head->iv };

	memcpy(&nonce, rig_esp_key + AEAD_KEY_LEN, ESP_SALT_LEN);
	return nonce;
}

static unsigned write_esp_frame(uint8_t *frame, struct label label, unsigned len, uint32_t sequence)
{
	struct address from = rig_endpoint(label.peer);
	uint8_t *ip = write_ethernet(frame, RTE_ETHER_TYPE_IPV4);
	struct esp_head *head = (void *)(ip + sizeof(struct ipv4_header));
	uint8_t *text = (uint8_t *)(head + 1);

	*head = (struct esp_head){ { htobe32(LOWEST_SPI + label.peer), htobe32(sequence) },
				   sequence };
	write_inner(text, rig_host_behind(label.peer), LAN_HOST, label, len);
	len = esp_write_trailer(text, IPV4, len, sizeof(uint32_t));
	ip_write_header(ip, &from, &GATEWAY, IPPROTO_ESP, 0, sizeof *head + len + AEAD_TAG_LEN);

	struct nonce nonce = esp_nonce(head);

	ESP_CIPHER(encrypt)(text, NULL, text, len, (uint8_t *)head, sizeof head->header, NULL,
			    (uint8_t *)&nonce, rig_esp_key);
	return text + len + AEAD_TAG_LEN - frame;
}

unsigned write_frame_to_decrypt(uint8_t *frame, struct label label, unsigned len, uint64_t counter)
{
	if (rig_speaks_esp)
		return write_esp_frame(frame, label, len, counter + 1);

	const struct keypair *keypair = rig_keypair(label.peer);
	unsigned padded = padded_length(len, peek(&rig_tunnel->interface.mtu));
	struct transport_header *header =
		(void *)write_outer(frame, label.peer, padded + TRANSPORT_OVERHEAD);
	struct nonce nonce = { 0, counter };
	uint8_t *text = (uint8_t *)(header + 1);

	*header = (struct transport_header){ MESSAGE_TRANSPORT, keypair->local_index, counter };
	memset(text, 0, padded);
	write_inner(text, rig_host_behind(label.peer), LAN_HOST, label, len);
	crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, padded, NULL, 0, NULL,
						  (uint8_t *)&nonce, keypair->keys.receive);
	return text + padded + AEAD_TAG_LEN - frame;
}

unsigned write_initiation_frame(uint8_t *frame)
{
	struct initiation *message = (void *)write_outer(frame, 0, sizeof *message);

	*message = (struct initiation){ .type = MESSAGE_INITIATION };
	return (uint8_t *)(message + 1) - frame;
}

unsigned write_arp_frame(uint8_t *frame, const char *target)
{
	struct rte_arp_hdr *arp = (void *)write_ethernet(frame, RTE_ETHER_TYPE_ARP);
	struct address address;

	address_parse(target, &address);
	*arp = (struct rte_arp_hdr){ .arp_opcode = htobe16(RTE_ARP_OP_REQUEST) };
	memcpy(&arp->arp_data.arp_tip, address.bytes, address_size(IPV4));
	return (uint8_t *)(arp + 1) - frame;
}

static bool read_inner(const uint8_t *ip, unsigned room, struct label *label)
{
	unsigned len;

	memcpy(label, ip + UDP_HEADERS, sizeof *label);
	return !ip_validate(ip, IPV4, room, &len) && as_ipv4(ip)->ttl == DEFAULT_TTL - 1;
}

static bool read_esp_frame(const uint8_t *frame, unsigned frame_len, struct label *label,
			   uint64_t *counter)
{
	const struct esp_head *head =
		(const void *)(frame + RTE_ETHER_HDR_LEN + sizeof(struct ipv4_header));
	const uint8_t *encrypted = (const uint8_t *)(head + 1);
	unsigned encrypted_len = frame + frame_len - encrypted;
	struct nonce nonce = esp_nonce(head);
	uint8_t text[RIG_FRAME_ROOM];

	*counter = be32toh(head->header.sequence) - 1;
	return ESP_CIPHER(decrypt)(text, NULL, NULL, encrypted, encrypted_len,
				   (const uint8_t *)head, sizeof head->header, (uint8_t *)&nonce,
				   rig_esp_key) == 0 &&
	       read_inner(text, encrypted_len - AEAD_TAG_LEN, label) &&
	       LOWEST_SPI + label->peer == be32toh(head->header.spi);
}

bool read_encrypted_frame(const uint8_t *frame, unsigned frame_len, struct label *label,
			  uint64_t *counter)
{
	if (rig_speaks_esp)
		return read_esp_frame(frame, frame_len, label, counter);

	const struct transport_header *header =
		(const void *)(frame + RTE_ETHER_HDR_LEN + UDP_HEADERS);
	const uint8_t *encrypted = (const uint8_t *)(header + 1);
	unsigned encrypted_len = frame + frame_len - encrypted;
	struct nonce nonce = { 0, *counter = header->counter };
	uint8_t text[RIG_FRAME_ROOM];

	return header->receiver < RIG_MAX_PEERS &&
	       crypto_aead_chacha20poly1305_ietf_decrypt(
		       text, NULL, NULL, encrypted, encrypted_len, NULL, 0, (uint8_t *)&nonce,
		       rig_keypair(header->receiver)->keys.send) == 0 &&
	       read_inner(text, encrypted_len - AEAD_TAG_LEN, label) &&
	       label->peer == header->receiver;
}

bool read_decrypted_frame(const uint8_t *frame, unsigned frame_len, struct label *label)
{
	return read_inner(frame + RTE_ETHER_HDR_LEN, frame_len - RTE_ETHER_HDR_LEN, label);
}
