#include "tools/fuzz/site.h"

#include <sodium.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rcu.h"
#include "base/reclaim.h"
#include "control/commands/capture.h"
#include "control/commands/commands.h"
#include "control/daemon.h"
#include "control/process.h"
#include "control/punted.h"
#include "control/tuntap.h"
#include "packet/inject.h"
#include "pipeline/stages.h"
#include "pipeline/threads.h"
#include "routing/neighbours.h"
#include "routing/path_mtu.h"
#include "routing/routes.h"
#include "routing/tests/route_edits.h"
#include "tools/fuzz/pool.h"
#include "tools/fuzz/surroundings.h"
#include "tunnels/wireguard/session.h"
#include "tunnels/wireguard/timers.h"

struct site site;

static const char *const ADDRESSES[PLACES][FAMILIES] = {
	{ "10.1.0.2", "fd00:1::2" },	{ "10.1.0.1", "fd00:1::1" },
	{ "10.1.0.3", "fd00:1::3" },	{ "10.1.1.2", "fd00:11::2" },
	{ "10.2.0.2", "fd00:20::2" },	{ "10.2.1.2", "fd00:21::2" },
	{ "10.2.2.2", "fd00:22::2" },	{ "10.3.0.2", "fd00:30::2" },
	{ "10.3.1.2", "fd00:31::2" },	{ "10.3.2.2", "fd00:32::2" },
	{ "10.3.3.2", "fd00:33::2" },	{ "192.0.2.1", "2001:db8::1" },
	{ "192.0.2.2", "2001:db8::2" }, { "198.51.100.7", "2001:db8:100::7" },
	{ "10.9.0.1", "fd00:9::1" },	{ "10.1.0.255", "ff02::1" },
};

static struct prefix network_of(enum place place, enum family family)
{
	return prefix_of(&site.places[place][family], family == IPV4 ? 24 : 64);
}

