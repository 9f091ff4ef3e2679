#include "pipeline/conveyor.h"

#include "base/memory.h"
#include "pipeline/stages.h"

enum { FIRST_RECORDS = BURST / 4 };

/* What a stage's turn came to, from least to most. */
enum turn { NOTHING, CHORES, PACKETS };

/* Enough that no worker runs dry while a serial stage takes a crypto batch, and no more. */
static unsigned room_before(enum stage stage, unsigned crypto_thread_count)
{
	static const unsigned fixed[STAGES] = { 0, 4, 4, 4 }, per_thread[STAGES] = { 0, 0, 2, 3 };

	return fixed[stage] + per_thread[stage] * crypto_thread_count;
}

unsigned conveyor_batches(unsigned crypto_thread_count)
{
	unsigned batches = 0;

	for (enum stage stage = 0; stage < STAGES; stage++)
		batches += room_before(stage, crypto_thread_count);
	return batches;
}

struct conveyor *conveyor_create(unsigned crypto_thread_count)
{
	struct conveyor *conveyor = allocate_aligned(sizeof *conveyor);
	unsigned slots = rte_align32pow2(conveyor_batches(crypto_thread_count));

	for (enum stage stage = 0; stage < STAGES; stage++)
		conveyor->room[stage] = room_before(stage, crypto_thread_count);
	conveyor->slot_mask = slots - 1;
	conveyor->slots = allocate_aligned(slots * sizeof(struct batch));
	conveyor->crypto_threads = allocate(crypto_thread_count * sizeof(struct worker *));
	return conveyor;
}

void conveyor_add_thread(struct conveyor *conveyor, struct worker *worker)
{
	for (enum stage stage = 0; stage < STAGES; stage++)
		if (runs_stage(worker, stage))
			conveyor->threads[stage] = worker;
	if (runs_stage(worker, STAGE_CRYPTO))
		conveyor->crypto_threads[conveyor->crypto_thread_count++] = worker;
}

static uint64_t position_of(const struct conveyor *conveyor, enum stage stage)
{
	return acquire(&conveyor->positions[stage].next);
}

static struct batch *batch_of(const struct conveyor *conveyor, uint64_t number)
{
	return &conveyor->slots[number & conveyor->slot_mask];
}

unsigned conveyor_fill(const struct conveyor *conveyor, enum stage stage)
{
	uint64_t taken = position_of(conveyor, stage);

	return RTE_MIN(position_of(conveyor, stage - 1) - taken, (uint64_t)conveyor->room[stage]);
}

/* What will lie in the queue after a stage once the batch with this number has joined it. */
static int64_t fill_after(const struct conveyor *conveyor, enum stage stage, uint64_t number)
{
	return (int64_t)(number + 1 - position_of(conveyor, stage + 1));
}

static bool stalls(struct worker *worker, enum stage stage, int64_t fill)
{
	return meter_stall(&worker->meters, stage,
			   fill > worker->instance->conveyor->room[stage + 1]);
}

static void meter_wait(struct worker *worker, enum stage stage, const struct batch *batch)
{
	if (batch->frame_count) /* a batch of chores is not counted, so neither is its wait */
		count(&worker->meters.stages[stage].waited,
		      cycles_between(batch->handed_at, worker->meters.mark));
}

static enum turn finish(struct worker *worker, enum stage stage, struct batch *batch,
			unsigned packets)
{
	meter_work(&worker->meters, stage, packets);
	batch->handed_at = worker->meters.mark;
	return packets ? PACKETS : CHORES;
}

static void wake(const struct worker *worker, enum stage stage)
{
	struct worker *other = worker->instance->conveyor->threads[stage];

	if (other != worker)
		doorbell_ring(&other->bell);
}

/* From the end of the list, where the threads are that do nothing else. */
static void wake_crypto_thread(const struct conveyor *conveyor)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!peek(&conveyor->sleepers))
		return;
	for (unsigned i = conveyor->crypto_thread_count; i--;)
		if (doorbell_ring(&conveyor->crypto_threads[i]->bell))
			return;
}

static enum turn rx_turn(struct worker *worker, struct conveyor *conveyor, instant_t now)
{
	uint64_t number = position_of(conveyor, STAGE_RX);
	int64_t fill = fill_after(conveyor, STAGE_RX, number);
	struct batch *batch = batch_of(conveyor, number);

	if (stalls(worker, STAGE_RX, fill) || !rx_stage(worker, batch, now))
		return NOTHING;

	enum turn turn = finish(worker, STAGE_RX, batch, batch->taken);

	publish(&conveyor->positions[STAGE_RX].next, number + 1);
	note_fill(&conveyor->positions[STAGE_CLASSIFY].peak, fill);
	wake(worker, STAGE_CLASSIFY);
	return turn;
}

static enum turn classify_turn(struct worker *worker, struct conveyor *conveyor)
{
	uint64_t number = position_of(conveyor, STAGE_CLASSIFY);
	struct batch *batch = batch_of(conveyor, number);

	if (number == position_of(conveyor, STAGE_RX))
		return NOTHING;

	int64_t fill = fill_after(conveyor, STAGE_CLASSIFY, number);

	if (stalls(worker, STAGE_CLASSIFY, fill))
		return NOTHING;
	meter_wait(worker, STAGE_CLASSIFY, batch);
	prefetch_records(batch, 0, batch->frame_count);
	classify_stage(worker, batch);

