/* The memory of one call. It lives on the caller's stack, and its secrets are wiped on return. */
#pragma once

#include "crypto/backends.h"
#include "crypto/lanes/mac_cursor.h"

/* For grouped.h, copies of the jobs: the groups (only the last may be short), then the rest. */
struct grouping {
	struct aead_job jobs[MAX_JOBS];
	uint8_t origin[MAX_JOBS];
	unsigned grouped;
};

struct workspace {
	struct mac_state mac;
	struct chacha_keys keys;
	vec held[CHACHA_WORDS]; /* key stream that has yet to be added to its text */
	struct pass passes[3];	/* the held one, the running one and the next */
	enum aead_loop loop;
	uintptr_t deepest; /* the lowest stack pointer of the call */
	struct batch batch;
	struct grouping grouping;
};

/* Takes from 1 to MAX_JOBS jobs. */
typedef void batch_function(struct workspace *work, struct aead_job *jobs, unsigned count);

INLINE const struct pass *first_pass(struct workspace *work, unsigned lead,
				     enum direction direction)
{
	const struct progress start = { work->batch.jobs, work->batch.jobs, 0 };

	plan_pass(&work->passes[0], &work->batch, start, lead, direction);
	return &work->passes[0];
}

/* Plans the next pass, if any, before this one runs: a vector load stalls on fresh small stores. */
INLINE const struct pass *plan_ahead(struct workspace *work, const struct pass *pass, unsigned lead,
				     enum direction direction)
{
	struct pass *next = pass == &work->passes[2] ? work->passes : (struct pass *)pass + 1;

	if (pass->after.done == work->batch.end)
		return NULL;
	plan_pass(next, &work->batch, pass->after, lead, direction);
	return next;
}

/* Every function that is not inlined and holds a secret calls this, for wipe_spills(). */
INLINE void note_stack(struct workspace *work)
{
	uintptr_t stack_pointer;
	uintptr_t in_the_frame; /* so that the frame exists by now */

	__asm__ volatile("mov %%rsp, %0" : "=r"(stack_pointer), "=m"(in_the_frame));
	if (stack_pointer < work->deepest)
		work->deepest = stack_pointer;
}

/* Runs `crypt` on each MAX_JOBS of the jobs. */
NOINLINE void crypt_all(struct workspace *work, struct aead_job *jobs, unsigned count,
			batch_function *crypt)
{
	/* Moves the frames below past the padding that wipe_spills() cannot reach. */
	uint8_t gap[4 * sizeof(vec)];

	while (count > 0) {
		unsigned taken = count < MAX_JOBS ? count : MAX_JOBS;

		crypt(work, jobs, taken);
		jobs += taken;
		count -= taken;
	}
	__asm__ volatile("" : "=m"(gap));
}

/* Overwrites the frames of the functions that just returned, where registers were spilled. */
NOINLINE void wipe_spills(uintptr_t deepest)
{
	enum { RED_ZONE = 128 };
	const size_t size = (uintptr_t)__builtin_frame_address(0) - (deepest - RED_ZONE);

	explicit_bzero(__builtin_alloca(size), size);
}

/* Poly1305's sum passes through these. The others are the caller's again on return. */
INLINE void wipe_scratch_registers(void)
{
	__asm__ volatile(".irp name, eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d\n\t"
			 "xor %%\\name, %%\\name\n\t"
			 ".endr"
			 :
			 :
			 : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
}

NOINLINE void run_batches(struct aead_job *jobs, unsigned count, batch_function *crypt,
			  enum aead_loop loop)
{
	const unsigned keys_used = count < MAX_JOBS ? count : MAX_JOBS;
	struct workspace work;

	work.loop = loop;
	work.deepest = UINTPTR_MAX;
	note_stack(&work);
	chacha_keys_start(&work.keys);
	crypt_all(&work, jobs, count, crypt);
	explicit_bzero(&work, offsetof(struct workspace, passes));
	explicit_bzero(work.batch.keys, keys_used * sizeof(work.batch.keys[0]));
	wipe_spills(work.deepest);
	vec_wipe_registers();
	wipe_scratch_registers();
}

/*
 * The lanes decrypt before the verdict is in, which leaves key stream in a forged packet's buffer.
 * Not inlined, so that tests/verdict.supp can allow this branch and no other.
 */
NOINLINE void erase_forgeries(struct aead_job *jobs, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		if (!jobs[i].authentic)
			memset(jobs[i].text, 0, jobs[i].len);
	}
}
