/* A capture's filter: a classic BPF program, which libpcap has compiled and now runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FILTER_MOST_INSTRUCTIONS = 1024, FILTER_INSTRUCTION_SIZE = 8 };

struct capture_filter;

/* Copies the program, for free(). NULL if it could loop, or is not one that libpcap can run. */
struct capture_filter *capture_filter_create(const void *program, size_t size);

/* The program may read `readable_len` bytes of a packet that has `len`. */
bool capture_filter_matches(const struct capture_filter *filter, const uint8_t *bytes,
			    unsigned readable_len, unsigned len);
