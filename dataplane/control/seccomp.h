/* Turns a list of system calls into a seccomp filter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { MAX_CONDITIONS = 2 };

/* It holds if the bits `mask` of one argument's low word are `value`; with no mask, always. */
struct syscall_condition {
	unsigned argument;
	uint32_t mask, value;
};

struct syscall_rule {
	int number;
	struct syscall_condition conditions[MAX_CONDITIONS]; /* all must hold */
	int quiet_error; /* if not 0, the call fails with this and is not reported */
};

// clang-format off
#define ALLOW(call) { .number = SYS_##call }
#define ALLOW_BITS(call, index, bits, wanted) \
	{ .number = SYS_##call, .conditions = { { (index), (bits), (wanted) } } }
#define ALLOW_IF(call, index, wanted) ALLOW_BITS(call, index, UINT32_MAX, wanted)
#define ALLOW_SOCKET_OPTION(level, name) \
	{ .number = SYS_setsockopt, \
	  .conditions = { { 1, UINT32_MAX, (level) }, { 2, UINT32_MAX, (name) } } }
#define DECLINE(call, error) { .number = SYS_##call, .quiet_error = (error) }
// clang-format on

/*
 * For all threads, and for good. The first rule that matches decides; if none does, `otherwise`, a
 * SECCOMP_RET_ value. Sets errno if it fails.
 */
bool seccomp_install(const struct syscall_rule *rules, size_t count, uint32_t otherwise);
