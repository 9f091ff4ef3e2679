#include "tools/rig/rig.h"

#include <err.h>
#include <sodium.h>

#include "base/rcu.h"
#include "control/process.h"
#include "pipeline/stages.h"
#include "routing/neighbours.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"
#include "tools/rig/traffic.h"
#include "tunnels/wireguard/session.h"

struct device rig_devices[RIG_PORTS];
struct tunnel *rig_tunnel;
bool rig_speaks_esp, rig_uses_gcm;
uint8_t rig_esp_key[AEAD_KEY_LEN + ESP_SALT_LEN];
const struct aead_backend *rig_fastest_aead;

static struct rig_plan plan;
static uint32_t generation;
static struct keypair *_Atomic keypairs[RIG_MAX_PEERS];
static struct sa *outbound_sas[RIG_MAX_PEERS];

static void add_seat(struct placement *placement, unsigned instance, unsigned stages)
{
	unsigned core =
		placement->worker_count ? placement->seats[placement->worker_count - 1].core : 0;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof allowed, &allowed);
	do
		core = (core + CPU_SETSIZE - 1) % CPU_SETSIZE;
	while (!CPU_ISSET(core, &allowed));
	placement->seats[placement->worker_count++] = (struct seat){ core, instance, stages };
	placement->instance_count = instance + 1;
}

struct placement rig_instances(unsigned instances_wanted)
{
	struct placement placement = { 0 };

	for (unsigned instance = 0; instance < instances_wanted; instance++)
		add_seat(&placement, instance, ALL_STAGES);
	return placement;
}

struct placement rig_pipeline(unsigned serial_threads, bool serial_threads_help,
			      unsigned crypto_threads)
{
	const unsigned rx = 1U << STAGE_RX, classify = 1U << STAGE_CLASSIFY, tx = 1U << STAGE_TX;
	const unsigned splits[3][3] = { { rx | classify | tx },
					{ rx | classify, tx },
					{ rx, classify, tx } };
	const unsigned crypto = 1U << STAGE_CRYPTO;
	struct placement placement = { 0 };

	for (unsigned i = 0; i < serial_threads; i++)
		add_seat(&placement, 0,
			 splits[serial_threads - 1][i] | (serial_threads_help ? crypto : 0));
	for (unsigned i = 0; i < crypto_threads; i++)
		add_seat(&placement, 0, crypto);
	return placement;
}

static struct prefix parsed(const char *text)
{
	struct prefix prefix;

	if (!prefix_parse(text, &prefix))
		errx(EXIT_FAILURE, "%s is no prefix", text);
	return prefix;
}

/* The port's one neighbour is its way to everywhere. */
static void add_port(enum zone zone, const char *own, const char *neighbour)
{
	const char *name = zone == INSIDE ? "lan" : "wan";
	unsigned id = trunk_count;
	struct error error;
	struct next_hop hop = { .kind = HOP_PORT,
				.interface = id,
				.has_gateway = true,
				.gateway = parsed(neighbour).address };

	rig_devices[id] =
		(struct device){ .ops = plan.ops, .queues = plan.placement.instance_count };

	struct trunk *trunk = trunk_add(
		&rig_devices[id],
		&(struct device_config){ .name = name, .mac = RIG_MAC, .mtu = RTE_ETHER_MTU });

	trunk->has_carrier = true; /* there is no TAP interface to tell of a change */
	port_set(&(struct port_config){ name, trunk, UNTAGGED, 1U << zone, RTE_ETHER_MTU }, &error);
	interface_add_address(&ports[id].interface,
			      (struct own_address){ parsed(own).address, 24 });
	route_add(&(struct route){ zone, parsed(own),
				   .hop = { .interface = id, .kind = HOP_LOCAL } });
	route_add(&(struct route){ zone, parsed("0.0.0.0/0"), .hop = hop });
	neighbour_set(id, &hop.gateway, (const uint8_t[MAC_LEN]){ 2, 0, 0, 0, 0, 2 }, false);
}

static void add_session(struct peer *peer, unsigned number)
{
	struct transport_keys keys;

	randombytes_buf(&keys, sizeof keys);
	keypairs[number] = keypair_create(peer, &keys, index_reserve(peer->id),
					  number + generation * RIG_MAX_PEERS, true, clock_now());
	session_add(peer, keypairs[number]);
}

static void add_peer(unsigned number)
{
	struct address behind = rig_host_behind(number), outside = rig_endpoint(number);
	struct prefix allowed = prefix_of(&behind, 24);
	struct peer_config config = { .endpoint.port = htobe16(RIG_LISTEN_PORT),
				      .allowed_ips = { &allowed, 1 } };
	struct error error;

	randombytes_buf(config.public_key, KEY_LEN);
	memcpy(config.endpoint.remote, outside.bytes, sizeof outside.bytes);
	add_session(peer_set(rig_tunnel, &config, &error), number);
}

