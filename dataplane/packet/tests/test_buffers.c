/* The pools, under threads that overlap. */
#include <pthread.h>

#include "devices/tests/eal.h"
#include "packet/buffers.h"

#include "base/tests/test.h"

enum { THREADS = 3, ROUNDS = 200000 };

/* Not DPDK's threads, so they have no cache, and each buffer passes the pool's ring. */
static void *take_and_return(void *unused)
{
	for (unsigned i = 0; i < ROUNDS; i++)
		rte_pktmbuf_free(buffer_allocate(i % 2 ? max_frame_len : MAX_PACKET_LEN));
	return NULL;
}

static void a_nearly_full_pool_takes_every_buffer_back(void **state)
{
	pthread_t threads[THREADS];

	for (unsigned i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, take_and_return, NULL), 0);
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(buffers_in_use(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_nearly_full_pool_takes_every_buffer_back),
	};
	struct error error;

	eal_start();
	return !buffers_init(2047, 1500, &error) || cmocka_run_group_tests(tests, NULL, NULL);
}
