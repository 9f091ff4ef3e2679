/* The crypto stage's ESP in software. */
#include "pipeline/crypto_esp.h"

/* Packets that go to the cipher in one call. */
struct lot {
	unsigned count;
	struct packet *packets[ESP_MOST_JOBS];
	struct esp_job jobs[ESP_MOST_JOBS];
};

static __rte_always_inline void add_to_lot(struct lot *lot, struct packet *packet)
{
	lot->packets[lot->count] = packet;
	lot->jobs[lot->count++] = (struct esp_job){ &packet->sa->cipher, packet->bytes,
						    packet->counter, packet->len, false };
}

static __rte_always_inline void frame_encrypted(struct framer *framer, struct packet *packet)
{
	const struct sa *sa = packet->sa;
	uint8_t *header = packet->bytes - esp_head_len(&sa->cipher);
	uint16_t id = packet->counter + sa->cipher.spi;

	follow_sa(framer, sa);
	packet->outcome = OUTCOME_ENCRYPTED_ESP;
	if (framer->endpoint.port)
		send_encrypted(framer, packet, header, IPPROTO_UDP, id);
	else
		send_encrypted(framer, packet, header, IPPROTO_ESP, id);
}

static void encrypt_lot(struct worker *worker, struct lot *lot)
{
	struct framer framer = { .worker = worker };

	esp_encrypt(worker->esp, lot->jobs, lot->count);
	for (unsigned i = 0; i < lot->count; i++) {
		if (likely(lot->jobs[i].succeeded))
			frame_encrypted(&framer, lot->packets[i]);
		else /* the library refused the job, and left cleartext */
			decide(lot->packets[i], ACTION_DROP, DROP_BAD_ESP);
	}
	lot->count = 0;
}

static void decrypt_lot(struct worker *worker, struct lot *lot)
{
	struct framer framer = { .worker = worker };

	esp_decrypt(worker->esp, lot->jobs, lot->count);
	for (unsigned i = 0; i < lot->count; i++) {
		enum drop reason = likely(lot->jobs[i].succeeded) ?
					   finish_decrypted(&framer, lot->packets[i]) :
					   DROP_BAD_TAG;

		if (unlikely(reason))
			decide(lot->packets[i], ACTION_DROP, reason);
	}
	lot->count = 0;
}

void crypto_stage_esp(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;
	struct lot to_encrypt, to_decrypt;

	if (unlikely(inline_nic_count))
		crypto_stage_inline(worker, batch);
	to_encrypt.count = to_decrypt.count = 0;
	for (struct packet *packet = batch->packets; packet < end; packet++) {
		if (packet->action == ACTION_ENCRYPT_ESP && prepare_to_encrypt(packet)) {
			add_to_lot(&to_encrypt, packet);
			if (to_encrypt.count == ESP_MOST_JOBS)
				encrypt_lot(worker, &to_encrypt);
		} else if (packet->action == ACTION_DECRYPT_ESP && prepare_to_decrypt(packet)) {
			add_to_lot(&to_decrypt, packet);
			if (to_decrypt.count == ESP_MOST_JOBS)
				decrypt_lot(worker, &to_decrypt);
		}
	}
	if (to_encrypt.count)
		encrypt_lot(worker, &to_encrypt);
	if (to_decrypt.count)
		decrypt_lot(worker, &to_decrypt);
}
