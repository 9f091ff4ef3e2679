/* WireGuard's messages. A sound one is made, and the step's bytes are laid over it by XOR. */
#include <sodium.h>

#include "tools/fuzz/steps.h"

static unsigned number_of(const struct step *step, unsigned count)
{
	return (step->choice & WHICH) % count;
}

static struct noise_peer the_gateway(void)
{
	struct noise_peer gateway = { 0 };

	memcpy(gateway.public_key, site.tunnel->identity.public_key, KEY_LEN);
	return gateway;
}

/* With the latest cookie, if that was for this message. */
static void add_macs(void *message, unsigned len)
{
	const uint8_t *key = site.tunnel->identity.public_key;
	struct cookie_holder holder = { 0 };

	cookie_add_macs(&holder, key, message, len, clock_now());
	if (cookie_read_reply(&holder, key, &wires.last_cookie_reply, clock_now()))
		cookie_add_macs(&holder, key, message, len, clock_now());
}

static void send_damaged(const struct step *step, const void *message, unsigned len)
{
	for (unsigned i = 0; i < len; i++)
		step->bytes[i] ^= ((const uint8_t *)message)[i];
	if (len != sizeof(struct cookie_reply) && !(step->flags & KEEPS_CHECKSUMS))
		add_macs(step->bytes, len);
	wires.may_reach_inside = true;
	send_outer(step, LISTEN_PORT, step->bytes, len);
}

void any_message(const struct step *step)
{
	struct transport_header *header = (void *)step->bytes;
	const struct keypair *keypair = site.peers[number_of(step, PEERS)]->current;
	bool has_macs =
		step->len == sizeof(struct initiation) || step->len == sizeof(struct response);

	if (keypair && !(step->flags & KEEPS_ADDRESSES))
		header->receiver = keypair->local_index;
	if (has_macs && !(step->flags & KEEPS_CHECKSUMS))
		add_macs(step->bytes, step->len);
	send_outer(step, LISTEN_PORT, step->bytes, step->len);
}

/* These two are costly, so their repeats are copies. */
void initiation(const struct step *step)
{
	static struct initiation message = { .type = MESSAGE_INITIATION };
	const uint8_t timestamp[TIMESTAMP_LEN] = { step->flags & (IS_IPV6 | KEEPS_ADDRESSES), 1 };
	struct noise_peer gateway = the_gateway();
	struct noise noise;

	if (!step->round)
		noise_write_initiation(&noise, &site.far_ends[number_of(step, PEERS + 1)], &gateway,
				       timestamp, &message);
	send_damaged(step, &message, sizeof message);
}

void response(const struct step *step)
{
	static struct response message;
	const struct identity *self = &site.far_ends[number_of(step, PEERS)];
	const struct initiation *call = &wires.last_initiation;
	struct noise_peer gateway = the_gateway();
	uint8_t initiator[KEY_LEN], timestamp[TIMESTAMP_LEN];
	struct transport_keys keys;
	struct noise noise;

	if (!step->round) {
		message = (struct response){ .type = MESSAGE_RESPONSE, .receiver = call->sender };
		if (call->type && noise_read_initiator(&noise, self, call, initiator) &&
		    noise_read_timestamp(&noise, self, &gateway, call, timestamp))
			noise_write_response(&noise, &gateway, &message, &keys);
	}
	send_damaged(step, &message, sizeof message);
}

void cookie_reply(const struct step *step)
{
	struct cookie_checker checker;
	struct cookie_reply message;

	cookie_checker_init(&checker, site.far_ends[number_of(step, PEERS)].public_key);
	cookie_write_reply(&checker, &wires.last_initiation, sizeof wires.last_initiation,
			   &(struct endpoint){ 0 }, clock_now(), &message);
	send_damaged(step, &message, sizeof message);
}

/* The step is the counter's distance from the highest, in two bytes, and the inner packet. */
void encrypted_by_peer(const struct step *step)
{
	const struct peer *peer = site.peers[number_of(step, PEERS)];
	const struct keypair *other = peer->next ? peer->next : peer->previous;
	const struct keypair *keypair = step->choice & OTHERWISE ? other : peer->current;
	struct step inner = *step;
	int16_t ahead;

	if (!keypair || step->len < sizeof ahead)
		return;
	memcpy(&ahead, step->bytes, sizeof ahead);
	inner.bytes += sizeof ahead;
	inner.len -= sizeof ahead;
	mend_packet(&inner);

	struct transport_header *header = (struct transport_header *)inner.bytes - 1;
	uint64_t counter = keypair->window.highest + 1 + ahead + step->round;
	uint8_t nonce[crypto_aead_chacha20poly1305_IETF_NPUBBYTES] = { 0 };

	*header = (struct transport_header){ MESSAGE_TRANSPORT, keypair->local_index, counter };
	memcpy(nonce + sizeof nonce - sizeof counter, &counter, sizeof counter);
	crypto_aead_chacha20poly1305_ietf_encrypt(inner.bytes, NULL, inner.bytes, inner.len, NULL,
						  0, NULL, nonce, keypair->keys.receive);
	wires.may_reach_inside = true;
	send_outer(step, LISTEN_PORT, (uint8_t *)header, inner.len + TRANSPORT_OVERHEAD);
}
