/* One stream of test packets through the gateway, from one link to another. */
#ifndef RUN_H
#define RUN_H

#include "load.h"
#include "traffic.h"

static const double QUIET = 0.02; /* silence after which the rest counts as lost */

enum { ORDER_HISTORY = 1 << 14, SEND_HISTORY = 1 << 16, MAX_DELAYS = 1 << 16 };

/* Tells late numbers from repeated ones, up to ORDER_HISTORY back; older ones count as late. */
struct order {
	uint64_t next[MAX_TUNNELS];
	uint32_t seen[ORDER_HISTORY];
};

/* Frames made before the window opens. */
struct store {
	uint8_t *frames;
	size_t count, taken, offset;
	uint64_t first_seq;
};

/* Kept at an offered rate alone. */
struct delays {
	uint32_t sent_at[SEND_HISTORY]; /* the low bits of the time-stamp counter */
	unsigned count;
	double cycles[MAX_DELAYS];
};

struct run {
	struct run *reverse; /* the stream that goes the other way meanwhile, if there is one */
	struct peer *peer;
	const struct load_config *config;
	enum direction direction;
	struct link *from, *to;
	struct traffic traffic;
	struct store store; /* frames is NULL if they are made as they are sent */
	uint64_t next_seq;
	struct delays *delays;
	uint32_t received_at; /* the latest burst, while there are delays */

	struct rte_mbuf *unsent[BURST];
	unsigned unsent_count;
	double turn_seconds, turn_overhead;

	struct order sequences, counters;
	uint32_t counters_sessions[MAX_TUNNELS];
	unsigned verify_every, until_sample;

	uint64_t offered, delivered, verified, bad, reordered, duplicates, unpadded, other;
	uint64_t missed_before;
	double ring_full; /* of the latest window */
	double fastest;	  /* of all windows so far, in packets per second; 0 before the first */
};

/* receive.c */

/* Empties a link's ring, so that the gateway never finds it full; returns the frames taken. */
unsigned receive(struct run *run, struct link *link);

/* Likewise for the link that the run sends on. */
static inline unsigned receive_back(struct run *run)
{
	return receive(run->reverse ? run->reverse : run, run->from);
}

/* Of the run and its reverse together. */
#define TOTAL(run, field) ((run)->field + ((run)->reverse ? (run)->reverse->field : 0))

/* send.c */

void open_store(struct run *run);
void fill_store(struct run *run, size_t count);
uint64_t packets_left(const struct run *run);

/* Offers a burst; what the ring has no room for waits for the next call. */
unsigned offer(struct run *run);

/* Offers up to a burst as a wire would: what the gateway's ring has no room for is lost. */
void offer_now(struct run *run, unsigned count);

/* window.c */

/* What comes before each window and takes long: packets to open, and the cost of a turn. */
void prepare_window(struct run *run);

/* Returns the delivered packets per second, counted while the pipeline is full. */
double window(struct run *run);

/* Takes what is still on its way. */
void drain(struct run *run);

/* paced.c */

/* Offers so many packets a second for one window, and prints the members that tell how it went. */
void paced_window(struct run *run, double rate);

#endif
