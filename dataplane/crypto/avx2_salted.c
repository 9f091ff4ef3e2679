#define SALTED 1
#include "crypto/vector/avx2.h"

#include "crypto/lanes/calls.h"
#include "crypto/lanes/stitched.h"

DEFINE_CALLS(aead_avx2_salted, stitched)
