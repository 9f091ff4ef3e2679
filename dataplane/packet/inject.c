#include "packet/inject.h"

#include "packet/drops.h"
#include "packet/instance.h"

struct counters control_counters;

static struct {
	inject_bypass *bypass; /* NULL unless gathering */
	unsigned count;
	struct rte_mbuf *buffers[BURST];
} gathered;

struct rte_mbuf *inject_allocate(unsigned len)
{
	struct rte_mbuf *buffer = buffer_allocate(len);

	count(&control_counters.created, 1);
	if (!buffer)
		count_unsent(&control_counters, NO_INTERFACE, NULL, DROP_NO_BUFFER);
	return buffer;
}

static void send_gathered(void)
{
	if (gathered.bypass)
		gathered.count = gathered.bypass(gathered.buffers, gathered.count);
	if (!gathered.count)
		return;

	unsigned sent = rte_ring_sp_enqueue_burst(instances[0]->from_control,
						  (void **)gathered.buffers, gathered.count, NULL);

	while (gathered.count > sent)
		drop_with_metadata(&control_counters, gathered.buffers[--gathered.count],
				   DROP_CONTROL_QUEUE_FULL, clock_now());
	gathered.count = 0;
	doorbell_ring(instances[0]->rx_bell);
}

void inject(struct rte_mbuf *buffer, struct metadata metadata)
{
	*metadata_of(buffer) = metadata;
	gathered.buffers[gathered.count++] = buffer;
	if (!gathered.bypass || gathered.count == BURST)
		send_gathered();
}

void inject_gather(inject_bypass *bypass)
{
	gathered.bypass = bypass;
}

void inject_flush(void)
{
	send_gathered();
	gathered.bypass = NULL;
}
