#include "devices/memif/client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool introduce(struct memif_client *client, const struct memif_message *message,
		      struct error *error)
{
	if (message->init.version != MEMIF_VERSION)
		return fail(error, "it does not speak memif 2.0");
	if (message->init.id)
		return fail(error, "it asks for id %u; give it id 0", message->init.id);
	if (message->init.mode != MEMIF_MODE_ETHERNET)
		return fail(error, "it is not in Ethernet mode");
	client->is_introduced = true;
	return true;
}

static bool add_region(struct memif_client *client, const struct memif_message *message, int fd,
		       struct error *error)
{
	size_t size = message->region.size;
	struct stat file;

	if (message->region.index != client->region_count ||
	    client->region_count == MEMIF_MAX_REGIONS)
		return fail(error, "its regions are out of order, or too many");
	if (fstat(fd, &file) || (size_t)file.st_size < size)
		return fail(error, "a region is larger than its file");

	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return fail(error, "a region cannot be mapped: %m");
	client->regions[client->region_count].start = start;
	client->regions[client->region_count++].size = size;
	return true;
}

static bool add_ring(struct memif_client *client, const struct memif_message *message, int fd,
		     uint16_t queues, struct error *error)
{
	struct memif_queues *rings =
		message->ring.flags & MEMIF_RING_FROM_CLIENT ? &client->receive : &client->transmit;
	uint16_t region = message->ring.region;
	size_t offset = message->ring.offset;

	if (message->ring.index >= queues)
		return fail(error, "it has more queues than the port; give it at most %u", queues);
	if (message->ring.index != rings->count || region >= client->region_count ||
	    message->ring.log2_size > MEMIF_MAX_LOG2_RING_SIZE)
		return fail(error, "a ring is out of order, too long or in no region");

	size_t slots = (size_t)1 << message->ring.log2_size;
	size_t size = sizeof(struct memif_ring) + slots * sizeof(struct memif_descriptor);

	if (offset % _Alignof(struct memif_ring) || offset + size > client->regions[region].size)
		return fail(error, "a ring is misaligned or outside its region");

	int interrupt = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (interrupt < 0)
		return fail(error, "a ring has no interrupt: %m");
	fcntl(interrupt, F_SETFL, O_NONBLOCK); /* a packet thread writes to it */
	rings->queue[rings->count++] =
		(struct memif_queue){ .ring = (void *)(client->regions[region].start + offset),
				      .regions = client->regions,
				      .interrupt = interrupt,
				      .slots = slots };
	return true;
}

static bool check_cookies(const struct memif_queues *rings, struct error *error)
{
	for (unsigned i = 0; i < rings->count; i++)
		if (rings->queue[i].ring->cookie != MEMIF_COOKIE)
			return fail(error, "a ring is not where it was announced");
	return true;
}

/* A frame is never spread over buffers: DPDK's client does not take that safely. */
static bool check_buffers(const struct memif_client *client, uint32_t longest_frame,
			  struct error *error)
{
	for (unsigned i = 0; i < client->transmit.count; i++) {
		uint32_t size = client->transmit.queue[i].ring->descriptors[0].length;

		/* A zero-copy client supplies its buffers later. */
		if (size && size < longest_frame)
			return fail(error, "its buffers hold %u bytes; the port's MTU needs %u",
				    size, longest_frame);
	}
	return true;
}

bool memif_client_note(struct memif_client *client, const struct memif_message *message, int fd,
		       struct memif_limits limits, struct error *error)
{
	if (!client->is_introduced)
		return message->type == MEMIF_INIT ? introduce(client, message, error) :
						     fail(error, "it did not introduce itself");
	switch (message->type) {
	case MEMIF_ADD_REGION:
		return add_region(client, message, fd, error);
	case MEMIF_ADD_RING:
		return add_ring(client, message, fd, limits.queues, error);
	case MEMIF_CONNECT:
		return check_cookies(&client->receive, error) &&
		       check_cookies(&client->transmit, error) &&
		       check_buffers(client, limits.longest_frame, error);
	default:
		return fail(error, "it sent a message of type %u out of turn", message->type);
	}
}

void memif_client_forget(struct memif_client *client)
{
	for (unsigned i = 0; i < client->receive.count; i++)
		close(client->receive.queue[i].interrupt);
	for (unsigned i = 0; i < client->transmit.count; i++)
		close(client->transmit.queue[i].interrupt);
	for (unsigned i = 0; i < client->region_count; i++)
		munmap(client->regions[i].start, client->regions[i].size);
	memset(client, 0, sizeof *client);
}
