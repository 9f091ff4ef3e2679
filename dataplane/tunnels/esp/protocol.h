/*
 * ESP in tunnel mode (RFC 4303), raw or in UDP (RFC 3948). Numbers are big-endian.
 *
 *     header | IV | text: an IP packet, padding, trailer | tag
 */
#pragma once

#include <string.h>

#include "net/ip.h"

struct __attribute__((packed)) esp_header {
	uint32_t spi, sequence;
};

struct __attribute__((packed)) esp_trailer {
	uint8_t padding_len, next_header;
};

enum {
	LOWEST_SPI = 256,
	ESP_SALT_LEN = 4,
	ESP_LONGEST_IV = 16,
	ESP_LONGEST_TAG = 32,
	ESP_LARGEST_BLOCK = 16,
	NAT_KEEPALIVE = 0xff, /* the whole payload of one */
};

/* Pads the packet to a multiple of `block`, a power of two, and returns the text's length. */
static inline unsigned esp_write_trailer(uint8_t *ip, enum family family, unsigned len,
					 unsigned block)
{
	static const uint8_t counting[ESP_LARGEST_BLOCK] = { 1, 2,  3,	4,  5,	6,  7,	8,
							     9, 10, 11, 12, 13, 14, 15, 16 };
	unsigned padding_len = -(len + sizeof(struct esp_trailer)) & (block - 1);

	memcpy(ip + len, counting, sizeof counting);
	*(struct esp_trailer *)(ip + len + padding_len) =
		(struct esp_trailer){ padding_len, family == IPV4 ? IPPROTO_IPIP : IPPROTO_IPV6 };
	return len + padding_len + sizeof(struct esp_trailer);
}

/* For an authentic text. Finds what room the payload has, unless the padding is wrong. */
static inline bool esp_read_trailer(const uint8_t *text, unsigned len, unsigned *room,
				    uint8_t *next_header)
{
	const struct esp_trailer *trailer = (const struct esp_trailer *)(text + len) - 1;

	if (trailer->padding_len + sizeof *trailer > len)
		return false;
	*room = len - sizeof *trailer - trailer->padding_len;
	*next_header = trailer->next_header;
	for (unsigned i = 0; i < trailer->padding_len; i++)
		if (text[*room + i] != i + 1)
			return false;
	return true;
}

/* The extended sequence number with these low bits that is nearest to the highest seen. */
static inline uint64_t esp_extend_sequence(uint64_t highest, uint32_t low)
{
	int64_t ahead = (int32_t)(low - (uint32_t)highest);

	return ahead < 0 && (uint64_t)-ahead > highest ? low : highest + ahead;
}
