/* The two MACs on handshake messages, and the cookies that prove an address under load. */
#pragma once

#include <stddef.h>

#include "net/endpoint.h"
#include "tunnels/wireguard/protocol.h"

/* A tunnel's side, for the messages that it receives. */
struct cookie_checker {
	uint8_t mac1_key[KEY_LEN], reply_key[KEY_LEN], secret[KEY_LEN];
	instant_t secret_expires_at;
};

/* A peer's side, for the messages that we send to it. */
struct cookie_holder {
	uint8_t cookie[COOKIE_LEN], last_mac1[COOKIE_LEN];
	instant_t cookie_expires_at;
	bool awaits_reply;
};

/* A message is an initiation or a response, of its exact length. */
void cookie_checker_init(struct cookie_checker *checker, const uint8_t own_public_key[KEY_LEN]);
bool mac1_is_valid(const struct cookie_checker *checker, const void *message, size_t len);
bool mac2_is_valid(struct cookie_checker *checker, const void *message, size_t len,
		   const struct endpoint *sender, instant_t now);
void cookie_write_reply(struct cookie_checker *checker, const void *message, size_t len,
			const struct endpoint *sender, instant_t now, struct cookie_reply *reply);

void cookie_add_macs(struct cookie_holder *holder, const uint8_t peer_public_key[KEY_LEN],
		     void *message, size_t len, instant_t now);
bool cookie_read_reply(struct cookie_holder *holder, const uint8_t peer_public_key[KEY_LEN],
		       const struct cookie_reply *reply, instant_t now);
