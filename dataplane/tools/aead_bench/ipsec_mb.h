/* intel-ipsec-mb behind Penstock's interface, as a yardstick. */
#pragma once

#include "crypto/aead.h"

/* NULL if the library does not start. */
const struct aead_backend *ipsec_mb_start(void);
