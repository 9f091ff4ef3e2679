/*
 * Each call first lays out what all its jobs need, and then runs them. A library's wide loads
 * would otherwise wait for the narrow stores just before them.
 */
#include "tunnels/esp/cipher.h"

#include <assert.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tunnels/esp/schedule.h"

static_assert(sizeof(struct esp_header) + sizeof(uint64_t) == AEAD_ASSOCIATED_ROOM,
	      "ChaCha's associated data takes the place of the header and the IV");

enum { IVS_AT_ONCE = 256 };
/* The CPU's own prefetcher takes over in a jumbo frame. */
enum { JOBS_AHEAD = 2, MOST_PREFETCHED = 1536 };
/* The round keys, and the first eight powers of the hash key. */
enum { USUAL_GCM_KEY_LEN = AES_ROUND_KEYS_LEN + 8 * 16 };

struct scratch {
	uint8_t nonce[16], associated[AEAD_ASSOCIATED_ROOM];
	uint8_t computed_tag[ESP_LONGEST_TAG], received_tag[ESP_LONGEST_TAG];
};

struct esp_engine {
	struct scratch scratch[ESP_MOST_JOBS];
	struct aead_job chacha_jobs[ESP_MOST_JOBS];
	struct gcm_context_data gcm_context;
	const struct aead_backend *aead;
	IMB_MGR *manager;
	unsigned ivs_left;
	uint8_t ivs[IVS_AT_ONCE][ESP_LONGEST_IV];
};

struct esp_engine *esp_engine_create(const struct aead_backend *aead)
{
	struct esp_engine *engine = allocate_aligned(sizeof *engine);

	engine->aead = aead;
	engine->manager = esp_manager_create();
	return engine;
}

void esp_engine_destroy(struct esp_engine *engine)
{
	if (engine->manager) {
		sodium_memzero(engine->manager, imb_get_mb_mgr_size());
		free_mb_mgr(engine->manager);
	}
	sodium_memzero(engine, sizeof *engine);
	free(engine);
}

static __rte_always_inline bool is_gcm(const struct esp_cipher *cipher)
{
	return cipher->algorithm <= ESP_AES_256_GCM;
}

static __rte_always_inline uint8_t *iv_of(const struct esp_job *job)
{
	return job->text - sizeof(uint64_t);
}

static __rte_always_inline void write_header(const struct esp_job *job, unsigned iv_len)
{
	*((struct esp_header *)(job->text - iv_len) - 1) =
		(struct esp_header){ job->cipher->spi, htobe32(job->sequence) };
}

/* The sequence number is the IV, as it never repeats under a key. */
static __rte_always_inline void write_aead_head(const struct esp_job *job)
{
	uint64_t iv = htobe64(job->sequence);

	write_header(job, sizeof iv);
	memcpy(iv_of(job), &iv, sizeof iv);
}

static __rte_always_inline unsigned associated_len(const struct esp_cipher *cipher)
{
	return sizeof(struct esp_header) + cipher->has_esn * sizeof(uint32_t);
}

static __rte_always_inline void write_associated(uint8_t *out, const struct esp_job *job)
{
	uint32_t high = htobe32(job->sequence >> 32), low = htobe32(job->sequence);
	bool has_esn = job->cipher->has_esn;
	uint32_t words[4] = { job->cipher->spi, has_esn ? high : low, has_esn ? low : 0, 0 };

	memcpy(out, words, sizeof words);
}

static __rte_always_inline void lay_out_gcm(struct scratch *scratch, const struct esp_job *job)
{
	memcpy(scratch->nonce, job->cipher->salt, ESP_SALT_LEN);
	memcpy(scratch->nonce + ESP_SALT_LEN, iv_of(job), sizeof(uint64_t));
	write_associated(scratch->associated, job);
}

