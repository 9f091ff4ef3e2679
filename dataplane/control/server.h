/* A Unix socket that takes requests and gives replies, and never makes the control thread wait. */
#pragma once

#include "control/text.h"
#include "control/watch.h"

enum { MAX_CLIENTS = 16, MAX_PASSED_FDS = 4 };

/* A handler that keeps a descriptor sets it to -1; the rest are closed. */
struct passed_fds {
	int fds[MAX_PASSED_FDS];
	unsigned count;
};

struct request {
	const char *text; /* without its terminator */
	size_t len;
	struct passed_fds *passed;
	struct text *reply;
	bool *holds_reply; /* if the handler sets it, until server_release_replies() */
};

struct server {
	struct watch listener;
	const char *terminator;
	size_t longest_request;
	void (*handle)(struct server *server, const struct request *request);
	void (*part)(struct server *server); /* if set, told of each client that has gone */
	struct client *clients[MAX_CLIENTS];
};

/* Takes over a listening socket. The caller has filled in the fields after `listener`. */
void server_start(struct server *server, int listener);
void server_adopt(struct server *server, int fd); /* takes over a connected one */
void server_disconnect_all(struct server *server);
void server_release_replies(struct server *server);
void server_stop(struct server *server);
