/* What a memif client announces in its handshake: shared regions, and rings within them. */
#pragma once

#include "base/error.h"
#include "devices/memif/queue.h"

enum { MEMIF_MAX_QUEUES = 64 };

struct memif_queues {
	uint16_t count;
	struct memif_queue queue[MEMIF_MAX_QUEUES];
};

/* Starts zeroed. */
struct memif_client {
	struct memif_queues receive, transmit; /* as the gateway sees them */
	bool is_introduced;
	uint16_t region_count;
	struct memif_region regions[MEMIF_MAX_REGIONS];
};

struct memif_limits {
	uint16_t queues;
	uint32_t longest_frame;
};

/* Takes note of a message, and borrows the descriptor that came with it. False to refuse it. */
bool memif_client_note(struct memif_client *client, const struct memif_message *message, int fd,
		       struct memif_limits limits, struct error *error);

/* Lets go of the regions and interrupts, and leaves it zeroed. */
void memif_client_forget(struct memif_client *client);