/* A NIC leaves the text in memory, and with many tunnels the keys are there too. */
static __rte_always_inline void prefetch_job(const struct esp_job *job)
{
	const unsigned len = RTE_MIN(job->len, (uint32_t)MOST_PREFETCHED);

	for (unsigned at = RTE_CACHE_LINE_SIZE; at < len; at += RTE_CACHE_LINE_SIZE)
		__builtin_prefetch(job->text + at, 1);
	if (job->cipher != job[-1].cipher)
		for (unsigned at = 0; at < USUAL_GCM_KEY_LEN; at += RTE_CACHE_LINE_SIZE)
			__builtin_prefetch((const uint8_t *)job->cipher->schedule + at);
}

static __rte_always_inline void run_gcm(struct esp_engine *engine, const struct esp_job *jobs,
					unsigned count, unsigned i, bool encrypts, uint8_t *tag)
{
	const struct scratch *scratch = &engine->scratch[i];
	const IMB_MGR *manager = engine->manager;
	const struct esp_job *job = &jobs[i];
	bool is_128 = job->cipher->algorithm == ESP_AES_128_GCM;
	aes_gcm_enc_dec_t run = encrypts ? (is_128 ? manager->gcm128_enc : manager->gcm256_enc) :
					   (is_128 ? manager->gcm128_dec : manager->gcm256_dec);

	if (i + JOBS_AHEAD < count)
		prefetch_job(job + JOBS_AHEAD);
	run(&job->cipher->schedule->gcm, &engine->gcm_context, job->text, job->text, job->len,
	    scratch->nonce, scratch->associated, associated_len(job->cipher), tag, AEAD_TAG_LEN);
}

static struct aead_job lay_out_chacha(const struct esp_job *job)
{
	struct aead_job laid = { job->text, job->cipher->schedule->chacha, .len = job->len,
				 .associated_len = associated_len(job->cipher) };

	memcpy(&laid.counter, iv_of(job), sizeof laid.counter);
	write_associated(job->text - AEAD_ASSOCIATED_ROOM, job);
	return laid;
}

static void write_cbc_head(struct esp_engine *engine, const struct esp_job *job)
{
	if (!engine->ivs_left) {
		randombytes_buf(engine->ivs, sizeof engine->ivs);
		engine->ivs_left = IVS_AT_ONCE;
	}
	write_header(job, ESP_LONGEST_IV);
	memcpy(job->text - ESP_LONGEST_IV, engine->ivs[--engine->ivs_left], ESP_LONGEST_IV);
}

static void note_completion(const IMB_JOB *done)
{
	((struct esp_job *)done->user_data)->succeeded = done->status == IMB_STATUS_COMPLETED;
}

/* The high half of an extended sequence number is hashed from where the tag lies. */
static void submit_cbc(IMB_MGR *manager, struct esp_job *job, bool encrypts, uint8_t *tag)
{
	const struct esp_cipher *cipher = job->cipher;
	const union esp_schedule *schedule = cipher->schedule;
	uint32_t high = htobe32(job->sequence >> 32);
	unsigned head_len = esp_head_len(cipher);
	IMB_JOB *request = IMB_GET_NEXT_JOB(manager);

	memcpy(job->text + job->len, &high, sizeof high);
	*request = (IMB_JOB){
		.cipher_mode = IMB_CIPHER_CBC,
		.cipher_direction = encrypts ? IMB_DIR_ENCRYPT : IMB_DIR_DECRYPT,
		.chain_order = encrypts ? IMB_ORDER_CIPHER_HASH : IMB_ORDER_HASH_CIPHER,
		.enc_keys = schedule->cbc.encrypting,
		.dec_keys = schedule->cbc.decrypting,
		.key_len_in_bytes = schedule->cbc.key_len,
		.iv = job->text - cipher->iv_len,
		.iv_len_in_bytes = cipher->iv_len,
		.src = job->text - head_len,
		.dst = job->text,
		.cipher_start_src_offset_in_bytes = head_len,
		.msg_len_to_cipher_in_bytes = job->len,
		.hash_alg = schedule->cbc.hash,
		.u.HMAC = { schedule->cbc.inner, schedule->cbc.outer },
		.msg_len_to_hash_in_bytes = head_len + job->len + cipher->has_esn * sizeof high,
		.auth_tag_output = tag,
		.auth_tag_output_len_in_bytes = cipher->tag_len,
		.user_data = job,
	};
	for (IMB_JOB *done = IMB_SUBMIT_JOB(manager); done; done = IMB_GET_COMPLETED_JOB(manager))
		note_completion(done);
}

