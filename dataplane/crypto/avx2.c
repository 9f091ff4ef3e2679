#include "crypto/vector/avx2.h"

#include "crypto/lanes/calls.h"
#include "crypto/lanes/stitched.h"

DEFINE_BACK_END(aead_avx2, "avx2", stitched)
