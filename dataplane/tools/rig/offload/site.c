#include "tools/rig/offload/site.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "control/offload.h"
#include "devices/tests/eal.h"
#include "packet/buffers.h"
#include "pipeline/stages.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"

#include "base/tests/test.h"

enum { TUNNEL_NUMBER = 7, NAT_PORT = 4500, ESP_HEAD_LEN = 16 };

static const struct rte_ether_addr MAC = { { 2, 0, 0, 0, 0, 1 } };

struct simulated_nic *nics[SITE_PORTS];

static struct esp_tunnel *tunnel;
static struct worker *own_worker;
static struct batch batch;
static bool has_batch;
static struct route ways_out[FAMILIES];

static struct address parsed(const char *text)
{
	struct address address;

	assert_true(address_parse(text, &address));
	return address;
}

static struct address address_on(enum site_port port, enum family family, uint8_t host)
{
	if (family == IPV6)
		return (struct address){ { 0x20, 1, 0xd, 0xb8, 0, port, [15] = host }, IPV6 };
	return port == SITE_LAN ? (struct address){ { 10, 1, 0, host }, IPV4 } :
				  (struct address){ { 192, 0, port, host }, IPV4 };
}

static enum zone zone_of(enum site_port port)
{
	return port == SITE_LAN ? INSIDE : OUTSIDE;
}

static void add_address(enum site_port port, struct address address)
{
	interface_add_address(&ports[port].interface, (struct own_address){ address, 24 });
	route_add(&(struct route){ zone_of(port), host_prefix(&address),
				   .hop = { .interface = port, .kind = HOP_LOCAL } });
}

void site_add_address(enum site_port port, const char *address)
{
	add_address(port, parsed(address));
}

static struct route default_route(enum site_port port, enum family family)
{
	return (struct route){ zone_of(port), .prefix.address.family = family,
			       .hop = { .kind = HOP_PORT,
					.interface = port,
					.has_gateway = true,
					.gateway = address_on(port, family, 2) } };
}

void site_route_by(enum site_port port)
{
	for (enum family family = IPV4; family < FAMILIES; family++) {
		if (ways_out[family].hop.kind)
			route_remove(&ways_out[family]);
		ways_out[family].hop.kind = HOP_NONE;
		if (port == SITE_PORTS)
			continue;
		ways_out[family] = default_route(port, family);
		route_add(&ways_out[family]);
	}
}

void site_set_neighbour(enum site_port port, bool is_known)
{
	for (enum family family = IPV4; family < FAMILIES; family++) {
		struct address neighbour = address_on(port, family, 2);

		if (is_known)
			neighbour_set(port, &neighbour, (uint8_t[MAC_LEN]){ 2, [5] = 2 }, false);
		else
			neighbour_remove(port, &neighbour);
	}
	instance_request_chores(instances[0]);
}

static void open_port(enum site_port port, bool with_offload, unsigned queues)
{
	static const char *const names[] = { "lan", "wan", "wan2", "wan3", "wan4", "wan5" };
	struct error error;

	nics[port] = nic_plug(port != SITE_NOT_ABLE);
	if (port == SITE_OTHER_DRIVER)
		nics[port]->driver = "net_txgbe";

	struct device_config config = { .name = nics[port]->device,
					.mac = MAC,
					.mtu = RTE_ETHER_MTU,
					.queues = queues,
					.inline_ipsec = with_offload && port != SITE_LAN &&
							port != SITE_NOT_ASKED,
					.pool = frame_pool };
	struct device *device = device_open(&config, &error);

	assert_non_null(device);
	assert_non_null(
		port_set(&(struct port_config){ names[port], trunk_add(device, &config), UNTAGGED,
						1U << zone_of(port), RTE_ETHER_MTU },
			 &error));
	for (enum family family = IPV4; family < FAMILIES; family++)
		add_address(port, address_on(port, family, 1));
}

