/*
 * The thread that serves a memif port's socket, one client at a time. Frames do not pass here.
 *
 *     server:  HELLO       ACK               ACK             ACK          CONNECTED
 *     client:        INIT      ADD_REGION...     ADD_RING...     CONNECT
 */
#pragma once

#include <pthread.h>

#include "devices/memif/client.h"
#include "devices/memif/wakeup.h"

struct memif_server {
	/*
	 * The server's thread writes it, and changes what it points to only while it is NULL and
	 * after an RCU grace period. Any other thread reads `active_queues`, which is 0 meanwhile.
	 */
	struct memif_client *_Atomic connected;
	_Atomic uint16_t active_queues;

	/* Set by the owner before the start. */
	const char *name;
	struct memif_limits limits;
	int listener;
	struct memif_wakeup wakeups[MEMIF_MAX_QUEUES];

	int stop;
	pthread_t thread;
	struct memif_client client;
};

bool memif_server_start(struct memif_server *server, struct error *error);
void memif_server_stop(struct memif_server *server); /* disconnects the client */
