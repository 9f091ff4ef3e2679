/* Keys in the form that the libraries take. Only keys.c and cipher.c look inside. */
#pragma once

#include <intel-ipsec-mb.h>
#include <stdalign.h>

#include "tunnels/esp/cipher.h"

enum { AES_ROUND_KEYS_LEN = 15 * 16 };

union esp_schedule {
	alignas(64) struct gcm_key_data gcm;
	uint8_t chacha[AEAD_KEY_LEN + AEAD_SALT_LEN];
	struct {
		uint8_t encrypting[AES_ROUND_KEYS_LEN], decrypting[AES_ROUND_KEYS_LEN];
		/* The hash's state after the padded key. */
		uint8_t inner[IMB_SHA512_DIGEST_SIZE_IN_BYTES],
			outer[IMB_SHA512_DIGEST_SIZE_IN_BYTES];
		unsigned key_len;
		IMB_HASH_ALG hash;
	} cbc;
};

/* NULL on a CPU that the library cannot use. A manager serves one thread. */
IMB_MGR *esp_manager_create(void);
