/* The key socket's requests. strongSwan parses hostile packets, so each field is checked. */
#include <sodium.h>

#include "control/commands/commands.h"
#include "control/offload.h"
#include "tunnels/esp/mtu.h"

static const json_int_t LONGEST_LIFE_SECONDS = UINT32_MAX;

struct sa_name {
	struct esp_tunnel *tunnel;
	uint32_t spi;
	struct address destination;
};

static bool read_address(struct call *call, json_t *object, const char *field,
			 struct address *address)
{
	const char *text;

	return unpack(call, object, "{s:s}", field, &text) &&
	       (address_parse(text, address) || fail(&call->error, "%s is no IP address.", field));
}

static bool read_name(struct call *call, struct sa_name *name)
{
	json_int_t number, spi;

	if (!unpack(call, call->request, "{s:I,s:I}", "tunnel", &number, "spi", &spi) ||
	    !check_range(call, "tunnel", number, 1, INT32_MAX) ||
	    !check_range(call, "spi", spi, LOWEST_SPI, UINT32_MAX) ||
	    !read_address(call, call->request, "destination", &name->destination))
		return false;
	name->spi = spi;
	name->tunnel = as_esp_tunnel(interface_by_linux_index(number));
	return name->tunnel || fail(&call->error, "There is no IPsec tunnel %lld.", number);
}

static struct sa *named_sa(struct call *call)
{
	struct sa_name name = { 0 };

	if (!read_name(call, &name))
		return NULL;

	struct sa *sa = sa_find(name.tunnel, name.spi, &name.destination);

	if (!sa)
		fail(&call->error, "There is no such SA.");
	return sa;
}

static bool read_path(struct call *call, const char *source_field, const char *destination_field,
		      bool is_inbound, struct esp_path *path)
{
	json_t *udp = json_object_get(call->request, "udp");
	json_int_t source_port = 0, destination_port = 0;
	struct address source = { 0 }, destination = { 0 };

	if (!read_address(call, call->request, source_field, &source) ||
	    !read_address(call, call->request, destination_field, &destination))
		return false;
	if (source.family != destination.family || !is_host_address(source.family, source.bytes) ||
	    !is_host_address(destination.family, destination.bytes))
		return fail(&call->error, "An SA needs two hosts' addresses of one family.");
	if (udp && (!unpack(call, udp, "{s:I,s:I}", "source_port", &source_port, "destination_port",
			    &destination_port) ||
		    !check_range(call, "source_port", source_port, 1, UINT16_MAX) ||
		    !check_range(call, "destination_port", destination_port, 1, UINT16_MAX)))
		return false;
	*path = (struct esp_path){
		.endpoint = { .family = source.family,
			      .port = htobe16(is_inbound ? source_port : destination_port) },
		.local_port = htobe16(is_inbound ? destination_port : source_port),
	};
	memcpy(path->endpoint.remote, (is_inbound ? source : destination).bytes, 16);
	memcpy(path->endpoint.local, (is_inbound ? destination : source).bytes, 16);
	return true;
}

static bool read_selector(struct call *call, json_t *entry, struct selector *selector)
{
	json_int_t protocol = 0, first_port = 0, last_port = UINT16_MAX;
	struct address first = { 0 }, last = { 0 };

	if (!read_address(call, entry, "first", &first) ||
	    !read_address(call, entry, "last", &last) ||
	    !unpack(call, entry, "{s?I,s?I,s?I}", "protocol", &protocol, "first_port", &first_port,
		    "last_port", &last_port) ||
	    !check_range(call, "protocol", protocol, 0, UINT8_MAX) ||
	    !check_range(call, "first_port", first_port, 0, UINT16_MAX) ||
	    !check_range(call, "last_port", last_port, 0, UINT16_MAX))
		return false;
	*selector = (struct selector){ address_number(first.family, first.bytes),
				       address_number(last.family, last.bytes),
				       first_port,
				       last_port,
				       first.family,
				       protocol };
	return first.family == last.family ||
	       fail(&call->error, "A selector needs two addresses of one family.");
}

static bool read_selectors(struct call *call, const char *field, struct selectors *selectors)
{
	json_t *list = json_object_get(call->request, field);
	bool done = check_list(call, field, list) &&
		    check_range(call, "The number of selectors", (json_int_t)json_array_size(list),
				1, MAX_SELECTORS);

	for (; done && selectors->count < json_array_size(list); selectors->count++)
		done = read_selector(call, json_array_get(list, selectors->count),
				     &selectors->each[selectors->count]);
	return done;
}

static bool read_secret(struct call *call, const char *field, uint8_t *key, size_t *len)
{
	const char *text;

	return unpack(call, call->request, "{s:s}", field, &text) &&
	       (sodium_base642bin(key, ESP_LONGEST_KEY, text, strlen(text), NULL, len, NULL,
				  sodium_base64_VARIANT_ORIGINAL) == 0 ||
		fail(&call->error, "%s must be at most 64 bytes in Base64.", field));
}

