#include "devices/memif/server.h"

#include <err.h>
#include <poll.h>
#include <rte_common.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/rcu.h"

enum { HANDSHAKE_STEP_MS = 5000, RETRY_MS = 100 };

/* A message, and the descriptor that travels with it or -1. */
struct parcel {
	struct memif_message message;
	int fd;
};

/* Room for one descriptor and no more: the kernel closes any others. */
union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* Sets parcel->fd, for the caller to close, even when it fails. */
static bool receive_parcel(int from, struct parcel *parcel)
{
	union rights rights = { .space = { 0 } };
	struct iovec data = { &parcel->message, sizeof parcel->message };
	struct msghdr header = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = CMSG_LEN(sizeof parcel->fd) };
	ssize_t length = recvmsg(from, &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);

	parcel->fd = -1;
	if (length >= 0 && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(&parcel->fd, CMSG_DATA(&rights.header), sizeof parcel->fd);
	return length == sizeof parcel->message;
}

static bool send_message(int to, const struct memif_message *message)
{
	return send(to, message, sizeof *message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

static void send_disconnect(int to, const char *reason)
{
	struct memif_message message = { .type = MEMIF_DISCONNECT, .bytes = { 0 } };

	memcpy(message.disconnect.reason, reason,
	       strnlen(reason, sizeof message.disconnect.reason - 1));
	send_message(to, &message);
}

/* Offers more rings than any port has: DPDK's client, offered too few, loses frames in silence. */
static bool greet(int client)
{
	struct memif_message message = { .type = MEMIF_HELLO, .bytes = { 0 } };

	strcpy(message.hello.name, "Penstock");
	message.hello.oldest_version = MEMIF_VERSION;
	message.hello.newest_version = MEMIF_VERSION;
	message.hello.last_region = MEMIF_MAX_REGIONS - 1;
	message.hello.last_ring_to_client = UINT8_MAX - 1;
	message.hello.last_ring_from_client = UINT8_MAX - 1;
	message.hello.max_log2_ring_size = MEMIF_MAX_LOG2_RING_SIZE;
	return send_message(client, &message);
}

static void wake_packet_threads(struct memif_server *server)
{
	for (unsigned i = 0; i < server->limits.queues; i++)
		memif_wakeup_raise(&server->wakeups[i]);
}

static bool bring_link_up(struct memif_server *server, struct error *error)
{
	struct memif_queues *receive = &server->client.receive;

	for (unsigned i = 0; i < receive->count; i++) {
		memif_queue_mask(&receive->queue[i]);
		if (!memif_wakeup_watch(&server->wakeups[i], receive->queue[i].interrupt))
			return fail(error, "a ring's interrupt cannot be watched: %m");
	}
	if (receive->count < server->limits.queues)
		warnx("%s has a client with fewer queues than the port, so %u of %u cores will "
		      "receive from it.",
		      server->name, receive->count, server->limits.queues);
	server->active_queues = receive->count;
	server->connected = &server->client;
	wake_packet_threads(server); /* a sleeping one has yet to ask this client for interrupts */
	return true;
}

static void take_link_down(struct memif_server *server)
{
	const struct memif_queues *receive = &server->client.receive;

	server->active_queues = 0;
	if (atomic_exchange(&server->connected, NULL))
		rcu_wait_for_readers();
	for (unsigned i = 0; i < receive->count; i++)
		memif_wakeup_unwatch(&server->wakeups[i], receive->queue[i].interrupt);
	memif_client_forget(&server->client);
}

/* These two return whether the connection goes on. */

static bool answer(struct memif_server *server, int client, const struct parcel *parcel)
{
	struct memif_message reply = { .type = MEMIF_ACK, .bytes = { 0 } };
	bool is_last = parcel->message.type == MEMIF_CONNECT;
	struct error error;

	if (!memif_client_note(&server->client, &parcel->message, parcel->fd, server->limits,
			       &error) ||
	    (is_last && !bring_link_up(server, &error))) {
		warnx("%s refused a client: %s", server->name, error.text);
		send_disconnect(client, error.text);
		return false;
	}
	if (is_last) {
		reply.type = MEMIF_CONNECTED;
		strcpy(reply.connected.name, "Penstock");
	}
	return send_message(client, &reply);
}

static bool hear(struct memif_server *server, int client)
{
	struct parcel parcel;
	/* After the handshake, a client has nothing to say but that it leaves. */
	bool goes_on = receive_parcel(client, &parcel) && !server->connected &&
		       parcel.message.type != MEMIF_DISCONNECT && answer(server, client, &parcel);

	if (parcel.fd >= 0)
		close(parcel.fd);
	return goes_on;
}

static void turn_away_newcomer(const struct memif_server *server)
{
	int newcomer = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

	if (newcomer < 0) {
		poll(NULL, 0, RETRY_MS);
		return;
	}
	send_disconnect(newcomer, "the port already has a client");
	close(newcomer);
}

static void serve(struct memif_server *server, int client)
{
	enum { STOP, CLIENT, LISTENER };

	for (bool goes_on = greet(client); goes_on;) {
		bool connected = server->connected;
		struct pollfd fds[] = {
			[STOP] = { .fd = server->stop, .events = POLLIN },
			[CLIENT] = { .fd = client, .events = POLLIN },
			[LISTENER] = { .fd = connected ? server->listener : -1, .events = POLLIN },
		};
		int ready = poll(fds, RTE_DIM(fds), connected ? -1 : HANDSHAKE_STEP_MS);

		if (ready == 0 || fds[STOP].revents)
			break;
		if (fds[CLIENT].revents)
			goes_on = hear(server, client);
		else if (fds[LISTENER].revents)
			turn_away_newcomer(server);
	}
	take_link_down(server);
}

static void *run(void *argument)
{
	struct memif_server *server = argument;

	for (;;) {
		struct pollfd fds[] = { { .fd = server->stop, .events = POLLIN },
					{ .fd = server->listener, .events = POLLIN } };

		if (poll(fds, RTE_DIM(fds), -1) < 0)
			continue;
		if (fds[0].revents)
			return NULL;

		int client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

		if (client < 0) {
			poll(NULL, 0, RETRY_MS); /* out of descriptors, say */
			continue;
		}
		serve(server, client);
		close(client);
	}
}

bool memif_server_start(struct memif_server *server, struct error *error)
{
	sigset_t all, previous;

	server->stop = eventfd(0, EFD_CLOEXEC);
	if (server->stop < 0)
		return fail(error, "cannot start %s: %m", server->name);

	/* Signals are for the program's own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	int status = pthread_create(&server->thread, NULL, run, server);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);

	if (status) {
		close(server->stop);
		return fail(error, "cannot start a thread for %s: %s", server->name,
			    strerror(status));
	}
	pthread_setname_np(server->thread, "memif-server");
	return true;
}

void memif_server_stop(struct memif_server *server)
{
	eventfd_write(server->stop, 1);
	pthread_join(server->thread, NULL);
	close(server->stop);
}
