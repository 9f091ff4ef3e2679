/* Finds the SA for ESP from outside, and tells ESP in UDP from IKE (RFC 3948). */
#include "pipeline/classify.h"
#include "policy/outside.h"

/* What the packets of a run have in common. */
struct arrival {
	struct sa *sa;
	struct esp_cipher cipher;
	uint64_t highest;
	unsigned interface, outer_header_len;
	bool is_in_udp;
};

static __rte_always_inline struct arrival arrival_under(struct sa *sa, unsigned outer_header_len,
							bool is_in_udp)
{
	return (struct arrival){ sa,
				 sa->cipher,
				 peek(&sa->highest_received),
				 sa->tunnel->interface.id,
				 outer_header_len,
				 is_in_udp };
}

/* `len` is that of the whole ESP packet. */
static __rte_always_inline enum drop describe(struct packet *record, struct arrival arrival,
					      struct rte_mbuf *buffer, struct esp_header *header,
					      unsigned len)
{
	const struct esp_cipher *cipher = &arrival.cipher;
	unsigned text_len = len - esp_overhead(cipher);
	uint32_t low = be32toh(header->sequence);
	uint64_t sequence = cipher->has_esn ? esp_extend_sequence(arrival.highest, low) : low;

	if (unlikely(len <= esp_overhead(cipher) || text_len & (cipher->block - 1U)))
		return DROP_BAD_ESP;
	if (unlikely(!sequence))
		return DROP_TOO_OLD;
	*record = (struct packet){ buffer,
				   (uint8_t *)header + esp_head_len(cipher),
				   .sa = arrival.sa,
				   .counter = sequence,
				   .len = text_len,
				   .message_len = len,
				   .is_in_udp = arrival.is_in_udp,
				   .interface = arrival.interface,
				   .outer_header_len = arrival.outer_header_len,
				   .action = ACTION_DECRYPT_ESP };
	return DROP_NONE;
}

static enum drop classify_esp(struct classifier *classifier, struct ip_packet packet,
			      unsigned offset, unsigned len, bool is_in_udp)
{
	struct esp_header *header =
		(void *)(packet.ip + offset + is_in_udp * sizeof(struct udp_header));

	if (unlikely(len < sizeof *header))
		return DROP_BAD_ESP;
	if (unlikely(!is_host_address(packet.family, ip_source(packet.ip, packet.family))))
		return DROP_UNROUTABLE_ADDRESS;

	struct sa *sa = sa_by_spi(header->spi);

	if (unlikely(!sa))
		return DROP_UNKNOWN_SPI;
	if (unlikely(sa_has_expired(sa, classifier->now)))
		return DROP_KEY_EXPIRED;

	enum drop reason = describe(classifier->next, arrival_under(sa, offset, is_in_udp),
				    packet.buffer, header, len);

	classifier->next += !reason;
	return reason;
}

static enum drop classify_behind_nat(struct classifier *classifier, struct ip_packet packet,
				     unsigned offset)
{
	const struct udp_header *udp = (const void *)(packet.ip + offset);
	const struct esp_header *header = (const void *)(udp + 1);
	unsigned len = be16toh(udp->length) - sizeof *udp;
	enum drop reason = check_udp(packet, packet.family, offset);

	if (unlikely(reason))
		return reason;
	if (len == 1 && *(const uint8_t *)header == NAT_KEEPALIVE)
		consume(&classifier->worker->counters, packet.buffer);
	else if (len >= sizeof header->spi && !header->spi)
		offer_to_linux(classifier, packet);
	else
		return classify_esp(classifier, packet, offset, len, true);
	return DROP_NONE;
}

void classify_esp_or_offer(struct classifier *classifier, struct ip_packet packet,
			   struct transport transport)
{
	const struct udp_header *udp = (const void *)(packet.ip + transport.offset);
	unsigned len = packet.len - transport.offset;
	enum drop reason = DROP_NONE;

	if (transport.protocol == IPPROTO_ESP)
		reason = classify_esp(classifier, packet, transport.offset, len, false);
	else if (transport.protocol == IPPROTO_UDP && len >= sizeof *udp &&
		 udp->destination_port == htobe16(IKE_BEHIND_NAT))
		reason = classify_behind_nat(classifier, packet, transport.offset);
	else
		offer_to_linux(classifier, packet);
	if (unlikely(reason))
		discard(classifier, packet.buffer, reason);
}

static __rte_always_inline unsigned decrypt_run(struct classifier *classifier,
						const struct trunk *trunk,
						struct rte_mbuf *const *frames,
						unsigned frame_count, enum family family,
						bool is_in_udp)
{
	struct packet *record = classifier->next;
	const unsigned offset = ip_fixed_header_len(family);
	const unsigned esp_offset = offset + is_in_udp * sizeof(struct udp_header);
	const struct arrival arrival = arrival_under(record[-1].sa, offset, is_in_udp);
	const uint8_t *addresses = ip_source(esp_outer_ip(record - 1), family);
	const uint8_t protocol = is_in_udp ? IPPROTO_UDP : IPPROTO_ESP;
	unsigned taken = 0, len;

	for (; taken < frame_count; taken++) {
		struct rte_mbuf *frame = frames[taken];
		uint8_t *ip = buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
		const struct udp_header *udp = (const void *)(ip + offset);
		struct esp_header *header = (void *)(ip + esp_offset);

		if (header->spi != arrival.cipher.spi ||
		    unlikely(!is_usual_frame(trunk, frame, family) ||
			     !is_plain(ip, family, protocol) ||
			     ip_validate(ip, family, frame->pkt_len - RTE_ETHER_HDR_LEN, &len) ||
			     len < esp_offset ||
			     memcmp(ip_source(ip, family), addresses, 2 * address_size(family))))
			break;
		if (is_in_udp &&
		    unlikely(udp->destination_port != htobe16(IKE_BEHIND_NAT) ||
			     !udp->source_port || be16toh(udp->length) != len - offset ||
			     (family == IPV6 && !udp->checksum)))
			break;
		if (unlikely(describe(record, arrival, frame, header, len - esp_offset)))
			break;
		record++;
	}
	classifier->next = record;
	return taken;
}

unsigned esp_decrypt_run(struct classifier *classifier, const struct trunk *trunk,
			 struct rte_mbuf *const *frames, unsigned frame_count)
{
	const struct packet *last = classifier->next - 1;

	if (ip_family(esp_outer_ip(last)) == IPV6)
		return decrypt_run(classifier, trunk, frames, frame_count, IPV6, last->is_in_udp);
	return last->is_in_udp ? decrypt_run(classifier, trunk, frames, frame_count, IPV4, true) :
				 decrypt_run(classifier, trunk, frames, frame_count, IPV4, false);
}
