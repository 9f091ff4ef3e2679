#include "net/mss.h"

enum { TCP_HEADER_LEN = 20, TCP_LENGTH_OFFSET = 12, TCP_CHECKSUM_OFFSET = 16 };
enum { OPTION_END = 0, OPTION_NOP = 1, OPTION_MSS = 2, OPTION_MSS_LEN = 4 };

static void lower_value(uint8_t *tcp, unsigned at, uint16_t limit)
{
	uint16_t before, after = htobe16(limit), checksum;

	memcpy(&before, tcp + at, sizeof before);
	if (be16toh(before) <= limit)
		return;
	memcpy(tcp + at, &after, sizeof after);

	/* At an odd offset, each byte counts in the other half of a checksum word. */
	if (at % 2) {
		before = __builtin_bswap16(before);
		after = __builtin_bswap16(after);
	}
	memcpy(&checksum, tcp + TCP_CHECKSUM_OFFSET, sizeof checksum);
	checksum = checksum_adjust(checksum, before, after);
	memcpy(tcp + TCP_CHECKSUM_OFFSET, &checksum, sizeof checksum);
}

void clamp_mss_if_syn(uint8_t *ip, unsigned len, unsigned mtu)
{
	enum family family = ip_family(ip);
	struct transport transport;

	if (!ip_find_transport(ip, family, len, &transport) || transport.protocol != IPPROTO_TCP ||
	    !transport.has_header || len - transport.offset < TCP_HEADER_LEN)
		return;

	uint8_t *tcp = ip + transport.offset;
	unsigned end = (tcp[TCP_LENGTH_OFFSET] >> 4) * 4U, at = TCP_HEADER_LEN;

	if (!(tcp[TCP_FLAGS_OFFSET] & TCP_SYN) || end > len - transport.offset)
		return;
	while (at + OPTION_MSS_LEN <= end && tcp[at] != OPTION_END) {
		if (tcp[at] == OPTION_NOP) {
			at++;
			continue;
		}
		if (tcp[at + 1] < 2)
			return;
		if (tcp[at] == OPTION_MSS && tcp[at + 1] == OPTION_MSS_LEN)
			lower_value(tcp, at + 2,
				    mtu - ip_fixed_header_len(family) - TCP_HEADER_LEN);
		at += tcp[at + 1];
	}
}
