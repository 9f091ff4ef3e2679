/* The salted calls of variant.c. */
#define SALTED 1
#include VECTOR_HEADER

#include "crypto/lanes/calls.h"
#include "crypto/lanes/grouped.h"
#include "crypto/tests/variant.h"

DEFINE_VARIANT_CALLS(NAME_IN(VARIANT, stitched_salted), stitched)
DEFINE_VARIANT_CALLS(NAME_IN(VARIANT, grouped_salted), grouped)
