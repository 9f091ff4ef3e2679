#include "packet/fragment.h"

#include <netinet/ip.h>
#include <rte_random.h>

#include "net/ip.h"
#include "packet/buffers.h"
#include "packet/drops.h"

/* The header of the next fragment. */
struct header {
	uint8_t bytes[60];
	unsigned len;
};

static struct header first_header(const uint8_t *ip)
{
	struct header header = { .len = ipv4_header_len(ip) };

	if (ip_family(ip) == IPV4) {
		memcpy(header.bytes, ip, header.len);
		return header;
	}

	struct ipv6_fragment_header extension = { .next_header = as_ipv6(ip)->next_header,
						  .id = (uint32_t)rte_rand() };

	memcpy(header.bytes, ip, sizeof(struct ipv6_header));
	memcpy(header.bytes + sizeof(struct ipv6_header), &extension, sizeof extension);
	as_ipv6(header.bytes)->next_header = IPPROTO_FRAGMENT;
	header.len = sizeof(struct ipv6_header) + sizeof extension;
	return header;
}

/* Later fragments carry only the options that ask to be copied. The rest become padding. */
static void blank_uncopied_options(struct header *header)
{
	unsigned at = sizeof(struct ipv4_header);

	while (at + 1 < header->len && header->bytes[at] != IPOPT_END) {
		uint8_t *option = header->bytes + at;
		unsigned len = option[0] == IPOPT_NOP ? 1 : option[1];

		if (!len || at + len > header->len)
			return;
		if (!IPOPT_COPIED(option[0]))
			memset(option, IPOPT_NOP, len);
		at += len;
	}
}

static void finish_header(uint8_t *ip, unsigned len, unsigned offset, bool more)
{
	if (ip_family(ip) == IPV6) {
		struct ipv6_fragment_header *extension = (void *)(as_ipv6(ip) + 1);

		as_ipv6(ip)->payload_length = htobe16(len - sizeof(struct ipv6_header));
		extension->offset_and_more = htobe16(offset | (more ? IPV6_MORE : 0));
		return;
	}

	/* The whole may itself be a fragment. */
	unsigned inherited = be16toh(as_ipv4(ip)->fragment);

	as_ipv4(ip)->total_length = htobe16(len);
	as_ipv4(ip)->fragment = htobe16((inherited + offset / 8) | (more ? IPV4_MORE : 0));
	ipv4_set_checksum(ip);
}

unsigned fragment(struct counters *counters, struct rte_mbuf *whole, unsigned mtu,
		  struct rte_mbuf **fragments, unsigned room)
{
	const uint8_t *ip = buffer_bytes(whole);
	bool is_ipv4 = ip_family(ip) == IPV4;
	struct header header = first_header(ip);
	unsigned start = is_ipv4 ? header.len : sizeof(struct ipv6_header);
	unsigned payload_len = whole->data_len - start, step = (mtu - header.len) / 8 * 8;
	unsigned base = is_ipv4 ? (be16toh(as_ipv4(ip)->fragment) & IPV4_OFFSET) * 8 : 0, made = 0;

	if (payload_len > room * step || base + payload_len > UINT16_MAX) {
		drop_with_metadata(counters, whole, DROP_CANNOT_FRAGMENT, clock_now());
		return 0;
	}
	for (unsigned offset = 0; offset < payload_len; offset += step) {
		unsigned len = RTE_MIN(step, payload_len - offset);
		struct rte_mbuf *piece = buffer_allocate(header.len + len);

		if (!piece) {
			rte_pktmbuf_free_bulk(fragments, made);
			drop_with_metadata(counters, whole, DROP_NO_BUFFER, clock_now());
			return 0;
		}
		*metadata_of(piece) = *metadata_of(whole);
		memcpy(buffer_bytes(piece), header.bytes, header.len);
		memcpy(buffer_bytes(piece) + header.len, ip + start + offset, len);
		finish_header(buffer_bytes(piece), header.len + len, offset,
			      offset + len < payload_len);
		fragments[made++] = piece;
		if (is_ipv4 && !offset)
			blank_uncopied_options(&header);
	}
	count(&counters->created, made);
	consume(counters, whole);
	return made;
}