void site_open(bool with_offload, const struct placement *placement)
{
	const char *why;
	struct error error;

	eal_start();
	assert_true(sodium_init() >= 0 && buffers_init(8191, RTE_ETHER_MTU, &error));
	punt_queues_init();
	for (enum site_port port = 0; port < SITE_PORTS; port++)
		open_port(port, with_offload, placement ? placement->instance_count : 1);

	struct route inside = default_route(SITE_LAN, IPV4);
	const struct aead_backend *aead = aead_select("auto", &why);

	route_add(&inside);
	is_configured = true;
	if (placement) {
		assert_true(threads_start(placement, aead, false, &error));
		return;
	}
	own_worker = allocate_aligned(sizeof *own_worker);
	own_worker->aead = aead;
	own_worker->cipher_engine = esp_engine_create(aead);
	own_worker->instance = instances[instance_count++] = instance_create(0, 1);
	own_worker->instance->rx_bell = &own_worker->bell;
}

void site_close(void)
{
	threads_stop();
	while (reclaim())
		;
	trunks_close();
}

int site_begin(void **state)
{
	struct prefix lan = { { { 10, 1 }, IPV4 }, 24 }, subnet = { { { 10, 3 }, IPV4 }, 16 };
	struct esp_tunnel_config config = {
		"cloud", RTE_ETHER_MTU, true, { &lan, 1 }, .remote_subnets = { &subnet, 1 }
	};
	struct error error;

	tunnel = esp_tunnel_set(&config, &error);
	interface_set_linux_index(&tunnel->interface, TUNNEL_NUMBER);
	site_route_by(SITE_WAN);
	for (enum site_port port = 0; port < SITE_PORTS; port++) {
		site_set_neighbour(port, true);
		nics[port]->encrypted = nics[port]->decrypted = 0;
	}
	if (own_worker)
		memset(&own_worker->counters, 0, sizeof own_worker->counters);
	return 0;
}

int site_end(void **state)
{
	unsigned left = 0;

	esp_tunnel_remove(tunnel);
	site_tend(3);
	for (enum site_port port = 0; port < SITE_PORTS; port++) {
		const struct simulated_nic *nic = nics[port];
		const struct inline_ipsec *ipsec = trunks[port].device->ipsec;

		left += nic->inbound_sas + nic->outbound_sas + nic->addresses + nic->flows;
		if (ipsec)
			left += ipsec->inbound.count + ipsec->outbound.count +
				rte_mempool_in_use_count(ipsec->sessions);
	}
	return (int)(left + buffers_in_use());
}

static struct site_sa with_defaults(struct site_sa sa)
{
	sa.local = sa.local ? sa.local : "192.0.1.1";
	sa.remote = sa.remote ? sa.remote : FAR_END;
	sa.cipher = sa.cipher ? sa.cipher : "aes-gcm";
	sa.key_len = sa.key_len ? sa.key_len : NIC_KEY_LEN;
	return sa;
}

void site_key(uint32_t spi, uint8_t key[ESP_LONGEST_KEY])
{
	crypto_generichash(key, ESP_LONGEST_KEY, (const uint8_t *)&spi, sizeof spi, NULL, 0);
}

static json_t *ask(bool (*command)(struct call *), json_t *request)
{
	struct call call = { .request = request, .reply = json_object() };

	command(&call);
	assert_string_equal(call.error.text, "");
	json_decref(request);
	return call.reply;
}

static void tell(bool (*command)(struct call *), struct site_sa sa, json_t *request)
{
	json_object_update_new(request, json_pack("{s:i,s:I,s:s}", "tunnel", TUNNEL_NUMBER, "spi",
						  (json_int_t)sa.spi, "destination",
						  sa.is_inbound ? sa.local : sa.remote));
	json_decref(ask(command, request));
}

static json_t *udp_ports(struct site_sa sa)
{
	return sa.is_in_udp ? json_pack("{s:i,s:i}", "source_port", NAT_PORT, "destination_port",
					NAT_PORT) :
			      NULL;
}

