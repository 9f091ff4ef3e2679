/* `traffic.collect`: the bytes of each tunnel and peer that has had any since the last request. */
#include "control/commands/commands.h"
#include "packet/inject.h"

/* Packed, since there may be 65,000, and the agent keeps them as they are. */
struct __attribute__((packed)) row {
	uint64_t peer;	 /* its key's fingerprint, or 0 for the whole tunnel */
	uint32_t tunnel; /* its serial number */
	float rx_bytes, tx_bytes;
};

static uint32_t last_serial;

static uint64_t fingerprint(const uint8_t public_key[KEY_LEN])
{
	static const uint64_t PRIME = UINT64_MAX - 58;
	__uint128_t remainder = 0;

	for (size_t i = 0; i < KEY_LEN; i += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, public_key + i, sizeof word);
		remainder = (remainder << 64 | be64toh(word)) % PRIME;
	}
	return (uint64_t)remainder + 1;
}

/* Returns whether either counter has moved. */
static bool advance(struct collected *collected, struct collected now, struct row *row)
{
	bool has_moved = now.rx_bytes != collected->rx_bytes || now.tx_bytes != collected->tx_bytes;

	if (has_moved) {
		row->rx_bytes = (float)(now.rx_bytes - collected->rx_bytes);
		row->tx_bytes = (float)(now.tx_bytes - collected->tx_bytes);
		*collected = now;
	}
	return has_moved;
}

static struct collected bytes_of_tunnel(unsigned id)
{
	return (struct collected){ status_total(&control_counters.interfaces[id].received.bytes),
				   status_total(&control_counters.interfaces[id].sent.bytes) };
}

/* Unlike an id, it is not used again; and unlike a name, it never changes. */
static uint32_t next_serial(void)
{
	if (!last_serial) /* so that another dataplane's differ */
		last_serial = (uint32_t)rte_rdtsc() >> 1;
	return ++last_serial;
}

static void add_tunnels(struct text *rows)
{
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		struct interface *interface = interface_by_id(id);

		if (!interface)
			continue;

		struct row row = { .tunnel = interface->serial };

		/* A new tunnel may have the counters of one that is gone. */
		if (advance(&interface->collected, bytes_of_tunnel(id), &row) && interface->serial)
			text_append(rows, &row, sizeof row);
		if (!interface->serial)
			interface->serial = next_serial();
	}
}

/* Grows whenever a tunnel has come, gone or been renamed. */
static uint32_t edition_of_serials(void)
{
	static struct known {
		uint32_t serial;
		char name[IF_NAMESIZE];
	} known[INTERFACE_IDS];
	static uint32_t edition;

	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct interface *interface = interface_by_id(id);
		uint32_t serial = interface ? interface->serial : 0;

		if (serial == known[id].serial &&
		    (!interface || !strcmp(interface->name, known[id].name)))
			continue;
		known[id].serial = serial;
		if (interface)
			memcpy(known[id].name, interface->name, sizeof known[id].name);
		edition = next_serial();
	}
	return edition;
}

static void put_serials(json_t *serials)
{
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		const struct interface *interface = interface_by_id(id);

		if (interface)
			put_number(serials, interface->name, interface->serial);
	}
}

static void add_peers(struct text *rows)
{
	for (uint32_t id = 1; id < PEER_IDS; id++) {
		struct peer *peer = peer_by_id(id);
		struct row row;

		if (!peer)
			continue;

		struct collected now = { peek(&peer->received.bytes), peek(&peer->sent.bytes) };

		if (advance(&peer->collected, now, &row)) {
			row.peer = fingerprint(peer->noise.public_key);
			row.tunnel = peer->tunnel->interface.serial;
			text_append(rows, &row, sizeof row);
		}
	}
}

bool command_traffic_collect(struct call *call)
{
	static instant_t collected_at;
	uint32_t known_serial = last_serial;
	instant_t now = clock_now();
	struct text rows = { 0 };

	add_tunnels(&rows);
	/* A peer's bytes are also its tunnel's, so a quiet gateway need not look at its peers. */
	if (rows.len || last_serial != known_serial)
		add_peers(&rows);

	const json_t *known_edition = json_object_get(call->request, "edition");
	uint32_t edition = edition_of_serials();

	if (!json_is_integer(known_edition) || json_integer_value(known_edition) != edition)
		put_serials(put_object(call->reply, "tunnels"));
	put_number(call->reply, "edition", edition);
	put_bytes(call->reply, "rows", &rows);
	put_number(call->reply, "milliseconds", now - collected_at);
	collected_at = now;
	text_clear(&rows);
	return true;
}
