/* Makes the calls of aead.h from a path through the lanes: `stitched` or `grouped`. */
#pragma once

#include "crypto/backends.h"
#include "crypto/lanes/workspace.h"

#define DECLARE_CALLS(prefix) \
	aead_call prefix##_seal_IN_TURN, prefix##_open_IN_TURN, prefix##_seal_INTERLEAVED, \
		prefix##_open_INTERLEAVED

#define DEFINE_LOOP(prefix, path, loop) \
	void prefix##_seal_##loop(struct aead_job *jobs, unsigned count) \
	{ \
		run_batches(jobs, count, path##_seal_batch, loop); \
	} \
	void prefix##_open_##loop(struct aead_job *jobs, unsigned count) \
	{ \
		run_batches(jobs, count, path##_open_batch, loop); \
		erase_forgeries(jobs, count); \
	}

#define DEFINE_CALLS(prefix, path) \
	DECLARE_CALLS(prefix); \
	DEFINE_LOOP(prefix, path, IN_TURN) \
	DEFINE_LOOP(prefix, path, INTERLEAVED)

#define BACK_END_WITH(name, prefix, loop) \
	[loop] = { name, prefix##_seal_##loop, prefix##_open_##loop, prefix##_salted_seal_##loop, \
		   prefix##_salted_open_##loop }

/* Defines the array `loops`. A file with SALTED must have DEFINE_CALLS(loops_salted, path). */
#define DEFINE_BACK_END(loops, name, path) \
	DEFINE_CALLS(loops, path) \
	DECLARE_CALLS(loops##_salted); \
	const struct aead_backend loops[AEAD_LOOPS] = { BACK_END_WITH(name, loops, IN_TURN), \
							BACK_END_WITH(name, loops, INTERLEAVED) };
