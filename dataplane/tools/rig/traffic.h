/* The rig's frames. They are encrypted and decrypted with libsodium, apart from the gateway's code.
 */
#pragma once

#include <rte_ether.h>

#include "net/ip.h"

#define RIG_MAC ((struct rte_ether_addr){ { 2, 0, 0, 0, 0, 1 } })

/* The headers and the label fit the smallest frame. */
enum { RIG_SMALLEST_PACKET = 46, RIG_FRAME_ROOM = 1536 };

/* The start of an inner packet's UDP payload. */
struct __attribute__((packed)) label {
	uint32_t peer, flow, sequence;
};

struct address rig_host_behind(unsigned peer);
struct address rig_endpoint(unsigned peer);

/* Each writes a frame around an inner packet of `len` bytes, and returns the frame's length. */
unsigned write_frame_to_encrypt(uint8_t *frame, struct label label, unsigned len);
unsigned write_frame_to_decrypt(uint8_t *frame, struct label label, unsigned len, uint64_t counter);

/* Neither passes for authentic. */
unsigned write_initiation_frame(uint8_t *frame);
unsigned write_arp_frame(uint8_t *frame, const char *target);

/* Each returns false unless the frame is what the gateway should have made of such a packet. */
bool read_encrypted_frame(const uint8_t *frame, unsigned frame_len, struct label *label,
			  uint64_t *counter);
bool read_decrypted_frame(const uint8_t *frame, unsigned frame_len, struct label *label);
