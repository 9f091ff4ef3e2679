/* The requests that keep prefixes from falling to wider ones. */
#include <stdlib.h>

#include "base/memory.h"
#include "control/commands/commands.h"
#include "routing/routes.h"
#include "tunnels/wireguard/allowed_ips.h"

bool read_prefixes(struct call *call, const json_t *object, const char *field,
		   struct prefix_list *list)
{
	const json_t *texts = json_object_get(object, field);

	*list = (struct prefix_list){ 0 };
	if (!check_list(call, field, texts))
		return false;
	list->each = allocate(json_array_size(texts) * sizeof *list->each);
	for (; list->count < json_array_size(texts); list->count++) {
		const char *text = json_string_value(json_array_get(texts, list->count));

		if (!text || !prefix_parse(text, &list->each[list->count]))
			return fail(&call->error, "An entry of %s is not a prefix.", field);
	}
	return true;
}

/* Without `add` or `remove`, the prefixes replace all that there are. */
static bool read_edit(struct call *call, enum prefix_edit *edit, struct prefix_list *prefixes)
{
	int adds = false, removes = false;

	if (!unpack(call, call->request, "{s?b,s?b}", "add", &adds, "remove", &removes))
		return false;
	if (adds && removes)
		return fail(&call->error, "Give add or remove, not both.");
	if (adds || removes)
		*edit = adds ? PREFIXES_ADD : PREFIXES_REMOVE;
	return read_prefixes(call, call->request, "prefixes", prefixes);
}

bool command_tunnel_reserve(struct call *call)
{
	struct tunnel *tunnel = named_tunnel(call, "name");
	enum prefix_edit edit = PREFIXES_REPLACE;
	struct prefix_list prefixes = { 0 };
	bool done = tunnel && read_edit(call, &edit, &prefixes);

	if (done)
		allowed_ips_reserve(tunnel, edit, prefixes);
	free(prefixes.each);
	return done;
}

bool command_routes_hold(struct call *call)
{
	enum prefix_edit edit = PREFIXES_REPLACE;
	struct prefix_list prefixes = { 0 };
	bool done = read_edit(call, &edit, &prefixes);

	if (done)
		routes_hold(edit, prefixes);
	free(prefixes.each);
	return done;
}
