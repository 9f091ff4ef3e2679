#define SALTED 1
#include "crypto/vector/avx512.h"

#include "crypto/lanes/calls.h"
#include "crypto/lanes/grouped.h"

DEFINE_CALLS(aead_avx512_ifma_salted, grouped)
