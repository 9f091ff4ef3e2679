/* The parts of memif 2.0 that a server needs. DPDK installs no header for them. */
#pragma once

#include <assert.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum memif_message_type {
	MEMIF_ACK = 1,
	MEMIF_HELLO = 2,
	MEMIF_INIT = 3,
	MEMIF_ADD_REGION = 4,
	MEMIF_ADD_RING = 5,
	MEMIF_CONNECT = 6,
	MEMIF_CONNECTED = 7,
	MEMIF_DISCONNECT = 8,
};

enum {
	MEMIF_VERSION = 0x0200,
	MEMIF_COOKIE = 0x3e31f20,
	MEMIF_MODE_ETHERNET = 0,
	MEMIF_MAX_LOG2_RING_SIZE = 14,
	MEMIF_RING_FROM_CLIENT = 1,  /* in a message's flags */
	MEMIF_INTERRUPTS_MASKED = 1, /* in a ring's */
	MEMIF_MORE_FOLLOWS = 1,	     /* in a descriptor's */
};

struct __attribute__((packed)) memif_message {
	uint16_t type;
	union __attribute__((packed)) {
		struct __attribute__((packed)) {
			char name[32];
			uint16_t oldest_version, newest_version;
			uint16_t last_region, last_ring_to_client, last_ring_from_client;
			uint8_t max_log2_ring_size;
		} hello;
		struct __attribute__((packed)) {
			uint16_t version;
			uint32_t id;
			uint8_t mode;
		} init;
		struct __attribute__((packed)) {
			uint16_t index;
			uint64_t size;
		} region;
		struct __attribute__((packed)) {
			uint16_t flags;
			uint16_t index;
			uint16_t region;
			uint32_t offset;
			uint8_t log2_size;
		} ring;
		struct __attribute__((packed)) {
			char name[32];
		} connected;
		struct __attribute__((packed)) {
			uint32_t code;
			char reason[96];
		} disconnect;
		uint8_t bytes[126];
	};
};

struct memif_descriptor {
	uint16_t flags;
	uint16_t region;
	uint32_t length;
	uint32_t offset;
	uint32_t metadata;
};

/*
 * Either way, the slots from tail to head are the server's: full ones to read, or empty ones to
 * fill, whose length is then their room.
 */
struct memif_ring {
	uint32_t cookie;
	_Atomic uint16_t flags;		    /* the receiver's */
	_Atomic uint16_t head;		    /* the client's */
	_Alignas(64) _Atomic uint16_t tail; /* the server's */
	_Alignas(64) struct memif_descriptor descriptors[];
};

static_assert(sizeof(struct memif_message) == 128, "every message is this long");
static_assert(offsetof(struct memif_ring, descriptors) == 128, "two cache lines come first");
