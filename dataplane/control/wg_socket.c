#include "control/wg_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/memory.h"
#include "control/server.h"
#include "tunnels/wireguard/allowed_ips.h"

/* A `wg setconf` is read to its end, so that it can be told no. */
enum { LONGEST_REQUEST = 16 << 20 };

struct wg_socket {
	struct server server;
	const struct tunnel *tunnel;
};

static struct wg_socket *sockets[INTERFACE_IDS];

static void write_key(struct text *out, const char *name, const uint8_t key[KEY_LEN])
{
	char hex[2 * KEY_LEN + 1];

	text_printf(out, "%s=%s\n", name, sodium_bin2hex(hex, sizeof hex, key, KEY_LEN));
	sodium_memzero(hex, sizeof hex);
}

static void write_peer(void *object, void *context)
{
	const struct peer *peer = object;
	struct endpoint endpoint = peer_endpoint(peer);
	struct address remote = address_from(endpoint.family, endpoint.remote);
	char address[ADDRESS_TEXT_SIZE];
	struct text *out = context;

	write_key(out, "public_key", peer->noise.public_key);
	write_key(out, "preshared_key", peer->noise.preshared_key);
	text_printf(out, "protocol_version=1\n");
	if (endpoint.port)
		text_printf(out,
			    endpoint.family == IPV4 ? "endpoint=%s:%u\n" : "endpoint=[%s]:%u\n",
			    address_format(&remote, address), be16toh(endpoint.port));
	text_printf(out, "last_handshake_time_sec=%" PRIu64 "\n",
		    peer->last_handshake_unix_ms / 1000);
	text_printf(out, "last_handshake_time_nsec=%" PRIu64 "\n",
		    peer->last_handshake_unix_ms % 1000 * 1000000);
	text_printf(out, "tx_bytes=%" PRIu64 "\n", peer_bytes_sent(peer));
	text_printf(out, "rx_bytes=%" PRIu64 "\n", peer_bytes_received(peer));
	text_printf(out, "persistent_keepalive_interval=%u\n", peer->timers.persistent_keepalive);
	for (unsigned i = 0; i < peer->allowed_ips.count; i++) {
		const struct prefix *prefix = &peer->allowed_ips.each[i];

		if (peer_owns(peer, prefix))
			text_printf(out, "allowed_ip=%s/%u\n",
				    address_format(&prefix->address, address), prefix->length);
	}
}

static bool begins_with(const struct request *request, const char *start)
{
	return request->len >= strlen(start) && !memcmp(request->text, start, strlen(start));
}

static void handle(struct server *server, const struct request *request)
{
	const struct tunnel *tunnel = ((struct wg_socket *)server)->tunnel;
	int failure = begins_with(request, "set=1") ? EPERM : EPROTO;

	if (begins_with(request, "get=1") && request->len == strlen("get=1")) {
		write_key(request->reply, "private_key", tunnel->identity.private_key);
		text_printf(request->reply, "listen_port=%u\n",
			    be16toh(peek(&tunnel->listen_port)));
		set_for_each(&tunnel->peers, write_peer, request->reply);
		failure = 0;
	}
	text_printf(request->reply, "errno=%d\n\n", -failure);
}

void wg_socket_open(const struct tunnel *tunnel, int listener)
{
	struct wg_socket *socket = allocate(sizeof *socket);

	socket->server = (struct server){ .terminator = "\n\n",
					  .longest_request = LONGEST_REQUEST,
					  .handle = handle };
	socket->tunnel = tunnel;
	server_start(&socket->server, listener);
	sockets[tunnel->interface.id] = socket;
}

void wg_socket_close(const struct tunnel *tunnel)
{
	server_stop(&sockets[tunnel->interface.id]->server);
	free(sockets[tunnel->interface.id]);
	sockets[tunnel->interface.id] = NULL;
}
