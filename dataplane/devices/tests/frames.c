#include "devices/tests/frames.h"

#include <netinet/in.h>
#include <string.h>

static uint32_t sum(const uint8_t *bytes, uint32_t length, uint32_t total)
{
	for (uint32_t i = 0; i < length; i++)
		total += i % 2 ? bytes[i] : bytes[i] << 8;
	while (total >> 16)
		total = (total & 0xffff) + (total >> 16);
	return total;
}

static void put16(uint8_t *at, uint32_t value)
{
	at[0] = (uint8_t)(value >> 8);
	at[1] = (uint8_t)value;
}

/* Frames are built from the inside out. */
static uint8_t *prepend(struct frame *frame, uint32_t size)
{
	memmove(frame->bytes + size, frame->bytes, frame->length);
	frame->length += size;
	frame->offload.csum_start += size;
	return memset(frame->bytes, 0, size);
}

static const uint8_t addresses[32] = { 0xfd, 1, 2, 3, 0xfe, 0xdc, [15] = 1, 0xfd, [31] = 2 };

static void add_checksum(struct frame *frame, bool ipv6, bool udp, bool partial)
{
	uint32_t protocol = udp ? IPPROTO_UDP : IPPROTO_TCP;
	uint32_t pseudo = sum(addresses, ipv6 ? 32 : 8, protocol + frame->length);
	uint32_t whole = 0xffff - sum(frame->bytes, frame->length, pseudo);

	put16(frame->bytes + (udp ? 6 : 16), partial ? pseudo : udp && !whole ? 0xffff : whole);
}

static void add_udp(struct frame *frame)
{
	uint8_t *udp = prepend(frame, 8);

	put16(udp, 1000);
	put16(udp + 2, 4789);
	put16(udp + 4, frame->length);
}

static void add_tcp(struct frame *frame, struct slice slice, bool options)
{
	uint32_t size = options ? 32 : 20;
	uint32_t sequence = 0xfffff000 + slice.offset;
	uint8_t *tcp = prepend(frame, size);

	put16(tcp + 4, sequence >> 16);
	put16(tcp + 6, sequence);
	tcp[12] = (uint8_t)(size / 4 << 4);
	tcp[13] = slice.flags;
	memset(tcp + 20, 1, size - 20);
}

static void add_ipv4(struct frame *frame, uint8_t protocol, bool options, uint16_t index)
{
	uint32_t size = options ? 28 : 20;
	uint8_t *ip = prepend(frame, size);

	ip[0] = (uint8_t)(0x40 | size / 4);
	put16(ip + 2, frame->length);
	put16(ip + 4, 0xfffe + index);
	ip[8] = 64;
	ip[9] = protocol;
	memcpy(ip + 12, addresses, 8);
	memset(ip + 20, 1, size - 20);
	put16(ip + 10, ~sum(ip, size, 0));
}

static void add_ipv6(struct frame *frame, uint8_t protocol, bool options)
{
	if (options) {
		memcpy(prepend(frame, 16), (uint8_t[]){ protocol, 1 }, 2);
		prepend(frame, 8)[0] = IPPROTO_DSTOPTS;
		protocol = IPPROTO_HOPOPTS;
	}

	uint8_t *ip = prepend(frame, 40);

	ip[0] = 0x60;
	put16(ip + 4, frame->length - 40);
	ip[6] = protocol;
	memcpy(ip + 8, addresses, 32);
}

static void add_ip_and_ethernet(struct frame *frame, struct shape shape, uint16_t index)
{
	uint8_t protocol = shape.udp ? IPPROTO_UDP : IPPROTO_TCP;

	if (shape.ipv6)
		add_ipv6(frame, protocol, shape.options);
	else
		add_ipv4(frame, protocol, shape.options, index);
	put16(prepend(frame, 2), shape.ipv6 ? 0x86dd : 0x0800);
	if (shape.vlan)
		put16(prepend(frame, 4), 0x8100);
	prepend(frame, 12);
}

void build(struct frame *frame, struct shape shape, struct slice slice)
{
	frame->length = slice.length;
	for (uint32_t i = 0; i < slice.length; i++)
		frame->bytes[i] = (uint8_t)((slice.offset + i) * 2654435761U >> 24);
	if (shape.udp)
		add_udp(frame);
	else
		add_tcp(frame, slice, shape.options);
	add_checksum(frame, shape.ipv6, shape.udp, shape.partial);
	frame->offload = (struct virtio_net_hdr){
		.flags = shape.partial ? VIRTIO_NET_HDR_F_NEEDS_CSUM : 0,
		.csum_offset = shape.udp ? 6 : 16,
	};
	add_ip_and_ethernet(frame, shape, slice.index);
	if (shape.tunnel) {
		struct shape outer = { .udp = true, .ipv6 = shape.tunnel == VXLAN_IPV6_SUMMED };

		prepend(frame, 8)[0] = 8;
		add_udp(frame);
		if (outer.ipv6)
			add_checksum(frame, true, true, false);
		add_ip_and_ethernet(frame, outer, slice.index);
	}
}
