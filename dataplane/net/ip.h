/* IPv4 and IPv6 headers. A packet is a pointer to its first byte, at any alignment. */
#pragma once

#include <endian.h>

#include "base/drop.h"
#include "net/address.h"

struct __attribute__((packed)) ipv4_header {
	uint8_t version_and_length, tos;
	uint16_t total_length, id, fragment;
	uint8_t ttl, protocol;
	uint16_t checksum;
	uint8_t source[4], destination[4];
};

struct __attribute__((packed)) ipv6_header {
	uint32_t version_class_flow;
	uint16_t payload_length;
	uint8_t next_header, hop_limit;
	uint8_t source[16], destination[16];
};

struct __attribute__((packed)) ipv6_fragment_header {
	uint8_t next_header, reserved;
	uint16_t offset_and_more;
	uint32_t id;
};

struct __attribute__((packed)) udp_header {
	uint16_t source_port, destination_port, length, checksum;
};

/* Of either ICMP. */
struct __attribute__((packed)) icmp_header {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t detail;
};

enum { IPV4_DF = 0x4000, IPV4_MORE = 0x2000, IPV4_OFFSET = 0x1fff, IPV6_MORE = 1 };
enum { IPV4_WITHOUT_OPTIONS = 0x45 }; /* its first byte */
enum { IPV4_MIN_MTU = 576, IPV6_MIN_MTU = 1280, DEFAULT_TTL = 64 };
enum ecn { ECN_NOT_ECT, ECN_ECT1, ECN_ECT0, ECN_CE };

static inline struct ipv4_header *as_ipv4(const uint8_t *ip)
{
	return (struct ipv4_header *)ip;
}

static inline struct ipv6_header *as_ipv6(const uint8_t *ip)
{
	return (struct ipv6_header *)ip;
}

static inline enum family ip_family(const uint8_t *ip)
{
	return ip[0] >> 4 == 4 ? IPV4 : IPV6;
}

static inline unsigned ip_fixed_header_len(enum family family)
{
	return family == IPV4 ? sizeof(struct ipv4_header) : sizeof(struct ipv6_header);
}

static inline unsigned ipv4_header_len(const uint8_t *ip)
{
	return (ip[0] & 0xfU) * 4;
}

static inline const uint8_t *ip_source(const uint8_t *ip, enum family family)
{
	return family == IPV4 ? as_ipv4(ip)->source : as_ipv6(ip)->source;
}

static inline const uint8_t *ip_destination(const uint8_t *ip, enum family family)
{
	return family == IPV4 ? as_ipv4(ip)->destination : as_ipv6(ip)->destination;
}

/* What follows the fixed header, which for IPv6 may be an extension header. */
static inline uint8_t ip_next_protocol(const uint8_t *ip, enum family family)
{
	return family == IPV4 ? as_ipv4(ip)->protocol : as_ipv6(ip)->next_header;
}

static inline enum ecn ip_ecn(const uint8_t *ip, enum family family)
{
	return (family == IPV4 ? ip[1] : ip[1] >> 4) & 3;
}

static inline bool ip_is_forwardable(const uint8_t *ip, enum family family)
{
	return is_routable(family, ip_source(ip, family)) &&
	       is_routable(family, ip_destination(ip, family));
}

static inline bool ip_may_fragment(const uint8_t *ip, enum family family)
{
	return family == IPV4 && !(as_ipv4(ip)->fragment & htobe16(IPV4_DF));
}

/* Checksums are summed as the bytes lie, so they need no swapping. */
static inline uint16_t checksum_fold(uint64_t sum)
{
	uint32_t low = (uint32_t)sum, half = low + (uint32_t)(sum >> 32);

	half += half < low;
	return (half + (half << 16 | half >> 16)) >> 16;
}

static inline uint64_t checksum_words(const uint8_t *bytes, size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t word;

		memcpy(&word, bytes + 4 * i, sizeof word);
		sum += word;
	}
	return sum;
}

/* The checksum after a 16-bit word that it covers has changed (RFC 1624). */
static inline uint16_t checksum_adjust(uint16_t checksum, uint16_t before, uint16_t after)
{
	return ~checksum_fold((uint64_t)(uint16_t)~checksum + (uint16_t)~before + after);
}

