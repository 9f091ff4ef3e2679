#include "tools/fuzz/pool.h"

#include <sanitizer/asan_interface.h>

enum { BUFFERS = 8192 };

static struct rte_mbuf *spare[BUFFERS];
static unsigned spare_count;
static bool is_ready;

static int put(struct rte_mempool *pool, void *const *buffers, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *buffer = spare[spare_count++] = buffers[i];

		if (is_ready)
			ASAN_POISON_MEMORY_REGION(buffer, pool->elt_size);
	}
	return 0;
}

static int get(struct rte_mempool *pool, void **buffers, unsigned count)
{
	if (count > spare_count)
		return -ENOBUFS;
	for (unsigned i = 0; i < count; i++) {
		buffers[i] = spare[--spare_count];
		ASAN_UNPOISON_MEMORY_REGION(buffers[i], pool->elt_size);
	}
	return 0;
}

static int make_nothing(struct rte_mempool *pool)
{
	return 0;
}

static unsigned count_spare(const struct rte_mempool *pool)
{
	return spare_count;
}

void pool_init(void)
{
	static const struct rte_mempool_ops ops = { "poisoning", make_nothing, .enqueue = put,
						    .dequeue = get, .get_count = count_spare };

	RTE_VERIFY(rte_mempool_register_ops(&ops) >= 0);
	frame_pool = rte_pktmbuf_pool_create_by_ops(
		"poisoned", BUFFERS, 0, rte_pktmbuf_priv_size(frame_pool),
		rte_pktmbuf_data_room_size(frame_pool), SOCKET_ID_ANY, ops.name);
	RTE_VERIFY(frame_pool);
	is_ready = true;
}

struct rte_mbuf *pool_frame(const uint8_t *bytes, unsigned len)
{
	struct rte_mbuf *frame = buffer_allocate(len);

	if (!frame)
		return NULL;
	memcpy(buffer_bytes(frame), bytes, len);
	ASAN_POISON_MEMORY_REGION(buffer_bytes(frame) + len + TAIL_ROOM, max_frame_len - len);
	return frame;
}

unsigned pool_in_use(void)
{
	return BUFFERS - spare_count + buffers_in_use();
}
