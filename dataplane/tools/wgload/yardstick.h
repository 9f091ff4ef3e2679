/* Bare libraries on buffers in cache, in packets per second, to set a gateway's rate against. */
#ifndef YARDSTICK_H
#define YARDSTICK_H

#include <stdbool.h>

/* libsodium encrypting with ChaCha20-Poly1305, these lengths in turn. */
double sodium_rate(const unsigned *lens, unsigned len_count, double most_seconds);

/* intel-ipsec-mb's direct call for AES-128-GCM, with ESP's associated data and tag. */
double ipsec_mb_rate(unsigned len, bool encrypting);
const char *ipsec_mb_version(void);

#endif
