#include "tools/bench/nonces.h"

#include <err.h>
#include <unistd.h>

#include "base/memory.h"
#include "tools/bench/stopwatch.h"
#include "tools/rig/traffic.h"

enum { RUN_US = 150000 };

static struct {
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t next;
	pthread_mutex_t mutex;
	rte_spinlock_t spinlock;
} shared = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static alignas(RTE_CACHE_LINE_SIZE) _Atomic bool stopping;

static uint64_t take_while_locked(void)
{
	uint64_t nonce = peek(&shared.next);

	poke(&shared.next, nonce + 1);
	return nonce;
}

static void under_mutex(struct aead_job *jobs)
{
	for (unsigned i = 0; i < BURST; i++) {
		pthread_mutex_lock(&shared.mutex);
		jobs[i].counter = take_while_locked();
		pthread_mutex_unlock(&shared.mutex);
	}
}

static void under_spinlock(struct aead_job *jobs)
{
	for (unsigned i = 0; i < BURST; i++) {
		rte_spinlock_lock(&shared.spinlock);
		jobs[i].counter = take_while_locked();
		rte_spinlock_unlock(&shared.spinlock);
	}
}

static void atomically(struct aead_job *jobs)
{
	for (unsigned i = 0; i < BURST; i++)
		jobs[i].counter = atomic_fetch_add(&shared.next, 1);
}

static void by_batch(struct aead_job *jobs)
{
	uint64_t first = atomic_fetch_add(&shared.next, BURST);

	for (unsigned i = 0; i < BURST; i++)
		jobs[i].counter = first + i;
}

static const struct way {
	const char *name;
	void (*number)(struct aead_job *jobs);
} WAYS[] = {
	{ "mutex", under_mutex },
	{ "spinlock", under_spinlock },
	{ "atomic", atomically },
	{ "batch", by_batch },
};

struct sender {
	pthread_t thread;
	const struct way *way;
	const struct aead_backend *aead;
	unsigned core, len;
	double mpps;
};

static void *send_batches(void *argument)
{
	static const uint8_t key[AEAD_KEY_LEN];
	struct sender *sender = argument;
	uint8_t(*texts)[RIG_FRAME_ROOM + AEAD_SLACK] = allocate_aligned(BURST * sizeof *texts);
	struct aead_job jobs[BURST];
	uint64_t encrypted = 0;

	stay_on_core(sender->core);
	for (unsigned i = 0; i < BURST; i++)
		jobs[i] = (struct aead_job){ texts[i], key, .len = sender->len };

	double start = now_ns();

	for (; !peek(&stopping); encrypted += BURST) {
		sender->way->number(jobs);
		sender->aead->seal(jobs, BURST);
	}
	sender->mpps = (double)encrypted * 1000 / (now_ns() - start);
	free(texts);
	return NULL;
}

static const struct way *way_named(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(WAYS); i++)
		if (strcmp(name, WAYS[i].name) == 0)
			return &WAYS[i];
	errx(2, "nonces are taken by mutex, spinlock, atomic or batch");
}

double nonces_measure(const char *way, const struct placement *threads,
		      const struct aead_backend *aead, unsigned len)
{
	struct sender senders[MAX_WORKERS];
	unsigned sender_count = threads->worker_count;
	double mpps = 0;

	for (unsigned i = 0; i < sender_count; i++) {
		senders[i] = (struct sender){ .way = way_named(way),
					      .aead = aead,
					      .core = threads->seats[i].core,
					      .len = len };
		if (pthread_create(&senders[i].thread, NULL, send_batches, &senders[i]))
			errx(EXIT_FAILURE, "cannot start a thread");
	}
	usleep(RUN_US);
	poke(&stopping, true);
	for (unsigned i = 0; i < sender_count; i++) {
		pthread_join(senders[i].thread, NULL);
		mpps += senders[i].mpps;
	}
	return mpps;
}
