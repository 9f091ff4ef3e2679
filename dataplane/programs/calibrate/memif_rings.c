#include "programs/calibrate/memif_rings.h"

#include <err.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "devices/memif/queue.h"
#include "tools/rig/traffic.h"

/* A common client's ring. A turn leaves some of it, so that the port can always read ahead. */
enum { SLOTS = 2048, SLOT_LEN = 1600, BURSTS_IN_TURN = 21 };

struct ring_load {
	unsigned port, frame_len;
	uint8_t frames[SLOTS][RIG_FRAME_ROOM];
};

struct shared_ring {
	struct memif_queue queue;
	struct memif_region regions[MEMIF_MAX_REGIONS];
};

static struct shared_ring incoming[RIG_PORTS], outgoing[RIG_PORTS];
static counter_t unusable;

static void open_ring(struct shared_ring *shared)
{
	size_t head_len = sizeof(struct memif_ring) + SLOTS * sizeof(struct memif_descriptor);
	size_t size = head_len + (size_t)SLOTS * SLOT_LEN;
	/* Shared, like a client's, so that its pages are as small. */
	struct memif_ring *ring =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (ring == MAP_FAILED)
		err(EXIT_FAILURE, "no memory for a ring");
	ring->flags = MEMIF_INTERRUPTS_MASKED;
	for (size_t slot = 0; slot < SLOTS; slot++)
		ring->descriptors[slot] =
			(struct memif_descriptor){ .length = SLOT_LEN,
						   .offset = head_len + slot * SLOT_LEN };
	shared->regions[0] = (struct memif_region){ (uint8_t *)ring, size };
	shared->queue = (struct memif_queue){ ring, shared->regions, .slots = SLOTS };
}

struct ring_load *ring_load_create(unsigned port, unsigned len)
{
	struct ring_load *load = allocate_aligned(sizeof *load);
	struct label label = { 0 };

	if (!incoming[port].queue.ring) {
		open_ring(&incoming[port]);
		open_ring(&outgoing[!port]);
		outgoing[!port].queue.ring->head = SLOTS;
	}
	load->port = port;
	for (unsigned slot = 0; slot < SLOTS; slot++)
		load->frame_len =
			port == LAN ? write_frame_to_encrypt(load->frames[slot], label, len) :
				      write_frame_to_decrypt(load->frames[slot], label, len, slot);
	return load;
}

static void fill(struct memif_ring *ring, const struct ring_load *load)
{
	for (uint16_t head = ring->head; (uint16_t)(head - ring->tail) < SLOTS; head++) {
		struct memif_descriptor *descriptor = &ring->descriptors[head % SLOTS];

		memcpy((uint8_t *)ring + descriptor->offset, load->frames[head % SLOTS],
		       load->frame_len);
		descriptor->length = load->frame_len;
	}
	ring->head = ring->tail + SLOTS;
}

/* Returns the frames that it took. */
static unsigned empty(struct memif_ring *ring)
{
	static uint8_t copies[BURST][SLOT_LEN];
	unsigned taken = (uint16_t)(ring->tail + SLOTS - ring->head);

	for (unsigned i = 0; i < taken; i++) {
		struct memif_descriptor *descriptor = &ring->descriptors[(ring->head + i) % SLOTS];

		memcpy(copies[i % BURST], (uint8_t *)ring + descriptor->offset, descriptor->length);
		descriptor->length = SLOT_LEN;
	}
	rte_compiler_barrier(); /* nothing reads the copies */
	ring->head += taken;
	return taken;
}

void ring_load_take_turn(const struct ring_load *load)
{
	static struct batch batch;
	struct memif_ring *ring = incoming[load->port].queue.ring;
	struct worker *worker = workers[0];

	fill(ring, load);
	for (unsigned burst = 0; burst < BURSTS_IN_TURN; burst++) {
		/* The load's counters come again. */
		if (ring->tail % SLOTS == 0)
			rig_keypair(0)->window = (struct replay_window){ 0 };
		if (!burst || ring->tail % SLOTS == 0)
			worker->meters.mark = rte_rdtsc();
		run_all_stages(worker, &batch);
	}
	if (empty(outgoing[!load->port].queue.ring) != BURSTS_IN_TURN * BURST)
		errx(EXIT_FAILURE, "packets were dropped");
}

void ring_load_end(const struct ring_load *load)
{
	struct memif_ring *ring = incoming[load->port].queue.ring;

	ring->head = ring->tail = 0;
}

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	struct memif_queue *from = &incoming[rig_port_of(device)].queue;

	return from->ring ? memif_queue_receive(from, frame_pool, frames, room, &unusable) : 0;
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	return memif_queue_transmit(&outgoing[rig_port_of(device)].queue, frames, frame_count);
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return false;
}

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ 0 };
}

const struct device_ops memif_ring_ops = {
	.receive = receive, .transmit = transmit, .is_backed_up = is_backed_up, .backlog = backlog
};