static bool read_secrets(struct call *call, struct esp_secrets *secrets)
{
	return unpack(call, call->request, "{s:s,s?s}", "cipher", &secrets->cipher, "integrity",
		      &secrets->integrity) &&
	       read_secret(call, "key", secrets->key, &secrets->key_len) &&
	       (!secrets->integrity || read_secret(call, "integrity_key", secrets->integrity_key,
						   &secrets->integrity_key_len));
}

static bool read_limit(struct call *call, const char *field, json_int_t most, uint64_t *limit)
{
	json_int_t value;

	if (!unpack(call, call->request, "{s:I}", field, &value))
		return false;
	*limit = value;
	return check_range(call, field, value, 0, most);
}

static bool read_limits(struct call *call, struct sa_limits *limits)
{
	return read_limit(call, "rekey_seconds", LONGEST_LIFE_SECONDS, &limits->rekey_seconds) &&
	       read_limit(call, "life_seconds", LONGEST_LIFE_SECONDS, &limits->life_seconds) &&
	       read_limit(call, "rekey_bytes", INT64_MAX, &limits->rekey_bytes) &&
	       read_limit(call, "life_bytes", INT64_MAX, &limits->life_bytes);
}

static bool add_sa(struct call *call, struct sa_config *config)
{
	struct sa_name name = { 0 };
	int is_inbound, has_esn;

	if (!read_name(call, &name) ||
	    !unpack(call, call->request, "{s:b,s:b}", "inbound", &is_inbound, "esn", &has_esn))
		return false;
	config->spi = name.spi;
	config->is_inbound = is_inbound;
	config->has_esn = has_esn;
	if (!read_path(call, "source", "destination", is_inbound, &config->path) ||
	    !read_secrets(call, &config->secrets) || !read_limits(call, &config->limits) ||
	    !read_selectors(call, "local", &config->local) ||
	    !read_selectors(call, "remote", &config->remote))
		return false;
	if (!esp_tunnel_covers(name.tunnel, config->local, config->remote))
		return fail(&call->error, "The traffic selectors exceed the tunnel's subnets.");

	struct sa *sa = sa_add(name.tunnel, config, clock_now(), &call->error);

	if (sa)
		offload_place(sa);
	esp_fit_mtu(name.tunnel);
	return sa;
}

bool command_sa_add(struct call *call)
{
	struct selector local[MAX_SELECTORS], remote[MAX_SELECTORS];
	struct sa_config config = { .local.each = local, .remote.each = remote };
	bool done = add_sa(call, &config);

	sodium_memzero(&config, sizeof config);
	return done;
}

bool command_spi_reserve(struct call *call)
{
	put_number(call->reply, "spi", spi_reserve());
	return true;
}

bool command_sa_move(struct call *call)
{
	struct sa *sa = named_sa(call);
	struct esp_path path;

	if (!sa || !read_path(call, "new_source", "new_destination", sa->is_inbound, &path))
		return false;
	sa_move(sa, &path);
	offload_place(sa);
	esp_fit_mtu(sa->tunnel);
	return true;
}

bool command_sa_remove(struct call *call)
{
	struct sa *sa = named_sa(call);

	if (sa)
		sa_remove(sa);
	return sa;
}

bool command_sa_get(struct call *call)
{
	const struct sa *sa = named_sa(call);

	if (!sa)
		return false;

	instant_t used_at = peek(&sa->used_at); /* read first, so it is not after the clock */

	put_number(call->reply, "packets", peek(&sa->traffic.packets));
	put_number(call->reply, "bytes", peek(&sa->traffic.bytes));
	json_object_set_new(call->reply, "idle_ms",
			    used_at ? json_integer((json_int_t)(clock_now() - used_at)) :
				      json_null());
	return true;
}

static void add_event(json_t *list, struct sa *sa, instant_t now)
{
	static const char *const names[] = {
		[SA_WANTS_REKEY] = "rekey", [SA_EXPIRED] = "expired", [SA_MOVED] = "moved"
	};
	struct endpoint sender;
	enum sa_event event = sa_take_event(sa, now, &sender);

	if (event == SA_QUIET)
		return;

	json_t *entry = json_pack("{s:s}", "event", names[event]);

	put_number(entry, "tunnel", sa->tunnel->interface.linux_index);
	put_number(entry, "spi", be32toh(sa->cipher.spi));
	put_address(entry, "destination", sa_destination(sa));
	if (event == SA_MOVED) {
		put_address(entry, "address", address_from(sender.family, sender.remote));
		put_number(entry, "port", be16toh(sender.port));
	}
	json_array_append_new(list, entry);
}

bool command_sa_events(struct call *call)
{
	json_t *list = put_list(call->reply, "events");
	instant_t now = clock_now();

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct esp_tunnel *tunnel = esp_tunnel_by_id(id);

		for (struct sa *sa = tunnel ? tunnel->newest_sa : NULL; sa; sa = sa->older)
			add_event(list, sa, now);
	}
	return true;
}
