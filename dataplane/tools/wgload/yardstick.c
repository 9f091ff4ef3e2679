#include "yardstick.h"

#include <err.h>
#include <intel-ipsec-mb.h>
#include <sodium.h>

#include "link.h"
#include "noise.h"

static const double YARDSTICK = 0.02;

double sodium_rate(const unsigned *lens, unsigned len_count, double most_seconds)
{
	uint8_t buffer[MAX_FRAME] __rte_cache_aligned = { 0 }, key[WG_KEY_LEN] = { 1 },
				  nonce[12] = { 0 };
	uint64_t count = 0;
	double start = now(), seconds;

	do {
		for (unsigned i = 0; i < 8 * len_count; i++, count++) {
			unsigned len = lens[i % len_count];

			memcpy(nonce + 4, &count, sizeof count);
			crypto_aead_chacha20poly1305_ietf_encrypt(buffer, NULL, buffer, len, NULL,
								  0, NULL, nonce, key);
		}
		seconds = now() - start;
	} while (seconds < RTE_MIN(YARDSTICK, most_seconds));
	return count / seconds;
}

static IMB_MGR *ipsec_mb(void)
{
	static IMB_MGR *manager;

	if (!manager) {
		manager = alloc_mb_mgr(0);
		if (!manager)
			errx(2, "cannot start intel-ipsec-mb");
		init_mb_mgr_auto(manager, NULL);
	}
	return manager;
}

/*
 * A slow yardstick would flatter the gateway. So the nonce is constant and the buffers take turns:
 * no call waits for what the one before it has stored.
 */
double ipsec_mb_rate(unsigned len, bool encrypting)
{
	enum { BUFFERS = 8, TAG_LEN = 16 };
	static uint8_t buffers[BUFFERS][MAX_FRAME + RTE_CACHE_LINE_SIZE] __rte_cache_aligned;
	static const uint8_t key[16] = { 1 }, nonce[12] = { 2 }, associated[8] = { 3 };
	IMB_MGR *manager = ipsec_mb();
	aes_gcm_enc_dec_t crypt = encrypting ? manager->gcm128_enc : manager->gcm128_dec;
	struct gcm_key_data expanded __rte_cache_aligned;
	struct gcm_context_data context __rte_cache_aligned;
	uint64_t count = 0;

	IMB_AES128_GCM_PRE(manager, key, &expanded);

	double start = now(), seconds;

	do {
		for (unsigned i = 0; i < 1024; i++, count++) {
			uint8_t *text = buffers[i % BUFFERS];

			crypt(&expanded, &context, text, text, len, nonce, associated,
			      sizeof associated, text + len, TAG_LEN);
		}
		seconds = now() - start;
	} while (seconds < YARDSTICK);
	if (imb_get_errno(manager))
		errx(2, "intel-ipsec-mb: %s", imb_get_strerror(imb_get_errno(manager)));
	return count / seconds;
}

const char *ipsec_mb_version(void)
{
	return imb_get_version_str();
}
