#include "control/commands/commands.h"

#include <errno.h>
#include <sodium.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "control/closer.h"
#include "control/daemon.h"

enum { LONGEST_REQUEST = 16 << 20, LONGEST_KEY_REQUEST = 256 << 10 };

static const struct command {
	const char *name;
	bool (*run)(struct call *call);
} agent_commands[] = {
	{ "prepare", command_prepare },
	{ "start", command_start },
	{ "commit", command_commit },
	{ "status", command_status },
	{ "pulse", command_pulse },
	{ "telemetry", command_telemetry },
	{ "drops", command_drops },
	{ "capture", command_capture },
	{ "port.set", command_port_set },
	{ "port.remove", command_port_remove },
	{ "tunnel.set", command_tunnel_set },
	{ "tunnel.remove", command_tunnel_remove },
	{ "tunnel.rename", command_tunnel_rename },
	{ "tunnel.reserve", command_tunnel_reserve },
	{ "routes.hold", command_routes_hold },
	{ "peers.set", command_peers_set },
	{ "peers.remove", command_peers_remove },
	{ "peers.get", command_peers_get },
	{ "peers.table", command_peers_table },
	{ "peers.list", command_peers_list },
	{ "peers.count", command_peers_count },
	{ "peers.outages", command_peers_outages },
	{ "endpoints.collect", command_endpoints_collect },
	{ "endpoints.restore", command_endpoints_restore },
	{ "traffic.collect", command_traffic_collect },
	{ "ipsec.set", command_ipsec_set },
	{ "ipsec.remove", command_ipsec_remove },
	{ "ike.attach", command_ike_attach },
	{ "sas.count", command_sas_count },
	{ "sas.list", command_sas_list },
	{ NULL, NULL },
};

/* All that the key socket takes. */
static const struct command key_commands[] = {
	{ "spi.reserve", command_spi_reserve },
	{ "sa.add", command_sa_add },
	{ "sa.move", command_sa_move },
	{ "sa.remove", command_sa_remove },
	{ "sa.get", command_sa_get },
	{ "sa.events", command_sa_events },
	{ NULL, NULL },
};

static struct server agent_server, key_server;

bool unpack(struct call *call, json_t *object, const char *format, ...)
{
	json_error_t problem;
	va_list arguments;

	va_start(arguments, format);

	int failed = json_vunpack_ex(object, &problem, 0, format, arguments);

	va_end(arguments);
	return !failed || fail(&call->error, "The request is malformed: %s.", problem.text);
}

bool check_range(struct call *call, const char *field, json_int_t value, json_int_t least,
		 json_int_t most)
{
	return (value >= least && value <= most) ||
	       fail(&call->error, "%s must be from %lld to %lld.", field, least, most);
}

bool check_list(struct call *call, const char *field, const json_t *list)
{
	return json_is_array(list) || fail(&call->error, "%s must be a list.", field);
}

bool check_name(struct call *call, const char *name)
{
	return check_range(call, "A name's length", (json_int_t)strlen(name), 1, IF_NAMESIZE - 1);
}

bool read_key(struct call *call, const char *field, const char *base64, uint8_t key[KEY_LEN])
{
	size_t len;

	if (!base64 ||
	    sodium_base642bin(key, KEY_LEN, base64, strlen(base64), NULL, &len, NULL,
			      sodium_base64_VARIANT_ORIGINAL) != 0 ||
	    len != KEY_LEN)
		return fail(&call->error, "%s must be 32 bytes in Base64.", field);
	return true;
}

int take_fd(struct call *call, unsigned index)
{
	int fd = call->passed->fds[index];

	call->passed->fds[index] = -1;
	return fd;
}

void put_number(json_t *object, const char *name, uint64_t value)
{
	json_object_set_new(object, name, json_integer((json_int_t)value));
}

void put_address(json_t *object, const char *name, struct address address)
{
	char text[ADDRESS_TEXT_SIZE];

	json_object_set_new(object, name, json_string(address_format(&address, text)));
}

