/*
 * A small value that threads replace and read without ever waiting. It is an array of words: a
 * version, which is odd during a write and 0 before the first, and then the value.
 */
#pragma once

#include <string.h>

#include "base/atomics.h"

#define SEQLOCK_WORDS(type) (1 + (sizeof(type) + sizeof(uint64_t) - 1) / sizeof(uint64_t))

static inline size_t seqlock_bytes_in_word(size_t size, size_t offset)
{
	return size - offset < sizeof(uint64_t) ? size - offset : sizeof(uint64_t);
}

/* Does nothing if another thread is writing: its value is as new. */
static inline void seqlock_write(_Atomic uint64_t *words, const void *value, size_t size)
{
	uint64_t version = peek(words);

	if (version % 2 || !atomic_compare_exchange_strong(words, &version, version + 1))
		return;
	atomic_thread_fence(memory_order_release);
	for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)value + offset, seqlock_bytes_in_word(size, offset));
		poke(&words[1 + offset / sizeof word], word);
	}
	publish(words, version + 2);
}

/* False if there is no value yet, or if it is being replaced just now. */
static inline bool seqlock_read(const _Atomic uint64_t *words, void *value, size_t size)
{
	uint64_t version = acquire(words);

	for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t word = peek(&words[1 + offset / sizeof word]);

		memcpy((char *)value + offset, &word, seqlock_bytes_in_word(size, offset));
	}
	atomic_thread_fence(memory_order_acquire);
	return version && version % 2 == 0 && peek(words) == version;
}