void site_add(struct site_sa sa)
{
	char text[2 * ESP_LONGEST_KEY], first[32], last[32];
	uint8_t key[ESP_LONGEST_KEY];

	sa = with_defaults(sa);
	site_key(sa.spi, key);
	sodium_bin2base64(text, sizeof text, key, sa.key_len, sodium_base64_VARIANT_ORIGINAL);
	snprintf(first, sizeof first, "10.3.%u.0", sa.subnet);
	snprintf(last, sizeof last, "10.3.%u.255", sa.subnet ? sa.subnet : UINT8_MAX);

	json_t *request = json_pack(
		"{s:b,s:s,s:o*,s:s,s:s,s:b,s:[{s:s,s:s}],s:[{s:s,s:s}],s:i,s:i,s:i,s:i}", "inbound",
		sa.is_inbound, "source", sa.is_inbound ? sa.remote : sa.local, "udp", udp_ports(sa),
		"cipher", sa.cipher, "key", text, "esn", sa.has_esn, "local", "first", "10.1.0.0",
		"last", "10.1.0.255", "remote", "first", first, "last", last, "rekey_seconds", 0,
		"life_seconds", 0, "rekey_bytes", 0, "life_bytes", 0);

	if (!strcmp(sa.cipher, "aes-cbc"))
		json_object_update_new(request, json_pack("{s:s,s:s}", "integrity", "hmac-sha256",
							  "integrity_key", text));
	tell(command_sa_add, sa, request);
}

void site_move(struct site_sa from, struct site_sa to)
{
	to = with_defaults(to);
	tell(command_sa_move, with_defaults(from),
	     json_pack("{s:s,s:s,s:o*}", "new_source", from.is_inbound ? to.remote : to.local,
		       "new_destination", from.is_inbound ? to.local : to.remote, "udp",
		       udp_ports(to)));
}

void site_remove(struct site_sa sa)
{
	tell(command_sa_remove, with_defaults(sa), json_object());
}

const char *site_place(struct site_sa sa)
{
	static char place[128];
	json_t *reply = ask(command_sas_list, json_pack("{s:s}", "name", "cloud")), *entry;
	size_t index;

	place[0] = 0;
	json_array_foreach(json_object_get(reply, "sas"), index, entry)
	{
		json_t *port = json_object_get(entry, "offloaded_to");
		json_t *reason = json_object_get(entry, "in_software_because");

		assert_true(json_is_null(port) != json_is_null(reason));
		if (!place[0] && json_integer_value(json_object_get(entry, "spi")) == sa.spi)
			snprintf(place, sizeof place, "%s",
				 json_string_value(json_is_null(port) ? reason : port));
	}
	json_decref(reply);
	return place;
}

void site_run_until_tx(void)
{
	has_batch = rx_stage(own_worker, &batch, clock_now());
	if (!has_batch)
		return;
	classify_stage(own_worker, &batch);
	crypto_stage(own_worker, &batch);
}

void site_run(void)
{
	do {
		if (has_batch)
			tx_stage(own_worker, &batch);
		site_run_until_tx();
	} while (has_batch);
}

/* Threads end a grace period by themselves. A batch that the test holds never leaves. */
static void reclaim_all(void)
{
	while (reclaim() && !has_batch)
		sched_yield();
}

void site_tend(unsigned seconds)
{
	static instant_t now;

	for (unsigned turn = 0; turn <= seconds; turn++) {
		now += turn ? SECONDS(1) : 0;
		reclaim_all();
		offload_tend(now);
		reclaim_all();
		offload_tend(now);
	}
}

uint64_t site_drops(enum drop reason)
{
	return peek(&own_worker->counters.drops[reason]);
}

static uint8_t *begin_frame(struct wire_frame *frame, enum family family)
{
	*(struct rte_ether_hdr *)frame->bytes = (struct rte_ether_hdr){
		.dst_addr = MAC,
		.ether_type = htobe16(family == IPV4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6)
	};
	return frame->bytes + RTE_ETHER_HDR_LEN;
}

static void write_inner(uint8_t *ip, bool is_inbound, unsigned subnet, unsigned len)
{
	struct address near = address_on(SITE_LAN, IPV4, 2), far = { { 10, 3, subnet, 2 }, IPV4 };
	unsigned payload_len = len - sizeof(struct ipv4_header);

	memset(ip_write_header(ip, is_inbound ? &far : &near, is_inbound ? &near : &far,
			       IPPROTO_UDP, 0, payload_len),
	       SECRET, payload_len);
}

struct wire_frame frame_from_lan(unsigned subnet, unsigned len)
{
	struct wire_frame frame = { .len = RTE_ETHER_HDR_LEN + len };

