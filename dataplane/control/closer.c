#include "control/closer.h"

#include <pthread.h>
#include <unistd.h>

#include "packet/punt_queues.h"

enum { STACK_BYTES = 256 << 10 };

static atomic_uint unfinished;

static void *run(void *fd)
{
	close((int)(intptr_t)fd);
	unfinished--;
	doorbell_ring(&punt_queues.bell);
	return NULL;
}

void closer_close(int fd)
{
	void *argument = (void *)(intptr_t)fd; // NOLINT(performance-no-int-to-ptr)
	pthread_attr_t attributes;
	pthread_t thread;

	unfinished++;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_create(&thread, &attributes, run, argument) != 0)
		run(argument);
	pthread_attr_destroy(&attributes);
}

bool closer_is_busy(void)
{
	return unfinished;
}
