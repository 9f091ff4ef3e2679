#include "net/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

struct prefix prefix_of(const struct address *address, unsigned length)
{
	struct prefix prefix = { { .family = address->family }, length };

	memcpy(prefix.address.bytes, address->bytes, length / 8);
	if (length % 8)
		prefix.address.bytes[length / 8] =
			address->bytes[length / 8] & 0xff00 >> length % 8;
	return prefix;
}

bool prefix_contains(const struct prefix *prefix, const struct address *address)
{
	struct prefix around = prefix_of(address, prefix->length);

	return address_equal(&around.address, &prefix->address);
}

int prefix_compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct prefix));
}

bool address_parse(const char *text, struct address *address)
{
	*address = (struct address){ .family = strchr(text, ':') ? IPV6 : IPV4 };
	return inet_pton(socket_family(address->family), text, address->bytes) == 1;
}

bool prefix_parse(const char *text, struct prefix *prefix)
{
	const char *slash = strchr(text, '/');
	char host[ADDRESS_TEXT_SIZE] = "", *end;
	struct address address;

	if (!slash || slash - text >= ADDRESS_TEXT_SIZE || !isdigit((unsigned char)slash[1]))
		return false;
	memcpy(host, text, slash - text);

	unsigned long length = strtoul(slash + 1, &end, 10);

	if (*end || !address_parse(host, &address) || length > host_prefix(&address).length)
		return false;
	*prefix = prefix_of(&address, length);
	return true;
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	return inet_ntop(socket_family(address->family), address->bytes, text, ADDRESS_TEXT_SIZE);
}
