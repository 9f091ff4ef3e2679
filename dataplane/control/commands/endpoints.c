/* The requests by which learned endpoints outlast a dataplane. */
#include "control/commands/commands.h"
#include "tunnels/wireguard/learned.h"

enum { ENDPOINTS_PER_REPLY = 500 }; /* handshakes wait meanwhile */

static json_t *describe_learned(struct endpoint endpoint)
{
	struct address local = address_from(endpoint.family, endpoint.local);
	json_t *description = describe_endpoint(endpoint);
	char text[ADDRESS_TEXT_SIZE];

	if (endpoint.port)
		json_object_set_new(description, "local",
				    json_string(address_format(&local, text)));
	return description;
}

bool command_endpoints_collect(struct call *call)
{
	json_t *list = put_list(call->reply, "peers");

	for (unsigned left = ENDPOINTS_PER_REPLY; left; left--) {
		const struct peer *peer = learned_take_news();

		if (!peer)
			break;
		json_array_append_new(
			list, json_pack("{s:s,s:o,s:o}", "tunnel", peer->tunnel->interface.name,
					"public_key", describe_key(peer->noise.public_key),
					"endpoint", describe_learned(learned_endpoint(peer))));
	}
	json_object_set_new(call->reply, "more",
			    json_boolean(json_array_size(list) == ENDPOINTS_PER_REPLY));
	return true;
}

static bool read_learned(struct call *call, json_t *object, struct endpoint *endpoint)
{
	struct address local;
	const char *text;

	if (!read_endpoint(call, object, endpoint) ||
	    !unpack(call, object, "{s:s}", "local", &text))
		return false;
	if (!address_parse(text, &local) || local.family != endpoint->family)
		return fail(&call->error, "local must be an IP address of the endpoint's family.");
	memcpy(endpoint->local, local.bytes, sizeof endpoint->local);
	return true;
}

static bool restore_endpoint(struct call *call, struct tunnel *tunnel, json_t *entry)
{
	struct endpoint endpoint = { 0 };
	json_t *public_key, *given;
	struct peer *peer;

	if (!unpack(call, entry, "{s:o,s:o}", "public_key", &public_key, "endpoint", &given) ||
	    !find_peer(call, tunnel, public_key, &peer) ||
	    (!json_is_null(given) && !read_learned(call, given, &endpoint)))
		return false;
	if (peer)
		learned_restore(peer, endpoint);
	return true;
}

bool command_endpoints_restore(struct call *call)
{
	return for_each_entry(call, "peers", restore_endpoint);
}
