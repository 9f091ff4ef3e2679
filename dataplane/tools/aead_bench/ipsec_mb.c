#include "tools/aead_bench/ipsec_mb.h"

#include <intel-ipsec-mb.h>
#include <string.h>

static IMB_MGR *manager;

/* Through the job interface, with its checks of the arguments off. */
static void run_job(const struct aead_job *job, bool salted, IMB_CIPHER_DIRECTION direction,
		    uint8_t *tag)
{
	IMB_JOB *request = IMB_GET_NEXT_JOB(manager);
	uint8_t nonce[12] = { 0 };

	if (salted)
		memcpy(nonce, job->key + AEAD_KEY_LEN, AEAD_SALT_LEN);
	memcpy(nonce + AEAD_SALT_LEN, &job->counter, sizeof(job->counter));
	request->cipher_mode = IMB_CIPHER_CHACHA20_POLY1305;
	request->hash_alg = IMB_AUTH_CHACHA20_POLY1305;
	request->cipher_direction = direction;
	request->chain_order = IMB_ORDER_HASH_CIPHER;
	request->enc_keys = job->key;
	request->dec_keys = job->key;
	request->key_len_in_bytes = AEAD_KEY_LEN;
	request->iv = nonce;
	request->iv_len_in_bytes = sizeof(nonce);
	request->src = job->text;
	request->dst = job->text;
	request->cipher_start_src_offset_in_bytes = 0;
	request->hash_start_src_offset_in_bytes = 0;
	request->msg_len_to_cipher_in_bytes = job->len;
	request->msg_len_to_hash_in_bytes = job->len;
	request->u.CHACHA20_POLY1305.aad = salted ? job->text - AEAD_ASSOCIATED_ROOM : nonce;
	request->u.CHACHA20_POLY1305.aad_len_in_bytes = salted ? job->associated_len : 0;
	request->auth_tag_output = tag;
	request->auth_tag_output_len_in_bytes = AEAD_TAG_LEN;
	if (!IMB_SUBMIT_JOB_NOCHECK(manager))
		IMB_FLUSH_JOB(manager);
}

static inline void seal_each(struct aead_job *jobs, unsigned count, bool salted)
{
	for (struct aead_job *job = jobs; job < jobs + count; job++)
		run_job(job, salted, IMB_DIR_ENCRYPT, job->text + job->len);
}

static inline void open_each(struct aead_job *jobs, unsigned count, bool salted)
{
	for (struct aead_job *job = jobs; job < jobs + count; job++) {
		uint8_t tag[AEAD_TAG_LEN];

		run_job(job, salted, IMB_DIR_DECRYPT, tag);
		job->authentic = memcmp(tag, job->text + job->len, sizeof(tag)) == 0;
	}
}

static void seal_plain(struct aead_job *jobs, unsigned count)
{
	seal_each(jobs, count, false);
}

static void open_plain(struct aead_job *jobs, unsigned count)
{
	open_each(jobs, count, false);
}

static void seal_salted(struct aead_job *jobs, unsigned count)
{
	seal_each(jobs, count, true);
}

static void open_salted(struct aead_job *jobs, unsigned count)
{
	open_each(jobs, count, true);
}

const struct aead_backend *ipsec_mb_start(void)
{
	static const struct aead_backend backend = { .name = "intel-ipsec-mb",
						     .seal = seal_plain,
						     .open = open_plain,
						     .seal_salted = seal_salted,
						     .open_salted = open_salted };

	manager = alloc_mb_mgr(0);
	if (!manager)
		return NULL;
	init_mb_mgr_auto(manager, NULL);
	return imb_get_errno(manager) == 0 ? &backend : NULL;
}
