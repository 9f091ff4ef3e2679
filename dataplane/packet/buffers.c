#include "packet/buffers.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ether.h>
#include <stdio.h>
#include <sys/mman.h>

enum { LARGE_BUFFERS = 512, POOL_CACHE = 256, SMALLEST_FRAME_ROOM = 2048 };
enum { MOST_OUTER_BYTES = 128 };
enum { METADATA_SIZE = RTE_CACHE_LINE_SIZE, HUGE_PAGE = 2 << 20 };

static_assert(sizeof(struct metadata) <= METADATA_SIZE,
	      "the metadata lies between the mbuf and its data");

struct rte_mempool *frame_pool;
unsigned max_frame_len;

/* For the few packets that are longer than any port's frames. */
static struct rte_mempool *large_pool;

/* By NUMA node: `frame_pool`, and one like it on each other node that has a NIC. */
static struct rte_mempool *node_pools[RTE_MAX_NUMA_NODES];

static void unmap_chunk(struct rte_mempool_memhdr *chunk, void *mapping)
{
	munmap(mapping, chunk->len + HUGE_PAGE);
}

/*
 * Without hugepages DPDK would start each buffer on a page of its own, where the headers of a whole
 * batch compete for one set of the cache. Packed end to end, they spread over all the sets.
 */
static bool populate_from_plain_pages(struct rte_mempool *pool, int advice)
{
	size_t stride = pool->header_size + pool->elt_size + pool->trailer_size;
	size_t size = RTE_ALIGN_CEIL((pool->size + 1) * stride, (size_t)HUGE_PAGE);
	char *mapping = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapping == MAP_FAILED) {
		rte_errno = errno;
		return false;
	}

	char *start = mapping + -(uintptr_t)mapping % HUGE_PAGE;

	madvise(start, size, advice); /* a kernel that declines is only slower */

	int made = rte_mempool_populate_iova(pool, start, RTE_BAD_IOVA, size, unmap_chunk, mapping);

	rte_errno = made < 0 ? -made : ENOMEM;
	return made == (int)pool->size;
}

/* Only buffers in hugepages have bus addresses, so that a NIC can reach them. */
static bool populate(struct rte_mempool *pool, int advice)
{
	if (!rte_eal_has_hugepages())
		return populate_from_plain_pages(pool, advice);

	int made = rte_mempool_populate_default(pool);

	rte_errno = -made;
	return made >= 0;
}

/*
 * While one thread is taking buffers, the places of those that others took still count as filled.
 * A ring that seems full loses what is returned to it, so they may run ahead only by its spare
 * room.
 */
static void bound_takers(struct rte_mempool *pool)
{
	struct rte_ring *ring = pool->pool_data;
	unsigned spare = rte_ring_get_capacity(ring) - pool->size;
	unsigned longest_take = RTE_MIN(spare, pool->cache_size + RTE_MEMPOOL_CACHE_MAX_SIZE / 2);

	rte_ring_set_cons_htd_max(ring,
				  RTE_MIN(rte_ring_get_cons_htd_max(ring), spare - longest_take));
}

/* `advice` is for madvise(). */
static struct rte_mempool *make_pool(const char *name, unsigned count, unsigned cache,
				     unsigned room, int advice, unsigned node)
{
	struct rte_pktmbuf_pool_private layout = { .mbuf_data_room_size =
							   RTE_PKTMBUF_HEADROOM + room,
						   .mbuf_priv_size = METADATA_SIZE };
	struct rte_mempool *pool = rte_mempool_create_empty(
		name, count, sizeof(struct rte_mbuf) + METADATA_SIZE + layout.mbuf_data_room_size,
		cache, sizeof layout, rte_eal_has_hugepages() ? (int)node : SOCKET_ID_ANY,
		rte_eal_has_hugepages() ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);

	if (!pool)
		return NULL;
	rte_mempool_set_ops_byname(pool, "ring_mt_rts",
				   NULL); /* none spins behind a preempted thread */
	rte_pktmbuf_pool_init(pool, &layout);
	if (!populate(pool, advice))
		return NULL;
	bound_takers(pool);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

/*
 * With room for a packet of that MTU that came encrypted, in fragments. In a large buffer it would
 * stay on a NIC's transmit ring, which can hold all of those.
 */
static unsigned frame_room(unsigned mtu)
{
	unsigned needed = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + MOST_OUTER_BYTES + mtu + TAIL_ROOM;

	return RTE_MAX(RTE_CACHE_LINE_ROUNDUP(needed), (unsigned)SMALLEST_FRAME_ROOM);
}

/* Only the pool's ring is in DPDK's memory. Pages that are never touched cost nothing. */
size_t buffers_megabytes(unsigned count)
{
	const size_t for_the_rest = 64;

	return (2 * sizeof(void *) * count >> 20) + for_the_rest;
}

static bool lack_memory(unsigned node, struct error *error)
{
	if (rte_eal_has_hugepages())
		return fail(error, "The hugepages on node %u cannot hold the packet buffers (%s).",
			    node, rte_strerror(rte_errno));
	return fail(error, "Cannot make the packet buffers (%s); free some memory.",
		    rte_strerror(rte_errno));
}

struct rte_mempool *buffers_on_node(unsigned node, unsigned count, struct error *error)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof name, "frames-%u", node);
	if (!node_pools[node])
		node_pools[node] = make_pool(name, count, POOL_CACHE, max_frame_len + TAIL_ROOM,
					     MADV_HUGEPAGE, node);
	if (!node_pools[node])
		lack_memory(node, error);
	return node_pools[node];
}

bool buffers_init(unsigned count, unsigned largest_mtu, struct error *error)
{
	unsigned node = rte_socket_id();

	max_frame_len = frame_room(largest_mtu) - TAIL_ROOM;
	frame_pool = buffers_on_node(node, count, error);
	if (!frame_pool)
		return false;
	large_pool = make_pool("large", LARGE_BUFFERS, 0, MAX_PACKET_LEN + TAIL_ROOM,
			       MADV_NOHUGEPAGE, node);
	return large_pool || lack_memory(node, error);
}

unsigned buffers_total(void)
{
	unsigned total = large_pool->size;

	for (unsigned node = 0; node < RTE_MAX_NUMA_NODES; node++)
		total += node_pools[node] ? node_pools[node]->size : 0;
	return total;
}

unsigned buffers_in_use(void)
{
	unsigned in_use = rte_mempool_in_use_count(large_pool);

	for (unsigned node = 0; node < RTE_MAX_NUMA_NODES; node++)
		in_use += node_pools[node] ? rte_mempool_in_use_count(node_pools[node]) : 0;
	return in_use;
}

struct rte_mbuf *buffer_allocate(unsigned len)
{
	struct rte_mbuf *buffer = rte_pktmbuf_alloc(len <= max_frame_len ? frame_pool : large_pool);

	if (buffer)
		buffer_select(buffer, buffer_bytes(buffer), len);
	return buffer;
}