	enum turn turn = finish(worker, STAGE_CLASSIFY, batch, batch->frame_count);

	publish(&conveyor->positions[STAGE_CLASSIFY].next, number + 1);
	note_fill(&conveyor->positions[STAGE_CRYPTO].peak, fill);

	/* A lone batch is done here sooner than another thread could wake. */
	if (fill > 1 || !runs_stage(worker, STAGE_CRYPTO))
		wake_crypto_thread(conveyor);
	return turn;
}

static enum turn crypto_turn(struct worker *worker, struct conveyor *conveyor)
{
	uint64_t number = position_of(conveyor, STAGE_CRYPTO);

	do {
		bool has_batch = number != position_of(conveyor, STAGE_CLASSIFY);

		if (stalls(worker, STAGE_CRYPTO,
			   has_batch ? fill_after(conveyor, STAGE_CRYPTO, number) : 0) ||
		    !has_batch)
			return NOTHING;
	} while (!atomic_compare_exchange_weak(&conveyor->positions[STAGE_CRYPTO].next, &number,
					       number + 1));

	struct batch *batch = batch_of(conveyor, number);

	/* Before their number is known, so that the first of them come with it. */
	__builtin_prefetch(batch, 1);
	prefetch_records(batch, 0, FIRST_RECORDS);
	prefetch_records(batch, FIRST_RECORDS, batch->packet_count);
	meter_wait(worker, STAGE_CRYPTO, batch);
	crypto_stage(worker, batch);

	enum turn turn = finish(worker, STAGE_CRYPTO, batch, batch->packet_count);

	publish(&batch->done, number + 1);

	/* The next turn's misses overlap the wait for that store. */
	__builtin_prefetch(&conveyor->positions[STAGE_CLASSIFY].next);
	__builtin_prefetch(&conveyor->positions[STAGE_CRYPTO].next, 1);
	__builtin_prefetch(&conveyor->positions[STAGE_TX].next);
	wake(worker, STAGE_TX);
	return turn;
}

static bool next_is_done(const struct conveyor *conveyor)
{
	uint64_t number = position_of(conveyor, STAGE_TX);

	return acquire(&batch_of(conveyor, number)->done) == number + 1;
}

static enum turn tx_turn(struct worker *worker, struct conveyor *conveyor)
{
	uint64_t number = position_of(conveyor, STAGE_TX);
	struct batch *batch = batch_of(conveyor, number);

	if (!next_is_done(conveyor))
		return NOTHING;
	meter_wait(worker, STAGE_TX, batch);
	prefetch_records(batch, 0, batch->packet_count);
	tx_stage(worker, batch);

	enum turn turn = finish(worker, STAGE_TX, batch, batch->packet_count);

	meter_latency(&worker->meters, batch->received_at, batch->packet_count);
	note_fill(&conveyor->positions[STAGE_TX].peak, conveyor_fill(conveyor, STAGE_TX));
	publish(&conveyor->positions[STAGE_TX].next, number + 1);
	return turn;
}

/*
 * The pipeline instance is the limit if rx is stalled, or shares its time with another serial
 * stage. If rx alone is the limit, dropping a frame is no cheaper than passing it on.
 */
static bool sheds(struct worker *worker, instant_t now, enum turn rx, enum turn others)
{
	bool stalled = is_stalled(&worker->meters, STAGE_RX);
	bool shares_time = runs_stage(worker, STAGE_CLASSIFY) || runs_stage(worker, STAGE_TX);

	if (!stalled && (rx != PACKETS || !shares_time))
		return false;

	unsigned frames = shed_load(worker, now, stalled && others == NOTHING);

	meter_work(&worker->meters, STAGE_RX, frames);
	return frames;
}

bool conveyor_round(struct worker *worker)
{
	struct conveyor *conveyor = worker->instance->conveyor;
	instant_t now = runs_stage(worker, STAGE_RX) ? clock_now() : 0;
	enum turn rx = NOTHING, others = NOTHING;

	if (runs_stage(worker, STAGE_TX))
		others = tx_turn(worker, conveyor);
	if (runs_stage(worker, STAGE_RX))
		rx = rx_turn(worker, conveyor, now);
	if (runs_stage(worker, STAGE_CLASSIFY))
		others = RTE_MAX(others, classify_turn(worker, conveyor));
	if (runs_stage(worker, STAGE_CRYPTO) && rx == NOTHING && others == NOTHING)
		others = crypto_turn(worker, conveyor);
	else
		meter_stall(&worker->meters, STAGE_CRYPTO, false);
	if (runs_stage(worker, STAGE_RX) && sheds(worker, now, rx, others))
		return true;
	return rx == PACKETS || others == PACKETS;
}

bool conveyor_has_batch_for(const struct worker *worker)
{
	const struct conveyor *conveyor = worker->instance->conveyor;

	for (enum stage stage = STAGE_CLASSIFY; stage <= STAGE_CRYPTO; stage++)
		if (runs_stage(worker, stage) && !is_stalled(&worker->meters, stage) &&
		    conveyor_fill(conveyor, stage))
			return true;
	return runs_stage(worker, STAGE_TX) && next_is_done(conveyor);
}
