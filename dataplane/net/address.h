/* IP addresses and prefixes of either family. Unused bytes are zero, so memcmp() compares them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum family { IPV4, IPV6, FAMILIES };

struct address {
	uint8_t bytes[16];
	uint8_t family;
};

struct prefix {
	struct address address;
	uint8_t length;
};

/* IPv4 addresses in a row, as numbers. Zeroed, it is empty; 255.255.255.255 is never in it. */
struct ipv4_range {
	uint32_t first, size;
};

enum { ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN };

static inline unsigned address_size(enum family family)
{
	return family == IPV4 ? 4 : 16;
}

static inline uint32_t ipv4_number(const uint8_t bytes[4])
{
	uint32_t word;

	memcpy(&word, bytes, sizeof word);
	return ntohl(word);
}

static inline struct ipv4_range ipv4_range_of(uint32_t first, uint32_t last)
{
	return (struct ipv4_range){ first, last < first ? 0 : last - first + (last < UINT32_MAX) };
}

static inline bool ipv4_range_has(struct ipv4_range range, const uint8_t bytes[4])
{
	return ipv4_number(bytes) - range.first < range.size;
}

static inline int socket_family(enum family family)
{
	return family == IPV4 ? AF_INET : AF_INET6;
}

static inline struct address address_from(enum family family, const void *bytes)
{
	struct address address = { .family = family };

	if (family == IPV4)
		memcpy(address.bytes, bytes, 4);
	else
		memcpy(address.bytes, bytes, 16);
	return address;
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
	return !memcmp(a, b, sizeof *a);
}

static inline struct prefix host_prefix(const struct address *address)
{
	return (struct prefix){ *address, 8 * address_size(address->family) };
}

static inline bool is_unspecified(enum family family, const uint8_t *bytes)
{
	static const uint8_t zero[16];

	return family == IPV4 ? !memcmp(bytes, zero, 4) : !memcmp(bytes, zero, 16);
}

/* For IPv4, the reserved range and the broadcast address too. */
static inline bool is_multicast(enum family family, const uint8_t *bytes)
{
	return family == IPV4 ? bytes[0] >= 224 : bytes[0] == 0xff;
}

static inline bool is_link_local(enum family family, const uint8_t *bytes)
{
	if (family == IPV4)
		return bytes[0] == 169 && bytes[1] == 254;
	return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

/* Whether it can name one host: not unspecified, loopback, IPv4-mapped or multicast. */
static inline bool is_host_address(enum family family, const uint8_t *bytes)
{
	if (family == IPV4)
		return bytes[0] != 0 && bytes[0] != 127 && bytes[0] < 224;
	return (bytes[0] || bytes[1]) && bytes[0] != 0xff;
}

/* Whether a router may forward a packet from or to it. */
static inline bool is_routable(enum family family, const uint8_t *bytes)
{
	return is_host_address(family, bytes) && !is_link_local(family, bytes);
}

struct prefix prefix_of(const struct address *address, unsigned length); /* clears the host bits */
bool prefix_contains(const struct prefix *prefix, const struct address *address);
int prefix_compare(const void *a, const void *b);

bool address_parse(const char *text, struct address *address);
bool prefix_parse(const char *text, struct prefix *prefix);
const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
