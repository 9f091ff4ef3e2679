#include "devices/memif/memif.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "devices/memif/server.h"
#include "devices/memif/socket_file.h"

/* Constant while the device is open, but for the server, the locks and the counter. */
struct memif {
	struct device device;
	struct rte_mempool *pool;
	struct memif_server server;
	/* Taken only while the client has fewer rings than there are transmit queues. */
	rte_spinlock_t ring_locks[MEMIF_MAX_QUEUES];
	counter_t unusable;
	char name[128];
};

static struct memif *memif_of(struct device *device)
{
	return container_of(device, struct memif, device);
}

/* NULL without a client, or if the client has fewer. */
static struct memif_queue *receive_queue(struct memif *memif, uint16_t queue)
{
	struct memif_client *client = acquire(&memif->server.connected);

	return client && queue < client->receive.count ? &client->receive.queue[queue] : NULL;
}

static uint16_t memif_receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			      uint16_t room)
{
	struct memif *memif = memif_of(device);
	struct memif_queue *from = receive_queue(memif, queue);

	return from ? memif_queue_receive(from, memif->pool, frames, room, &memif->unusable) : 0;
}

static uint16_t memif_transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			       uint16_t count)
{
	struct memif *memif = memif_of(device);
	struct memif_client *client = acquire(&memif->server.connected);

	if (unlikely(!client || !client->transmit.count))
		return 0;
	if (likely(client->transmit.count == device->queues))
		return memif_queue_transmit(&client->transmit.queue[queue], frames, count);

	uint16_t ring = queue % client->transmit.count;

	lock_politely(&memif->ring_locks[ring]);
	uint16_t sent = memif_queue_transmit(&client->transmit.queue[ring], frames, count);
	rte_spinlock_unlock(&memif->ring_locks[ring]);
	return sent;
}

static bool memif_is_backed_up(struct device *device, uint16_t queue)
{
	const struct memif_queue *from = receive_queue(memif_of(device), queue);

	return from && memif_queue_ready(from) > from->slots / 2U;
}

static struct backlog memif_backlog(struct device *device, uint16_t queue)
{
	const struct memif_queue *from = receive_queue(memif_of(device), queue);

	return from ? (struct backlog){ memif_queue_ready(from), from->slots } :
		      (struct backlog){ 0 };
}

static int memif_wakeup_fd(struct device *device, uint16_t queue)
{
	struct memif *memif = memif_of(device);
	const struct memif_wakeup *wakeup = &memif->server.wakeups[queue];

	/* First, so that a client or a frame that is not seen below raises it again. */
	memif_wakeup_clear(wakeup);

	struct memif_queue *from = receive_queue(memif, queue);

	if (from) {
		memif_queue_unmask(from);
		if (memif_queue_ready(from))
			memif_wakeup_raise(wakeup);
	}
	return wakeup->fd;
}

static bool memif_link_is_up(struct device *device)
{
	return acquire(&memif_of(device)->server.connected) != NULL;
}

static uint16_t memif_active_queues(struct device *device)
{
	return peek(&memif_of(device)->server.active_queues);
}

/* Nothing overflows here: frames wait in the client's ring, so it is the client that drops. */
static struct device_losses memif_losses(struct device *device)
{
	return (struct device_losses){ .unusable = peek(&memif_of(device)->unusable) };
}

static void release(struct memif *memif, unsigned wakeup_count)
{
	for (unsigned i = 0; i < wakeup_count; i++)
		memif_wakeup_close(&memif->server.wakeups[i]);
	close(memif->server.listener);
	free(memif);
}

static void memif_close(struct device *device)
{
	memif_server_stop(&memif_of(device)->server);
	release(memif_of(device), device->queues);
}

static const struct device_ops memif_ops = {
	.receive = memif_receive,
	.transmit = memif_transmit,
	.is_backed_up = memif_is_backed_up,
	.backlog = memif_backlog,
	.wakeup_fd = memif_wakeup_fd,
	.link_is_up = memif_link_is_up,
	.active_queues = memif_active_queues,
	.losses = memif_losses,
	.close = memif_close,
};

struct device *memif_open(const char *path, const struct device_config *config, struct error *error)
{
	int listener = socket_file_listen(path, error);

	if (listener < 0)
		return NULL;

	struct memif *memif = allocate_aligned(sizeof *memif);
	unsigned wakeup_count = 0;
	bool can_wake = true;

	memif->device.ops = &memif_ops;
	memif->device.pushes_back = true;
	memif->device.queues = RTE_MIN(config->queues, (uint16_t)MEMIF_MAX_QUEUES);
	memif->pool = config->pool;
	snprintf(memif->name, sizeof memif->name, "%s", config->name);
	memif->server.name = memif->name;
	memif->server.limits.queues = memif->device.queues;
	memif->server.limits.longest_frame = RTE_ETHER_HDR_LEN + config->mtu;
	memif->server.listener = listener;

	while (can_wake && wakeup_count < memif->device.queues)
		can_wake = memif_wakeup_open(&memif->server.wakeups[wakeup_count++]);
	if (!can_wake)
		fail(error, "cannot set up %s: %m", config->name);
	else if (memif_server_start(&memif->server, error))
		return &memif->device;
	release(memif, wakeup_count);
	unlink(path);
	return NULL;
}
