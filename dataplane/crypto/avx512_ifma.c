#include "crypto/vector/avx512.h"

#include "crypto/lanes/calls.h"
#include "crypto/lanes/grouped.h"

DEFINE_BACK_END(aead_avx512_ifma, "avx512", grouped)
