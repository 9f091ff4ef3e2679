/* Ways for several threads to share one key's nonces, each under the real cipher. */
#pragma once

#include "tools/rig/rig.h"

/* Mpps of all threads together. `way` is mutex, spinlock, atomic or batch; the last is Penstock's.
 */
double nonces_measure(const char *way, const struct placement *threads,
		      const struct aead_backend *aead, unsigned len);
