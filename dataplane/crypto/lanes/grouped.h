/*
 * The AEAD for CPUs with IFMA. Jobs of like length form groups, whose Poly1305 runs across
 * packets; a job that would leave half of a group's lanes idle takes the stitched path.
 *
 * The interleaved loop absorbs one group's blocks between the ChaCha20 rounds of another group:
 * the one after it when sealing, and the one before it when opening.
 */
#pragma once

#include "crypto/lanes/poly_ifma.h"
#include "crypto/lanes/stitched.h"

enum {
	/* A step of a group costs about as much as this many scalar blocks. */
	SMALLEST_GROUP = POLY_LANES / 2,
	/* A second path leaves ChaCha20 lanes idle, at about this cost in scalar blocks. */
	SPLIT_COST = 48,
	/* As many bytes as a pass has. */
	STAGED_CHUNKS = LANES / POLY_LANES,
};

INLINE uint32_t poly_blocks(const struct aead_job *job)
{
	return (job->len + POLY_BLOCK - 1) / POLY_BLOCK + 1;
}

INLINE bool worth_a_group(uint32_t longest_blocks, uint32_t all_blocks)
{
	return SMALLEST_GROUP * longest_blocks <= all_blocks + SPLIT_COST;
}

INLINE bool equal_lengths(const struct aead_job *jobs, unsigned count)
{
	uint32_t differences = 0;

	for (unsigned i = 1; i < count; i++)
		differences |= jobs[i].len ^ jobs->len;
	return differences == 0;
}

/*
 * Lists the jobs by falling length. Counting the longer ones takes no branch, where a comparison
 * sort would mispredict on mixed traffic; the index in the low byte breaks ties.
 */
INLINE void sort_by_length(const struct aead_job *jobs, unsigned count, uint8_t order[MAX_JOBS])
{
	uint32_t ranks[MAX_JOBS] = { 0 };
	uint32_t weights[MAX_JOBS] = { 0 };

	for (unsigned i = 0; i < count; i++)
		weights[i] = jobs[i].len << 8 | (MAX_JOBS - i);
	for (unsigned first = 0; first < count; first += LANES) {
		vec own = vec_load(&weights[first]);
		vec heavier = vec_splat32(0);

		for (unsigned i = 0; i < count; i++)
			heavier = vec_count_less32(heavier, own, vec_splat32(weights[i]));
		vec_store(&ranks[first], heavier);
	}
	for (unsigned i = 0; i < count; i++)
		order[ranks[i]] = (uint8_t)i;
}

NOINLINE void form_groups(struct grouping *grouping, const struct aead_job *jobs, unsigned count)
{
	uint8_t order[MAX_JOBS] = { 0 };
	unsigned grouped = 0;
	unsigned rest = count;

	sort_by_length(jobs, count, order);
	for (unsigned first = 0; first < count;) {
		unsigned end = count - first < POLY_LANES ? count : first + POLY_LANES;
		uint32_t blocks = 0;

		for (unsigned i = first; i < end; i++)
			blocks += poly_blocks(&jobs[order[i]]);
		if (!worth_a_group(poly_blocks(&jobs[order[first]]), blocks)) {
			grouping->origin[--rest] = order[first++];
			continue;
		}
		while (first < end)
			grouping->origin[grouped++] = order[first++];
	}
	grouping->grouped = grouped;
	for (unsigned i = 0; i < count; i++)
		grouping->jobs[i] = jobs[grouping->origin[i]];
}

/* Walks Poly1305 through the batch's groups. */
struct group_cursor {
	struct group_sum sum;
	vec staged[STAGED_CHUNKS * POLY_LANES]; /* for the next pass to absorb */
	struct aead_job *job;			/* the first without a tag */
	bool begun;				/* `sum` is that job's group's */
};

/*
 * Finishes the groups that hold any job before `due`. Then goes on through those wholly before
 * `ready`, until one has whole chunks, and stages these. Returns how many blocks it staged.
 */
NOINLINE size_t tag_groups(struct workspace *work, struct group_cursor *cursor,
			   const struct aead_job *due, const struct aead_job *ready,
			   enum direction direction)
{
	const struct batch *batch = &work->batch;
	struct group_sum *sum = &cursor->sum;

