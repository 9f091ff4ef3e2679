/* Builds TCP and UDP frames of any shape, sharing no code with what it tests. */
#pragma once

#include <linux/virtio_net.h>
#include <stdbool.h>
#include <stdint.h>

enum { LONGEST = 66000, FIN = 0x01, PSH = 0x08, ACK = 0x10, CWR = 0x80 };
enum tunnel { NO_TUNNEL, VXLAN_IPV4_UNSUMMED, VXLAN_IPV6_SUMMED };

struct shape {
	bool ipv6, udp, options, vlan;
	bool partial; /* as a sender leaves it; else as some NICs merge it */
	enum tunnel tunnel;
};

/* A part of one endless stream; `index` counts the IPv4 identification up. */
struct slice {
	uint32_t offset, length;
	uint16_t index;
	uint8_t flags;
};

struct frame {
	uint8_t bytes[LONGEST];
	uint32_t length;
	struct virtio_net_hdr offload;
};

void build(struct frame *frame, struct shape shape, struct slice slice);