	write_inner(begin_frame(&frame, IPV4), false, subnet, len);
	return frame;
}

struct wire_frame frame_from_far_end(struct site_sa sa, uint32_t sequence, unsigned subnet,
				     unsigned len)
{
	sa = with_defaults(sa);

	struct address from = parsed(sa.remote), to = parsed(sa.local);
	unsigned esp_len = ESP_HEAD_LEN + RTE_ALIGN_CEIL(len + 2, 4U) + AEAD_TAG_LEN;
	unsigned udp_len = sa.is_in_udp * sizeof(struct udp_header);
	struct wire_frame frame = { 0 };
	uint8_t key[ESP_LONGEST_KEY];
	uint8_t *payload =
		ip_write_header(begin_frame(&frame, to.family), &from, &to,
				udp_len ? IPPROTO_UDP : IPPROTO_ESP, 0, udp_len + esp_len);
	uint8_t *esp = payload + udp_len;

	if (udp_len)
		*(struct udp_header *)payload =
			(struct udp_header){ htobe16(NAT_PORT), htobe16(NAT_PORT),
					     htobe16(udp_len + esp_len), 0 };
	*(struct esp_header *)esp = (struct esp_header){ htobe32(sa.spi), htobe32(sequence) };
	random_fill(esp + sizeof(struct esp_header), sizeof(uint64_t));
	write_inner(esp + ESP_HEAD_LEN, true, subnet, len);
	esp_write_trailer(esp + ESP_HEAD_LEN, IPV4, len, 4);
	site_key(sa.spi, key);
	esp_gcm(key, esp, esp_len, true);
	frame.len = esp + esp_len - frame.bytes;
	return frame;
}

bool shows_secret(const uint8_t *bytes, unsigned len)
{
	uint8_t secret[8];

	memset(secret, SECRET, sizeof secret);
	return memmem(bytes, len, secret, sizeof secret);
}

static void assert_inner(const uint8_t *ip, unsigned room, unsigned inner_len)
{
	unsigned len = 0;

	assert_int_equal(ip_validate(ip, IPV4, room, &len), DROP_NONE);
	assert_int_equal(len, inner_len);
	assert_int_equal(as_ipv4(ip)->ttl, DEFAULT_TTL - 1);
	for (unsigned i = sizeof(struct ipv4_header); i < len; i++)
		assert_int_equal(ip[i], SECRET);
}

uint32_t far_end_decrypts(struct wire_frame frame, unsigned inner_len)
{
	uint8_t *ip = frame.bytes + RTE_ETHER_HDR_LEN, key[ESP_LONGEST_KEY], next_header = 0;
	enum family family = ip_family(ip);
	struct transport transport;
	unsigned len = 0, room = 0;
	uint64_t iv;

	assert_false(shows_secret(frame.bytes, frame.len));
	assert_int_equal(ip_validate(ip, family, frame.len - RTE_ETHER_HDR_LEN, &len), DROP_NONE);
	assert_true(ip_find_transport(ip, family, len, &transport));

	unsigned offset =
		transport.offset + (transport.protocol == IPPROTO_UDP) * sizeof(struct udp_header);
	const struct esp_header *header = (void *)(ip + offset);
	const uint8_t *text = ip + offset + ESP_HEAD_LEN;

	site_key(be32toh(header->spi), key);
	assert_true(esp_gcm(key, ip + offset, len - offset, false));
	assert_true(esp_read_trailer(text, ip + len - AEAD_TAG_LEN - text, &room, &next_header));
	assert_int_equal(next_header, IPPROTO_IPIP);
	assert_inner(text, room, inner_len);
	memcpy(&iv, header + 1, sizeof iv);
	assert_int_equal(be64toh(iv), be32toh(header->sequence));
	return be32toh(header->sequence);
}

void assert_reaches_lan(unsigned inner_len)
{
	struct wire_frame frame = { 0 };

	assert_true(nic_send(nics[SITE_LAN], &frame));
	assert_inner(frame.bytes + RTE_ETHER_HDR_LEN, frame.len - RTE_ETHER_HDR_LEN, inner_len);
}