static void finish_cbc(IMB_MGR *manager)
{
	for (IMB_JOB *done = IMB_FLUSH_JOB(manager); done; done = IMB_FLUSH_JOB(manager))
		note_completion(done);
}

/* In constant time. Tags are whole words. */
static __rte_always_inline bool tags_agree(const uint8_t *a, const uint8_t *b, unsigned len)
{
	uint64_t difference = 0;

	for (unsigned i = 0; i < len; i += sizeof difference) {
		uint64_t x, y;

		memcpy(&x, a + i, sizeof x);
		memcpy(&y, b + i, sizeof y);
		difference |= x ^ y;
		__asm__("" : "+r"(difference)); /* so the compiler cannot stop early */
	}
	return !difference;
}

void esp_encrypt(struct esp_engine *engine, struct esp_job *jobs, unsigned count)
{
	unsigned chacha_count = 0;
	bool has_cbc = false;

	for (unsigned i = 0; i < count; i++) {
		struct esp_job *job = &jobs[i];

		job->succeeded = job->cipher->algorithm != ESP_AES_CBC;
		if (likely(is_gcm(job->cipher))) {
			write_aead_head(job);
			lay_out_gcm(&engine->scratch[i], job);
		} else if (job->cipher->algorithm == ESP_CHACHA20_POLY1305) {
			write_aead_head(job);
			engine->chacha_jobs[chacha_count++] = lay_out_chacha(job);
		} else {
			write_cbc_head(engine, job);
			submit_cbc(engine->manager, job, true, job->text + job->len);
			has_cbc = true;
		}
	}
	if (chacha_count)
		engine->aead->seal_salted(engine->chacha_jobs, chacha_count);
	if (has_cbc)
		finish_cbc(engine->manager);
	for (unsigned i = 0; i < count; i++) {
		const struct esp_job *job = &jobs[i];

		if (likely(is_gcm(job->cipher)))
			run_gcm(engine, jobs, count, i, true, job->text + job->len);
		else if (job->cipher->algorithm == ESP_CHACHA20_POLY1305)
			write_aead_head(job);
	}
}

void esp_decrypt(struct esp_engine *engine, struct esp_job *jobs, unsigned count)
{
	const struct aead_job *decrypted = engine->chacha_jobs;
	unsigned chacha_count = 0;
	bool has_cbc = false;

	for (unsigned i = 0; i < count; i++) {
		struct scratch *scratch = &engine->scratch[i];
		struct esp_job *job = &jobs[i];

		job->succeeded = false;
		if (likely(is_gcm(job->cipher))) {
			lay_out_gcm(scratch, job);
		} else if (job->cipher->algorithm == ESP_CHACHA20_POLY1305) {
			engine->chacha_jobs[chacha_count++] = lay_out_chacha(job);
		} else {
			memcpy(scratch->received_tag, job->text + job->len, ESP_LONGEST_TAG);
			submit_cbc(engine->manager, job, false, scratch->computed_tag);
			has_cbc = true;
		}
	}
	if (chacha_count)
		engine->aead->open_salted(engine->chacha_jobs, chacha_count);
	if (has_cbc)
		finish_cbc(engine->manager);
	for (unsigned i = 0; i < count; i++)
		if (likely(is_gcm(jobs[i].cipher)))
			run_gcm(engine, jobs, count, i, false, engine->scratch[i].computed_tag);
	for (unsigned i = 0; i < count; i++) {
		const struct scratch *scratch = &engine->scratch[i];
		struct esp_job *job = &jobs[i];

		if (likely(is_gcm(job->cipher)))
			job->succeeded = tags_agree(scratch->computed_tag, job->text + job->len,
						    AEAD_TAG_LEN);
		else if (job->cipher->algorithm == ESP_CHACHA20_POLY1305)
			job->succeeded = decrypted++->authentic;
		else
			job->succeeded &= tags_agree(scratch->computed_tag, scratch->received_tag,
						     job->cipher->tag_len);
	}
}