static void give_tuntap(struct interface *interface, unsigned linux_index)
{
	int ends[2];

	RTE_VERIFY(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	tuntap_attach(interface, ends[0], linux_index);
	site.tuntaps[interface->id] = ends[1];
}

/* Each is given the next id, as wires.h lists them. */
static void add_port(const char *name, unsigned wire, unsigned vlan, enum zones zones, uint16_t mtu)
{
	struct error error;
	struct port *port =
		port_set(&(struct port_config){ name, &trunks[wire], vlan, zones, mtu }, &error);

	give_tuntap(&port->interface, 50 + port->interface.id);
}

static void add_subnet(unsigned port, enum zone zone, enum place neighbour)
{
	struct next_hop hop = { .kind = HOP_PORT, .interface = port };

	for (enum family family = 0; family < FAMILIES; family++) {
		route_add(&(struct route){ zone, network_of(neighbour, family), .hop = hop });
		neighbour_set(port, &site.places[neighbour][family], (uint8_t[MAC_LEN]){ 2, 2 },
			      false);
	}
}

static void add_own_address(unsigned port, const struct address *own)
{
	struct interface *interface = &ports[port].interface;

	interface_add_address(interface, (struct own_address){ *own, 24 });
	for (enum zone zone = 0; zone < ZONES; zone++)
		if (in_zone(interface, zone))
			route_add(&(struct route){ zone, host_prefix(own),
						   .hop = { port, .kind = HOP_LOCAL } });
}

static void add_routes(enum family family)
{
	struct next_hop router = { WAN, HOP_PORT, true, .gateway = site.places[FAR_END][family] };

	add_own_address(LAN, &site.places[GATEWAY_LAN][family]);
	add_own_address(WAN, &site.places[GATEWAY_WAN][family]);

	struct address arm = site.places[NARROW_HOST][family];

	arm.bytes[address_size(family) - 1] = 1;
	add_own_address(ARM, &arm);
	route_add(&(struct route){ OUTSIDE, prefix_of(&router.gateway, 0), .hop = router });
	route_add(&(struct route){ INSIDE, network_of(BLACKHOLE, family),
				   .hop.kind = HOP_BLACKHOLE });
}

static void add_worker(void)
{
	struct worker *worker = allocate_aligned(sizeof *worker);
	const char *why;

	site.worker = workers[worker_count++] = worker;
	worker->stages = ALL_STAGES;
	worker->aead = aead_select(BACK_END, &why);
	worker->cipher_engine = esp_engine_create(worker->aead);
	worker->instance = instances[instance_count++] = instance_create(0, 1);
	worker->instance->rx_bell = &worker->bell;
	daemon_state = (struct daemon_state){ .is_started = true, .crypto = worker->aead->name };
	is_configured = true;
}

void site_init(void)
{
	struct error error;

	surroundings_init();
	RTE_VERIFY(sodium_init() >= 0);
	RTE_VERIFY(process_start_dpdk(&(struct dpdk_plan){ .plain_megabytes = 128 }, &error));
	RTE_VERIFY(buffers_init(RTE_MEMPOOL_CACHE_MAX_SIZE, RTE_ETHER_MTU, &error));
	pool_init();
	rcu_init();
	punt_queues_init();
	watch_init();
	wires_init();
	for (enum place place = 0; place < PLACES; place++)
		for (enum family family = 0; family < FAMILIES; family++)
			address_parse(ADDRESSES[place][family], &site.places[place][family]);
	for (unsigned i = 0; i <= PEERS; i++)
		identity_set(&site.far_ends[i], (uint8_t[KEY_LEN]){ 0, i + 1 });
	add_port("lan", LAN, UNTAGGED, ONLY_INSIDE, RTE_ETHER_MTU);
	add_port("narrow", NARROW_LAN, NARROW_VLAN, ONLY_INSIDE, IPV6_MIN_MTU);
	add_port("wan", WAN, UNTAGGED, ONLY_OUTSIDE, RTE_ETHER_MTU);
	add_port("arm", NARROW_LAN, UNTAGGED, BOTH_ZONES, RTE_ETHER_MTU);
	add_subnet(LAN, INSIDE, LAN_HOST);
	add_subnet(NARROW_LAN, INSIDE, NARROW_HOST);
	add_subnet(WAN, OUTSIDE, FAR_END);
	add_routes(IPV4);
	add_routes(IPV6);
	route_add(&(struct route){ INSIDE, host_prefix(&site.places[EVERYBODY][IPV4]),
				   .hop.kind = HOP_BROADCAST });
	add_worker();
}

static void add_tunnels(void)
{
	struct error error;

	site.tunnel = tunnel_set(
		&(struct tunnel_config){ "wg0", { 0, 99 }, LISTEN_PORT, 1420, true, true, false },
		&error);
	give_tuntap(&site.tunnel->interface, 10);
	for (unsigned i = 0; i < SAS; i++) {
		struct prefix local[] = { network_of(LAN_HOST, IPV4), network_of(LAN_HOST, IPV6),
					  network_of(GATEWAY_WAN, IPV4),
					  network_of(GATEWAY_WAN, IPV6) };
		struct prefix subnets[] = { network_of(BEHIND_SA + i, IPV4),
					    network_of(BEHIND_SA + i, IPV6) };
		const char name[] = { 'e', 's', 'p', (char)('0' + i), 0 };

		site.esp_tunnels[i] = esp_tunnel_set(
			&(struct esp_tunnel_config){ name,
						     1400,
						     true,
						     { local, RTE_DIM(local) },
						     .remote_subnets = { subnets, FAMILIES } },
			&error);
		give_tuntap(&site.esp_tunnels[i]->interface, 1 + i);
	}
}

static struct endpoint far_endpoint(enum family family, uint16_t port)
{
	struct endpoint endpoint = { .port = htobe16(port), .family = family };

	memcpy(endpoint.remote, site.places[FAR_END][family].bytes, sizeof endpoint.remote);
	memcpy(endpoint.local, site.places[GATEWAY_WAN][family].bytes, sizeof endpoint.local);
	return endpoint;
}

static void add_peer(unsigned number)
{
	struct prefix allowed[] = { network_of(BEHIND_PEER + number, IPV4),
				    network_of(BEHIND_PEER + number, IPV6) };
	struct peer_config config = { .endpoint = far_endpoint(number % FAMILIES, LISTEN_PORT),
				      .allowed_ips = { allowed, FAMILIES } };
	struct transport_keys keys = { { number, 1 }, { number, 2 } };
	struct error error;

	memcpy(config.public_key, site.far_ends[number].public_key, KEY_LEN);

	struct peer *peer = site.peers[number] = peer_set(site.tunnel, &config, &error);

	if (number == PEERS - 1)
		return;
	session_add(peer, keypair_create(peer, &keys, index_reserve(peer->id), number, true,
					 clock_now()));
	timers_session_derived(peer, clock_now());
}

static struct selector selector_for(enum place place, enum family family, unsigned host_bits)
{
	address_number_t host = address_number(family, site.places[place][family].bytes);
	address_number_t hosts = ((address_number_t)1 << host_bits) - 1;

	return (struct selector){ host & ~hosts, host | hosts, 0, UINT16_MAX, family, 0 };
}

/* Each cipher, raw and in UDP, over each family. The last pair is narrowed to some UDP ports. */
static void add_sas(unsigned number)
{
	static const struct esp_secrets secrets[SAS] = {
		{ "aes-gcm", .key_len = 20 },
		{ "chacha20-poly1305", .key_len = 36 },
		{ "aes-cbc", "hmac-sha512", .key_len = 32, .integrity_key_len = 64 },
		{ "aes-gcm", .key_len = 36 },
	};
	struct selector local[] = { selector_for(LAN_HOST, IPV4, 24),
				    selector_for(LAN_HOST, IPV6, 112) };
	struct selector remote[] = { selector_for(BEHIND_SA + number, IPV4, 8),
				     selector_for(BEHIND_SA + number, IPV6, 64) };
	uint16_t port = number / 2 ? 4500 : 0;
	struct sa_config config = { .spi = LOWEST_SPI + number,
				    .has_esn = number == 1 || number == 2,
				    .path = { far_endpoint(number % FAMILIES, port),
					      htobe16(port) },
				    .secrets = secrets[number],
				    .local = { local, FAMILIES },
				    .remote = { remote, FAMILIES },
				    .limits = { 100, 200, 10000, 1000000 } };
	struct error error;

	for (enum family family = 0; number == SAS - 1 && family < FAMILIES; family++) {
		remote[family].protocol = IPPROTO_UDP;
		remote[family].last_port = 1023;
	}
	RTE_VERIFY(sa_add(site.esp_tunnels[number], &config, clock_now(), &error));
	config.is_inbound = true;
	site.inbound[number] = sa_add(site.esp_tunnels[number], &config, clock_now(), &error);
}

void site_begin(void)
{
	surroundings_begin();
	wires.anything_goes = false;
	wires.last_initiation = (struct initiation){ 0 };
	wires.last_cookie_reply = (struct cookie_reply){ 0 };
	site.worker->instance->rx.next_source = 0;
	if (!site.tunnel)
		add_tunnels();
	for (unsigned i = 0; i < PEERS; i++)
		add_peer(i);
	for (unsigned i = 0; i < SAS; i++)
		add_sas(i);
}

static bool is_quiet(void)
{
	const struct instance *instance = site.worker->instance;

	for (unsigned port = 0; port < WIRES; port++)
		if (wires.devices[port].ops->backlog(&wires.devices[port], 0).frames ||
		    instance->rx.intakes[port].spared_count)
			return false;
	return punt_queues_are_empty() && rte_ring_empty(instance->from_control) &&
	       !instance->chores_wanted;
}

void site_settle(void)
{
	static struct batch batch;

	do {
		while (run_all_stages(site.worker, &batch))
			if (batch.frame_count == BURST)
				advance_clock(1); /* or nothing would ever be shed */
		punted_read(clock_now());
		path_mtu_expire(clock_now());
		timers_run(clock_now(), UINT_MAX);
		capture_tend(clock_now());
		reclaim();
	} while (!is_quiet());
	wires.may_reach_inside = wires.anything_goes;
}

void site_remove_tunnels(void)
{
	daemon_remove_tunnels();
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		if (site.tuntaps[id])
			close(site.tuntaps[id]);
		site.tuntaps[id] = 0;
	}
	site.tunnel = NULL;
}

static void require_balance(void)
{
	uint64_t came = status_total(&control_counters.created);
	uint64_t went = status_total(&control_counters.consumed);

	for (unsigned port = 0; port < WIRES; port++) {
		came += status_total(&control_counters.devices[port].received.packets);
		went += status_total(&control_counters.devices[port].sent.packets);
	}
	for (enum drop reason = DROP_NONE + 1; reason < DROP_END; reason++)
		went += status_total(&control_counters.drops[reason]);
	RTE_VERIFY(came == went);
	RTE_VERIFY(!pool_in_use());
}

void site_end(void)
{
	site_settle();
	for (unsigned i = 0; site.tunnel && i < PEERS; i++)
		peer_remove(site.peers[i]);
	for (unsigned i = 0; site.tunnel && i < SAS; i++)
		sas_remove_all(site.esp_tunnels[i]);
	/* What was held for a key may then be held for a neighbour, and so may the error about it.
	 */
	for (unsigned i = 0; i < 3; i++) {
		advance_clock(SECONDS(1000));
		wires.may_reach_inside = true;
		site_settle();
	}
	require_balance();
}
