#include "control/server.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

/* Most requests are short, and all the room that one is given has to be wiped. */
enum { FIRST_READ_SIZE = 1024, READ_SIZE = 65536 };

struct client {
	struct watch watch;
	struct server *server;
	unsigned slot;
	uint64_t last_served;
	struct text input, output;
	size_t searched, written;
	struct passed_fds passed;
	bool is_held; /* its reply is not to be sent yet */
};

static uint64_t turn;

static void close_passed(struct passed_fds *passed)
{
	for (unsigned i = 0; i < passed->count; i++)
		if (passed->fds[i] >= 0)
			close(passed->fds[i]);
	passed->count = 0;
}

static void disconnect(struct client *client)
{
	client->server->clients[client->slot] = NULL;
	watch_close(&client->watch);
	close_passed(&client->passed);
	text_clear(&client->input);
	text_clear(&client->output);
	if (client->server->part)
		client->server->part(client->server);
	free(client);
}

/* These return false when the connection is over. */
static bool read_some(struct client *client)
{
	alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof client->passed.fds)];
	size_t size = client->input.len ? READ_SIZE : FIRST_READ_SIZE;
	struct iovec room = { text_reserve(&client->input, size), size };
	struct msghdr message = { .msg_iov = &room,
				  .msg_iovlen = 1,
				  .msg_control = space,
				  .msg_controllen = sizeof space };
	ssize_t len = recvmsg(client->watch.fd, &message, MSG_CMSG_CLOEXEC);

	if (len <= 0)
		return len < 0 && errno == EAGAIN;

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		close_passed(&client->passed);
		client->passed.count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(client->passed.fds, CMSG_DATA(rights), client->passed.count * sizeof(int));
	}
	client->input.len += len;
	return client->input.len <= client->server->longest_request;
}

static bool write_some(struct client *client)
{
	ssize_t len = send(client->watch.fd, client->output.bytes + client->written,
			   client->output.len - client->written, MSG_NOSIGNAL);

	if (len < 0)
		return errno == EAGAIN;
	client->written += len;
	if (client->written == client->output.len) {
		text_clear(&client->output);
		client->written = 0;
	}
	return true;
}

/* Returns false if no request is whole yet. */
static bool handle_request(struct client *client)
{
	struct server *server = client->server;
	struct text *input = &client->input;
	size_t terminator_len = strlen(server->terminator);

	if (input->len < terminator_len)
		return false;

	const char *end = memmem(input->bytes + client->searched, input->len - client->searched,
				 server->terminator, terminator_len);

	client->searched = end ? 0 : input->len - terminator_len;
	if (!end)
		return false;

	struct request request = { input->bytes, end - input->bytes, &client->passed,
				   &client->output, &client->is_held };

	server->handle(server, &request);
	close_passed(&client->passed);
	text_drop_front(input, request.len + terminator_len);
	return true;
}

static void serve(struct watch *watch, uint32_t events)
{
	struct client *client = (struct client *)watch;
	bool connected = client->output.len ? write_some(client) : read_some(client);

	/* One reply at a time, so a client that does not read cannot pile them up. */
	while (connected && !client->output.len && handle_request(client))
		connected = client->is_held || write_some(client);
	client->last_served = ++turn;
	if (!connected)
		disconnect(client);
	else if (client->is_held)
		watch_for(watch, 0);
	else
		watch_for(watch, client->output.len ? EPOLLOUT : EPOLLIN);
}

void server_release_replies(struct server *server)
{
	for (unsigned slot = 0; slot < MAX_CLIENTS; slot++) {
		struct client *client = server->clients[slot];

		if (client && client->is_held) {
			client->is_held = false;
			watch_for(&client->watch, EPOLLOUT);
		}
	}
}

/* With no slot free, the client that has been silent longest makes way. */
static unsigned vacant_slot(struct server *server)
{
	unsigned stalest = 0;

	for (unsigned slot = 0; slot < MAX_CLIENTS; slot++) {
		if (!server->clients[slot])
			return slot;
		if (server->clients[slot]->last_served < server->clients[stalest]->last_served)
			stalest = slot;
	}
	disconnect(server->clients[stalest]);
	return stalest;
}

void server_adopt(struct server *server, int fd)
{
	struct client *client = allocate(sizeof *client);

	client->watch = (struct watch){ fd, serve };
	client->server = server;
	client->slot = vacant_slot(server);
	client->last_served = ++turn;
	server->clients[client->slot] = client;
	watch_add(&client->watch);
}

static void accept_client(struct watch *watch, uint32_t events)
{
	int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		server_adopt((struct server *)watch, fd);
}

void server_start(struct server *server, int listener)
{
	server->listener = (struct watch){ listener, accept_client };
	watch_add(&server->listener);
}

void server_disconnect_all(struct server *server)
{
	for (unsigned slot = 0; slot < MAX_CLIENTS; slot++)
		if (server->clients[slot])
			disconnect(server->clients[slot]);
}

void server_stop(struct server *server)
{
	server_disconnect_all(server);
	watch_close(&server->listener);
}