	note_stack(work);
	while (cursor->job < batch->end) {
		struct aead_job *first = cursor->job;
		const unsigned left = (unsigned)(batch->end - first);
		const struct poly_group group = { first, &batch->keys[first - batch->jobs],
						  left < POLY_LANES ? left : POLY_LANES };
		size_t chunks = 0;

		if (first >= due && first + group.count > ready)
			break;
		if (!cursor->begun)
			group_begin(sum, group);
		cursor->begun = true;
		while (first >= due && chunks < STAGED_CHUNKS && group_has_chunk(sum))
			group_take_chunk(sum, &cursor->staged[chunks++ * POLY_LANES], direction);
		if (chunks > 0)
			return chunks * (CHACHA_BLOCK / POLY_BLOCK);
		group_finish(sum, direction);
		cursor->job += group.count;
		cursor->begun = false;
	}
	return 0;
}

/* Absorbs the staged `blocks`, one in each double round. */
INLINE void grouped_rounds(vec x[CHACHA_WORDS], struct group_cursor *cursor, size_t blocks)
{
	struct group_sum *sum = &cursor->sum;
	vec x0 = x[0];

	NOT_UNROLLED
	for (size_t round = 0; round < CHACHA_DOUBLE_ROUNDS; round++) {
		if (round < blocks) {
			sum->h = limbs_absorb(sum->h, &sum->by, cursor->staged[2 * round],
					      cursor->staged[2 * round + 1]);
		}
		chacha_part(x, &x0, 0, 2);
		chacha_part(x, &x0, 1, 2);
	}
	chacha_end_rounds(x, x0);
}

/* All one-time keys come first. When opening, a job's tag is checked before it is decrypted. */
NOINLINE void crypt_groups(struct workspace *work, enum direction direction)
{
	const bool interleaved = work->loop == INTERLEAVED;
	struct aead_job *const first = work->batch.jobs;
	const struct aead_job *const end = work->batch.end;
	const struct aead_job *ready = first; /* those before it have their key and ciphertext */
	struct group_cursor cursor;

	note_stack(work);
	cursor.job = first;
	cursor.begun = false;
	for (const struct pass *pass = first_pass(work, MAX_JOBS, direction); pass;) {
		const struct pass *next = plan_ahead(work, pass, MAX_JOBS, direction);
		const struct progress after = pass->after;
		const struct aead_job *due = interleaved ? after.done + (after.offset > 0) : end;
		size_t blocks = 0;
		vec x[CHACHA_WORDS];

		if (interleaved && cursor.job < ready)
			blocks = tag_groups(work, &cursor, first, ready, direction);
		chacha_start(x, &work->keys, pass);
		grouped_rounds(x, &cursor, blocks);
		if (direction == OPEN && after.keyed == end && (ready < end || cursor.job < due)) {
			chacha_hold(work->held, x, &work->keys, pass);
			chacha_apply_only(KEY_LANES, work->held, pass);
			tag_groups(work, &cursor, due, first, OPEN);
			chacha_apply_only(TEXT_LANES, work->held, pass);
			ready = end;
		} else {
			chacha_apply(x, &work->keys, pass);
		}
		if (direction == SEAL)
			ready = after.done;
		pass = next;
	}
	tag_groups(work, &cursor, end, first, direction);
}

/* The first `grouped` jobs go in groups, and the rest are stitched. */
INLINE void crypt_split(struct workspace *work, struct aead_job *jobs, unsigned count,
			unsigned grouped, enum direction direction)
{
	batch_function *stitched = direction == SEAL ? stitched_seal_batch : stitched_open_batch;

	if (grouped > 0) {
		work->batch.jobs = jobs;
		work->batch.end = jobs + grouped;
		crypt_groups(work, direction);
	}
	if (grouped < count)
		stitched(work, jobs + grouped, count - grouped);
}

INLINE void grouped_crypt(struct workspace *work, struct aead_job *jobs, unsigned count,
			  enum direction direction)
{
	struct grouping *grouping = &work->grouping;

	if (count < SMALLEST_GROUP) {
		crypt_split(work, jobs, count, 0, direction);
	} else if (equal_lengths(jobs, count)) {
		unsigned last_group = count % POLY_LANES;
		bool worth = worth_a_group(poly_blocks(jobs), last_group * poly_blocks(jobs));

		crypt_split(work, jobs, count, worth ? count : count - last_group, direction);
	} else {
		form_groups(grouping, jobs, count);
		crypt_split(work, grouping->jobs, count, grouping->grouped, direction);
		for (unsigned i = 0; direction == OPEN && i < count; i++)
			jobs[grouping->origin[i]].authentic = grouping->jobs[i].authentic;
	}
}

static void grouped_seal_batch(struct workspace *work, struct aead_job *jobs, unsigned count)
{
	grouped_crypt(work, jobs, count, SEAL);
}

static void grouped_open_batch(struct workspace *work, struct aead_job *jobs, unsigned count)
{
	grouped_crypt(work, jobs, count, OPEN);
}
