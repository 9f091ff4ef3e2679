/*
 * What the stages ask of a tunnel protocol. The stages have the loops, and all that protocols do
 * alike. A protocol's classify.h, crypto.h and commit.h have the rest: inline functions with these
 * names after its prefix, which pipeline/protocols.h compiles into the loops. A `key` is whatever
 * it encrypts or decrypts under.
 *
 * classify.h
 *   may_be_raw         whether its messages can travel without UDP
 *   has_narrow_window  whether one pipeline instance must encrypt all of a tunnel's packets
 *   choose_key         fills in a `struct sender` for cleartext, or says why it cannot
 *   carries            whether a key may carry this cleartext
 *   next_counter       a key's one source of nonces
 *   recognises         whether a message for the gateway is its own
 *   is_for_linux       whether a daemon is to have it, even so
 *   find_key           the message's key; or NULL, having taken the buffer; or a reason to drop it
 *   names_key          whether another message is data under the same key
 *   read_header        where the message's text is, and its counter
 *   prefetch_to_encrypt, prefetch_to_decrypt   the keys of a burst that has many
 *
 * crypto.h
 *   tunnel_of, claimant_of, overhead_of   a key
 *   read_path          a key's far end; returns the local port
 *   pad, unpad         the text around an IP packet
 *   add_job, encrypt_jobs, decrypt_jobs, was_encrypted, was_decrypted   the cipher
 *   write_header       returns the start of the message
 *   outer_id           for the outer IPv4 header
 *   excuses            whether a decrypted packet that failed its address checks may pass
 *   is_for_outside     whether one is for an outside address that the tunnel protects
 *   uses_nics, leave_to_nic, nic_verdict   the cipher in a NIC
 *
 * commit.h
 *   window_of          a key's replay window
 *   note_sent, note_received   what a run of packets means for its key; they return its counters
 *   prefetch_notes     what those two change
 *   note_drop          what a dropped one does
 *   name_key           in a drop's sample
 */
#pragma once

#include "packet/buffers.h"
#include "packet/worker.h"
#include "policy/sources.h"

/* An IP packet that has been validated, and the buffer that it is in. */
struct ip_packet {
	struct rte_mbuf *buffer;
	uint8_t *ip;
	unsigned len;
	enum family family;
};

/* The far end that the classify stage last sent to. The next packet is often for it too. */
struct sender {
	route_t claim; /* 0 unless the key may be used again */
	unsigned mtu;  /* 0 if it is not known */
	void *key;
	instant_t patience; /* with DROP_HANDSHAKE_TIMEOUT: how long the packet may wait first */
};

/* What follows the outer headers of a whole packet for the gateway. */
struct message {
	struct ip_packet packet;
	const struct udp_header *udp; /* or NULL */
	uint8_t *bytes;
	unsigned len;
	uint8_t ip_protocol;
	const void *listener; /* what recognises() leaves for find_key() */
};

struct message_layout {
	uint64_t counter;
	unsigned head_len, text_len;
};

/* What an authentic text holds. */
struct inner {
	bool is_empty; /* a keepalive, or a dummy */
	enum family family;
	unsigned room; /* what follows the IP packet in it is padding */
};

enum nic_verdict { NIC_UNTOUCHED, NIC_AUTHENTIC, NIC_FORGED };

/* What packets in a row under one key add up to. */
struct run {
	uint64_t packets, bytes;
	const struct packet *latest;
	uint64_t highest; /* in the replay window after them, if they were received */
};
