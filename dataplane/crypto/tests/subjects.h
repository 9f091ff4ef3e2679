/* What the tests run on: every back end, and the emulations of the AVX-512 ones. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "crypto/backends.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The back end of the running group of tests. */
extern const struct aead_backend *subject;

/* Runs the tests on each loop of a subject. Returns an exit status: 77 if this CPU cannot. */
int test_subject(const char *name, const struct CMUnitTest *tests, size_t count);

/* Seeded, so that every run sees the same. */
uint64_t random_word(void);
void random_bytes(void *to, size_t len);
