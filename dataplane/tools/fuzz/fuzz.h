/* What libFuzzer calls, and what it calls here. docs/trust.md describes the targets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Takes the target from the argument `--target=NAME`. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t len);

void play_sockets(const uint8_t *input, size_t len);