static struct selector selector_around(struct address host)
{
	address_number_t first = address_number(IPV4, host.bytes) & ~0xffU;

	return (struct selector){ first, first + 0xff, .last_port = UINT16_MAX, .family = IPV4 };
}

static void add_esp_tunnel(unsigned number)
{
	struct address behind = rig_host_behind(number), own = parsed("192.0.2.1/32").address;
	struct prefix lan = parsed("10.1.0.0/24"), subnet = prefix_of(&behind, 24);
	struct selector local = selector_around(lan.address);
	struct selector remote = selector_around(behind);
	struct sa_config config = { .spi = LOWEST_SPI + number + generation * RIG_MAX_PEERS,
				    .secrets = { rig_uses_gcm ? "aes-gcm" : "chacha20-poly1305",
						 .key_len = sizeof rig_esp_key },
				    .local = { &local, 1 },
				    .remote = { &remote, 1 } };
	char name[IF_NAMESIZE];
	struct error error;

	snprintf(name, sizeof name, "esp%u", number);
	memcpy(config.secrets.key, rig_esp_key, sizeof rig_esp_key);
	memcpy(config.path.endpoint.local, own.bytes, sizeof own.bytes);
	memcpy(config.path.endpoint.remote, rig_endpoint(number).bytes, sizeof own.bytes);

	struct esp_tunnel *tunnel = esp_tunnel_set(
		&(struct esp_tunnel_config){
			name, 1420, true, { &lan, 1 }, .remote_subnets = { &subnet, 1 } },
		&error);

	outbound_sas[number] = sa_add(tunnel, &config, clock_now(), &error);
	config.spi = LOWEST_SPI + number;
	config.is_inbound = true;
	sa_add(tunnel, &config, clock_now(), &error);
}

void rig_set_up(const struct rig_plan *wanted)
{
	struct tunnel_config tunnel = { "wg0", .listen_port = RIG_LISTEN_PORT, .mtu = 1420,
					.clamp_mss = true, .claim_routes = true };
	unsigned buffers = placement_buffers(&wanted->placement);
	struct error error = { "libsodium cannot start" };
	const char *why;
	struct dpdk_plan dpdk = { .plain_megabytes = buffers_megabytes(buffers) };

	plan = *wanted;
	if (sodium_init() < 0 || !placement_is_sound(&plan.placement, &error) ||
	    !process_start_dpdk(&dpdk, &error) || !buffers_init(buffers, RTE_ETHER_MTU, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	rig_fastest_aead = aead_select("auto", &why);
	rcu_init();
	punt_queues_init();
	add_port(INSIDE, "10.1.0.1/32", "10.1.0.2/32");
	add_port(OUTSIDE, "192.0.2.1/32", "192.0.2.254/32");
	randombytes_buf(tunnel.private_key, KEY_LEN);
	rig_tunnel = tunnel_set(&tunnel, &error);
	randombytes_buf(rig_esp_key, sizeof rig_esp_key);
	rig_speaks_esp = plan.speaks_esp;
	rig_uses_gcm = plan.uses_gcm;
	for (unsigned number = 0; number < plan.peer_count; number++)
		(rig_speaks_esp ? add_esp_tunnel : add_peer)(number);
	is_configured = true;
}

void rig_start(void)
{
	struct error error;

	if (!threads_start(&plan.placement, plan.aead ? plan.aead : rig_fastest_aead,
			   plan.may_sleep, &error))
		errx(EXIT_FAILURE, "%s", error.text);
}

void rig_rekey(unsigned peer)
{
	generation++;
	if (rig_speaks_esp) {
		sas_remove_all(outbound_sas[peer]->tunnel);
		add_esp_tunnel(peer);
	} else {
		add_session(rig_keypair(peer)->peer, peer);
	}
}

void rig_replace_peer(unsigned peer)
{
	generation++;
	if (rig_speaks_esp)
		esp_tunnel_remove(outbound_sas[peer]->tunnel);
	else
		peer_remove(rig_keypair(peer)->peer);
	(rig_speaks_esp ? add_esp_tunnel : add_peer)(peer);
}

struct keypair *rig_keypair(unsigned peer)
{
	return keypairs[peer];
}

struct sa *rig_outbound_sa(unsigned peer)
{
	return outbound_sas[peer];
}

uint64_t rig_drops(enum drop reason)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < worker_count; i++)
		for (enum drop each = 0; each < DROP_END; each++)
			if (!reason || each == reason)
				sum += peek(&workers[i]->counters.drops[each]);
	return sum;
}

uint64_t rig_meter(enum stage stage, size_t offset)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < worker_count; i++)
		sum += peek((counter_t *)((char *)&workers[i]->meters.stages[stage] + offset));
	return sum;
}