void put_bytes(json_t *object, const char *name, const struct text *bytes)
{
	size_t size = sodium_base64_ENCODED_LEN(bytes->len, sodium_base64_VARIANT_ORIGINAL);
	char *base64 = allocate(size);

	if (bytes->len)
		sodium_bin2base64(base64, size, (const uint8_t *)bytes->bytes, bytes->len,
				  sodium_base64_VARIANT_ORIGINAL);
	json_object_set_new(object, name, json_stringn_nocheck(base64, size - 1));
	free(base64);
}

json_t *put_object(json_t *object, const char *name)
{
	json_object_set_new(object, name, json_object());
	return json_object_get(object, name);
}

json_t *put_list(json_t *object, const char *name)
{
	json_object_set_new(object, name, json_array());
	return json_object_get(object, name);
}

static const struct command *find_command(const struct command *command, const char *name)
{
	while (command->name && strcmp(command->name, name) != 0)
		command++;
	return command->name ? command : NULL;
}

static bool dispatch(struct call *call, bool is_from_ike)
{
	const char *name;

	/* The parser's own message may quote a key. */
	if (!call->request)
		return fail(&call->error, "The request is not JSON.");
	if (!unpack(call, call->request, "{s:s}", "op", &name))
		return false;

	const struct command *command = find_command(key_commands, name);

	if (!command && !is_from_ike)
		command = find_command(agent_commands, name);
	if (!command)
		return fail(&call->error, "There is no such operation.");
	if (!daemon_state.is_started && command->run != command_prepare &&
	    command->run != command_start)
		return fail(&call->error, "The dataplane has not been started.");
	return command->run(call);
}

static int append_to_reply(const char *bytes, size_t len, void *reply)
{
	text_append(reply, bytes, len);
	return 0;
}

static void handle(struct server *server, const struct request *request)
{
	struct call call = { .request = json_loadb(request->text, request->len, 0, NULL),
			     .reply = json_object(),
			     .passed = request->passed };
	bool ok = dispatch(&call, server == &key_server);

	if (!ok) {
		json_t *sentence =
			json_string(call.error.text); /* NULL if cut inside a character */

		json_object_clear(call.reply);
		json_object_set_new(call.reply, "error",
				    sentence ? sentence : json_string("The request failed."));
	}
	json_object_set_new(call.reply, "ok", json_boolean(ok));
	json_dump_callback(call.reply, append_to_reply, request->reply, JSON_COMPACT);
	text_append(request->reply, "\n", 1);
	if (call.frees_a_name && closer_is_busy())
		*request->holds_reply = true;
	json_decref(call.request);
	json_decref(call.reply);
}

/* Nothing would rekey the SAs that IKE leaves behind, or notice that their far end has gone. */
static void forget_ike(struct server *server)
{
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++)
		if (esp_tunnel_by_id(id))
			sas_remove_all(esp_tunnel_by_id(id));
}

bool command_ike_attach(struct call *call)
{
	if (call->passed->count != 1)
		return fail(&call->error, "Pass one end of the key socket.");
	server_disconnect_all(&key_server);
	key_server = (struct server){ .terminator = "\n",
				      .longest_request = LONGEST_KEY_REQUEST,
				      .handle = handle,
				      .part = forget_ike };
	server_adopt(&key_server, take_fd(call, 0));
	return true;
}

bool ike_is_attached(void)
{
	return key_server.clients[0];
}

void control_socket_release_replies(void)
{
	server_release_replies(&agent_server);
}

bool control_socket_open(const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof address.sun_path)
		return fail(error, "The control socket's path is too long; give a shorter one.");
	memcpy(address.sun_path, path, strlen(path));

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	mode_t mask = umask(0177);
	bool listening = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
			 listen(fd, MAX_CLIENTS) == 0;

	umask(mask);
	if (!listening)
		return fail(error, "Cannot listen on %s: %s.", path, strerror(errno));
	json_set_alloc_funcs(allocate, free_wiped);
	agent_server = (struct server){ .terminator = "\n",
					.longest_request = LONGEST_REQUEST,
					.handle = handle };
	server_start(&agent_server, fd);
	return true;
}
