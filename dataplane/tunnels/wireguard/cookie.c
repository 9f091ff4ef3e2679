#include "tunnels/wireguard/cookie.h"

#include <sodium.h>

#include "tunnels/wireguard/noise.h"

static const char LABEL_MAC1[] = "mac1----", LABEL_COOKIE[] = "cookie--";

static void labelled_key(uint8_t key[KEY_LEN], const char *label, const uint8_t public_key[KEY_LEN])
{
	noise_hash(key, label, strlen(label), public_key, KEY_LEN);
}

static struct macs *macs_of(const void *message, size_t len)
{
	return (struct macs *)((const uint8_t *)message + len - sizeof(struct macs));
}

static void make_mac1(uint8_t mac[COOKIE_LEN], const uint8_t key[KEY_LEN], const void *message,
		      size_t len)
{
	noise_mac(mac, COOKIE_LEN, key, KEY_LEN, message, len - sizeof(struct macs), NULL, 0);
}

static void make_mac2(uint8_t mac[COOKIE_LEN], const uint8_t cookie[COOKIE_LEN],
		      const void *message, size_t len)
{
	noise_mac(mac, COOKIE_LEN, cookie, COOKIE_LEN, message, len - COOKIE_LEN, NULL, 0);
}

static void make_cookie(uint8_t cookie[COOKIE_LEN], struct cookie_checker *checker,
			const struct endpoint *sender, instant_t now)
{
	if (now >= checker->secret_expires_at) {
		randombytes_buf(checker->secret, sizeof checker->secret);
		checker->secret_expires_at = now + COOKIE_LIFETIME;
	}
	noise_mac(cookie, COOKIE_LEN, checker->secret, sizeof checker->secret, sender->remote,
		  address_size(sender->family), &sender->port, sizeof sender->port);
}

void cookie_checker_init(struct cookie_checker *checker, const uint8_t own_public_key[KEY_LEN])
{
	labelled_key(checker->mac1_key, LABEL_MAC1, own_public_key);
	labelled_key(checker->reply_key, LABEL_COOKIE, own_public_key);
	checker->secret_expires_at = 0;
}

bool mac1_is_valid(const struct cookie_checker *checker, const void *message, size_t len)
{
	uint8_t expected[COOKIE_LEN];

	make_mac1(expected, checker->mac1_key, message, len);
	return crypto_verify_16(expected, macs_of(message, len)->mac1) == 0;
}

bool mac2_is_valid(struct cookie_checker *checker, const void *message, size_t len,
		   const struct endpoint *sender, instant_t now)
{
	uint8_t cookie[COOKIE_LEN], expected[COOKIE_LEN];

	if (sodium_is_zero(macs_of(message, len)->mac2, COOKIE_LEN)) /* the sender has no cookie */
		return false;
	make_cookie(cookie, checker, sender, now);
	make_mac2(expected, cookie, message, len);
	return crypto_verify_16(expected, macs_of(message, len)->mac2) == 0;
}

/* Many at once, since each drawing is a system call. They are no secret. */
static void draw_nonce(struct cookie_reply *reply)
{
	static uint8_t nonces[64][sizeof reply->nonce];
	static unsigned left;

	if (!left) {
		randombytes_buf(nonces, sizeof nonces);
		left = sizeof nonces / sizeof *nonces;
	}
	memcpy(reply->nonce, nonces[--left], sizeof reply->nonce);
}

void cookie_write_reply(struct cookie_checker *checker, const void *message, size_t len,
			const struct endpoint *sender, instant_t now, struct cookie_reply *reply)
{
	static_assert(offsetof(struct initiation, sender) == offsetof(struct response, sender), "");
	uint8_t cookie[COOKIE_LEN];

	reply->type = MESSAGE_COOKIE_REPLY;
	reply->receiver = ((const struct response *)message)->sender;
	draw_nonce(reply);
	make_cookie(cookie, checker, sender, now);
	crypto_aead_xchacha20poly1305_ietf_encrypt(
		reply->encrypted_cookie, NULL, cookie, sizeof cookie, macs_of(message, len)->mac1,
		COOKIE_LEN, NULL, reply->nonce, checker->reply_key);
}

void cookie_add_macs(struct cookie_holder *holder, const uint8_t peer_public_key[KEY_LEN],
		     void *message, size_t len, instant_t now)
{
	struct macs *macs = macs_of(message, len);
	uint8_t key[KEY_LEN];

	labelled_key(key, LABEL_MAC1, peer_public_key);
	make_mac1(macs->mac1, key, message, len);
	memcpy(holder->last_mac1, macs->mac1, COOKIE_LEN);
	holder->awaits_reply = true;
	if (now < holder->cookie_expires_at)
		make_mac2(macs->mac2, holder->cookie, message, len);
	else
		memset(macs->mac2, 0, COOKIE_LEN);
}

bool cookie_read_reply(struct cookie_holder *holder, const uint8_t peer_public_key[KEY_LEN],
		       const struct cookie_reply *reply, instant_t now)
{
	uint8_t key[KEY_LEN], cookie[COOKIE_LEN];

	labelled_key(key, LABEL_COOKIE, peer_public_key);
	if (!holder->awaits_reply ||
	    crypto_aead_xchacha20poly1305_ietf_decrypt(
		    cookie, NULL, NULL, reply->encrypted_cookie, sizeof reply->encrypted_cookie,
		    holder->last_mac1, COOKIE_LEN, reply->nonce, key) != 0)
		return false;
	memcpy(holder->cookie, cookie, COOKIE_LEN);
	holder->cookie_expires_at = now + COOKIE_LIFETIME;
	holder->awaits_reply = false;
	return true;
}
