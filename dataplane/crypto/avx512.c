/* For CPUs without IFMA, such as Skylake-SP: 16 lanes of ChaCha20 beside scalar Poly1305. */
#include "crypto/vector/avx512.h"

#include "crypto/lanes/calls.h"
#include "crypto/lanes/stitched.h"

DEFINE_BACK_END(aead_avx512, "avx512", stitched)