/* Not folded. */
static inline uint64_t ipv4_header_sum(const uint8_t *ip)
{
	uint64_t sum = checksum_words(ip, 5);

	if (__builtin_expect(ipv4_header_len(ip) > 20, 0))
		sum += checksum_words(ip + 20, ipv4_header_len(ip) / 4 - 5);
	return sum;
}

/* Folding would leave the remainder as it is, and this takes the compiler one multiplication. */
static inline bool ipv4_checksum_is_valid(const uint8_t *ip)
{
	return ipv4_header_sum(ip) % 0xffff == 0;
}

/* Checks the header against the `room` bytes that are there, and finds the packet's own length. */
static inline enum drop ip_validate(const uint8_t *ip, enum family family, unsigned room,
				    unsigned *len)
{
	if (room < ip_fixed_header_len(family))
		return DROP_BAD_IP_HEADER;
	if (family == IPV6) {
		*len = sizeof(struct ipv6_header) + be16toh(as_ipv6(ip)->payload_length);
		return ip[0] >> 4 == 6 && *len <= room ? DROP_NONE : DROP_BAD_IP_HEADER;
	}
	*len = be16toh(as_ipv4(ip)->total_length);
	if (ip[0] < IPV4_WITHOUT_OPTIONS || ip[0] > 0x4f || *len < ipv4_header_len(ip) ||
	    *len > room)
		return DROP_BAD_IP_HEADER;
	return ipv4_checksum_is_valid(ip) ? DROP_NONE : DROP_BAD_IP_CHECKSUM;
}

/* Returns false, and changes nothing, if the TTL has run out. */
static inline bool ip_lower_ttl(uint8_t *ip, enum family family)
{
	uint8_t *ttl = family == IPV4 ? &as_ipv4(ip)->ttl : &as_ipv6(ip)->hop_limit;

	if (*ttl <= 1)
		return false;
	--*ttl;
	if (family == IPV4) {
		uint32_t checksum = (uint32_t)as_ipv4(ip)->checksum + htobe16(0x0100);

		as_ipv4(ip)->checksum = checksum + (checksum >= 0xffff);
	}
	return true;
}

/* What follows the IP header and its options or extension headers. */
struct transport {
	uint8_t protocol;
	bool is_fragment;
	bool has_header; /* false in a fragment after the first */
	uint16_t offset;
	uint16_t fragment_header; /* its offset, in an IPv6 fragment */
};

bool ipv6_find_transport(const uint8_t *ip, unsigned len, struct transport *transport);

/* For a validated packet. False if its extension headers are cut short, or too many. */
static inline bool ip_find_transport(const uint8_t *ip, enum family family, unsigned len,
				     struct transport *transport)
{
	if (family == IPV6)
		return ipv6_find_transport(ip, len, transport);

	unsigned fragment = be16toh(as_ipv4(ip)->fragment);

	*transport = (struct transport){ .protocol = as_ipv4(ip)->protocol,
					 .is_fragment = fragment & (IPV4_MORE | IPV4_OFFSET),
					 .has_header = !(fragment & IPV4_OFFSET),
					 .offset = ipv4_header_len(ip) };
	return true;
}

/* Merges the outer header's ECN into the inner packet (RFC 6040). False if it must be dropped. */
bool ip_merge_ecn(uint8_t *ip, enum ecn outer);

uint64_t checksum_bytes(const void *bytes, size_t len); /* at most 256 KiB */
void ipv4_set_checksum(uint8_t *ip);

/* Over the pseudo-header and the segment: the value for a zeroed field, or 0 if the field is right.
 */
uint16_t transport_checksum(const uint8_t *ip, uint8_t protocol, const void *segment, unsigned len);

bool udp_checksum_is_valid(const uint8_t *ip, const struct udp_header *udp);
void udp_set_checksum(const uint8_t *ip, struct udp_header *udp);

/* Writes a header without options, and returns where the payload goes. */
uint8_t *ip_write_header(uint8_t *ip, const struct address *source,
			 const struct address *destination, uint8_t protocol, uint8_t traffic_class,
			 unsigned payload_len);
