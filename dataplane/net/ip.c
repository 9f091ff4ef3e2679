#include "net/ip.h"

#include <rte_random.h>

enum { MAX_EXTENSION_HEADERS = 8 };

static bool is_extension_header(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

bool ipv6_find_transport(const uint8_t *ip, unsigned len, struct transport *transport)
{
	unsigned offset = sizeof(struct ipv6_header);

	*transport = (struct transport){ .protocol = as_ipv6(ip)->next_header, .has_header = true };
	for (unsigned seen = 0; transport->has_header && is_extension_header(transport->protocol);
	     seen++) {
		const struct ipv6_fragment_header *header = (const void *)(ip + offset);
		unsigned header_len = sizeof *header;

		if (seen == MAX_EXTENSION_HEADERS || offset + header_len > len)
			return false;
		if (transport->protocol != IPPROTO_FRAGMENT) {
			header_len += 8U * ip[offset + 1];
		} else if (transport->is_fragment) {
			return false;
		} else {
			transport->is_fragment = true;
			transport->has_header = be16toh(header->offset_and_more) < 8;
			transport->fragment_header = offset;
		}
		transport->protocol = header->next_header;
		offset += header_len;
	}
	transport->offset = offset;
	return offset <= len;
}

bool ip_merge_ecn(uint8_t *ip, enum ecn outer)
{
	enum family family = ip_family(ip);
	enum ecn inner = ip_ecn(ip, family);

	if (inner == ECN_NOT_ECT)
		return outer != ECN_CE;
	if (inner == ECN_CE || (outer != ECN_CE && outer != ECN_ECT1))
		return true;
	if (family == IPV6) {
		ip[1] = (ip[1] & ~0x30U) | outer << 4;
	} else {
		ip[1] = (ip[1] & ~3U) | outer;
		ipv4_set_checksum(ip);
	}
	return true;
}

/* Both sums stay in 32 bits, so that a vector of words takes three operations. */
__attribute__((target_clones("avx2", "default"))) uint64_t checksum_bytes(const void *bytes,
									  size_t len)
{
	uint32_t wrapped = 0, high_halves = 0, tail = 0;

	for (size_t i = 0; i < len / 4; i++) {
		uint32_t word;

		memcpy(&word, (const uint8_t *)bytes + 4 * i, sizeof word);
		wrapped += word;
		high_halves += word >> 16;
	}
	for (size_t i = len / 4 * 4; i < len; i++)
		tail |= (uint32_t)((const uint8_t *)bytes)[i] << i % 4 * 8;

	uint32_t low_halves = wrapped - (high_halves << 16);

	return (uint64_t)low_halves + high_halves + le32toh(tail);
}

void ipv4_set_checksum(uint8_t *ip)
{
	as_ipv4(ip)->checksum = 0;
	as_ipv4(ip)->checksum = ~checksum_fold(ipv4_header_sum(ip));
}

uint16_t transport_checksum(const uint8_t *ip, uint8_t protocol, const void *segment, unsigned len)
{
	enum family family = ip_family(ip);
	uint64_t addresses = checksum_words(ip_source(ip, family), 2 * address_size(family) / 4);

	return ~checksum_fold(addresses + htobe16(protocol) + htobe16(len) +
			      checksum_bytes(segment, len));
}

bool udp_checksum_is_valid(const uint8_t *ip, const struct udp_header *udp)
{
	if (!udp->checksum)
		return ip_family(ip) == IPV4;
	return !transport_checksum(ip, IPPROTO_UDP, udp, be16toh(udp->length));
}

void udp_set_checksum(const uint8_t *ip, struct udp_header *udp)
{
	udp->checksum = 0;

	uint16_t checksum = transport_checksum(ip, IPPROTO_UDP, udp, be16toh(udp->length));

	udp->checksum = checksum ? checksum : 0xffff;
}

uint8_t *ip_write_header(uint8_t *ip, const struct address *source,
			 const struct address *destination, uint8_t protocol, uint8_t traffic_class,
			 unsigned payload_len)
{
	if (destination->family == IPV6) {
		struct ipv6_header *header = as_ipv6(ip);

		header->version_class_flow = htobe32(6U << 28 | (uint32_t)traffic_class << 20);
		header->payload_length = htobe16(payload_len);
		header->next_header = protocol;
		header->hop_limit = DEFAULT_TTL;
		memcpy(header->source, source->bytes, sizeof header->source);
		memcpy(header->destination, destination->bytes, sizeof header->destination);
		return ip + sizeof *header;
	}

	struct ipv4_header *header = as_ipv4(ip);

	*header = (struct ipv4_header){ .version_and_length = 0x45,
					.tos = traffic_class,
					.total_length = htobe16(sizeof *header + payload_len),
					.id = (uint16_t)rte_rand(),
					.ttl = DEFAULT_TTL,
					.protocol = protocol };
	memcpy(header->source, source->bytes, sizeof header->source);
	memcpy(header->destination, destination->bytes, sizeof header->destination);
	ipv4_set_checksum(ip);
	return ip + sizeof *header;
}
