/*
 * The stages on several threads: order, copies, shedding and stalls. Each case is a process, named
 * by its argument. No outcome depends on how fast anything runs.
 */
#include <err.h>
#include <rte_random.h>
#include <unistd.h>

#include "base/rcu.h"
#include "pipeline/conveyor.h"
#include "pipeline/vlan.h"
#include "tools/rig/rig.h"
#include "tools/rig/traffic.h"

#include "base/tests/test.h"

enum { PEERS = 3, QUEUES = 2, PACKETS = 6000, ENDLESS = INT_MAX, PATIENCE_MS = 120000 };

/* What the test may change while the threads run, and what each case sets before. */
static struct {
	_Atomic unsigned packets[RIG_PORTS]; /* that each receive queue brings */
	_Atomic bool is_blocked[RIG_PORTS], is_backed_up, tx_is_stuck;
	unsigned copies; /* of each packet, on every queue; 0 for flows of their own */
	bool has_pauses, overtakes, speaks_esp;
	unsigned numbers_left; /* if not 0, to each SA */
	unsigned roams_until;  /* so many packets come from another UDP port */
	unsigned vlan;	       /* of all that arrives */
} script;

static struct source {
	_Atomic unsigned made;
	_Atomic(unsigned (*)(uint8_t *frame)) special; /* comes once, amid the data */
} sources[RIG_PORTS][QUEUES];

/* By the port that they leave by. A pipeline instance's packets are one flow for each peer. */
static struct sink {
	counter_t delivered, damaged, reordered, repeated;
	uint32_t next_sequence[QUEUES][PEERS];
	uint64_t next_counter[PEERS];
	_Atomic bool seen[PEERS][2 * PACKETS];
} sinks[RIG_PORTS];

static unsigned write_data(uint8_t *frame, unsigned port, unsigned queue, unsigned number)
{
	unsigned sequence = script.copies ? number / script.copies : number;
	unsigned len = RIG_SMALLEST_PACKET + sequence * 37 % 1375;
	struct label label = { sequence / 5 % PEERS, script.copies ? 0 : queue, sequence };
	static _Atomic uint64_t counters[PEERS];

	if (port == LAN)
		return write_frame_to_encrypt(frame, label, len);

	unsigned frame_len = write_frame_to_decrypt(
		frame, label, len, script.copies ? sequence : counters[label.peer]++);

	if (number < script.roams_until)
		((struct udp_header *)(frame + RTE_ETHER_HDR_LEN + sizeof(struct ipv4_header)))
			->source_port++;
	return frame_len;
}

/* The first batch waits until another thread has finished one and begun the next. */
static _Atomic unsigned crypto_calls;

static bool awaits_overtaking(void)
{
	return script.overtakes && crypto_calls < 3;
}

static uint16_t receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	unsigned port = rig_port_of(device), made = 0;
	struct source *source = &sources[port][queue];

	/* In a pause, rx's own thread could take the first batch, with none to overtake it. */
	if (script.has_pauses && !awaits_overtaking())
		room = rte_rand_max(4) ? rte_rand_max(room + 1) : 0;
	for (; made < room && source->made < script.packets[port]; made++) {
		unsigned (*special)(uint8_t *) =
			made == room / 2 ? atomic_exchange(&source->special, NULL) : NULL;

		frames[made] = buffer_allocate(0);
		if (!frames[made])
			errx(EXIT_FAILURE, "the buffers ran out");

		uint8_t *frame = buffer_bytes(frames[made]);

		buffer_select(frames[made], frame,
			      special ? special(frame) :
					write_data(frame, port, queue, source->made++));
		if (script.vlan)
			vlan_insert(frames[made], script.vlan);
	}
	return made;
}

static void inspect(unsigned port, const struct rte_mbuf *frame)
{
	struct sink *sink = &sinks[port];
	struct label label;
	uint64_t once = 0;

	if (port == WAN ?
		    !read_encrypted_frame(buffer_bytes(frame), frame->pkt_len, &label, &once) :
		    !read_decrypted_frame(buffer_bytes(frame), frame->pkt_len, &label)) {
		sink->damaged++;
		return;
	}
	/* A far end's replay window may be narrow, so ESP's numbers must rise across flows too. */
	if (port == WAN && script.speaks_esp) {
		sink->reordered += once < sink->next_counter[label.peer];
		sink->next_counter[label.peer] = once + 1;
	}
	if (script.copies)
		once = label.sequence;
	if ((port == WAN || script.copies) && once < RTE_DIM(sink->seen[0]))
		sink->repeated += atomic_exchange(&sink->seen[label.peer][once], true);
	if (!script.copies) {
		sink->reordered += label.sequence < sink->next_sequence[label.flow][label.peer];
		sink->next_sequence[label.flow][label.peer] = label.sequence + 1;
	}
	sink->delivered++;
}

static uint16_t transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	while (script.tx_is_stuck)
		usleep(100);
	if (script.is_blocked[rig_port_of(device)])
		return 0;
	for (unsigned i = 0; i < frame_count; i++)
		inspect(rig_port_of(device), frames[i]);
	rte_pktmbuf_free_bulk(frames, frame_count);
	return frame_count;
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return script.is_backed_up;
}

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ 0 };
}

static int wakeup_fd(struct device *device, uint16_t queue)
{
	return -1;
}

static void dawdle(void)
{
	for (bool is_first = !crypto_calls++; is_first && awaits_overtaking();)
		usleep(100);
	if (!rte_rand_max(3))
		usleep(rte_rand_max(2000));
}

static void seal_late(struct aead_job *jobs, unsigned job_count)
{
	dawdle();
	rig_fastest_aead->seal(jobs, job_count);
}

static void open_late(struct aead_job *jobs, unsigned job_count)
{
	dawdle();
	rig_fastest_aead->open(jobs, job_count);
}

static void seal_salted_late(struct aead_job *jobs, unsigned job_count)
{
	dawdle();
	rig_fastest_aead->seal_salted(jobs, job_count);
}

static void open_salted_late(struct aead_job *jobs, unsigned job_count)
{
	dawdle();
	rig_fastest_aead->open_salted(jobs, job_count);
}

static void start(struct placement placement, unsigned to_encrypt, unsigned to_decrypt)
{
	static const struct device_ops ops = { .receive = receive,
					       .transmit = transmit,
					       .is_backed_up = is_backed_up,
					       .backlog = backlog,
					       .wakeup_fd = wakeup_fd };
	static const struct aead_backend delayed = { "delayed at random", seal_late, open_late,
						     seal_salted_late, open_salted_late };

	script.packets[LAN] = to_encrypt;
	script.packets[WAN] = to_decrypt;
	rig_set_up(&(struct rig_plan){ placement, &ops, &delayed, PEERS, true,
				       .speaks_esp = script.speaks_esp });
	for (unsigned peer = 0; script.numbers_left && peer < PEERS; peer++)
		rig_outbound_sa(peer)->next_sequence = UINT32_MAX - script.numbers_left + 1;
	for (unsigned port = 0; script.vlan && port < RIG_PORTS; port++)
		assert_non_null(
			port_set(&(struct port_config){ port == LAN ? "tagged-lan" : "tagged-wan",
							&trunks[port], script.vlan,
							port == LAN ? ONLY_INSIDE : ONLY_OUTSIDE,
							RTE_ETHER_MTU },
				 &(struct error){ 0 }));
	rig_start();
}

#define AWAIT(condition) \
	for (instant_t deadline = clock_now() + PATIENCE_MS; !(condition); usleep(500)) \
		if (clock_now() > deadline) \
			errx(EXIT_FAILURE, "line %d: it never came to %s", __LINE__, #condition);

static uint64_t packets_in(void)
{
	uint64_t packets = 0;

	for (unsigned port = 0; port < RIG_PORTS; port++)
		for (unsigned queue = 0; queue < QUEUES; queue++)
			packets += sources[port][queue].made;
	return packets;
}

static uint64_t packets_out(void)
{
	return sinks[LAN].delivered + sinks[WAN].delivered;
}

/* Ends the traffic; every packet must then be out or counted, and every buffer back. */
static void finish(void)
{
	script.packets[LAN] = script.packets[WAN] = 0;
	rcu_wait_for_readers();
	AWAIT(packets_in() == packets_out() + rig_drops(DROP_NONE) && !buffers_in_use());
	threads_stop();
	for (unsigned port = 0; port < RIG_PORTS; port++) {
		assert_int_equal(sinks[port].damaged, 0);
		assert_int_equal(sinks[port].reordered, 0);
		assert_int_equal(sinks[port].repeated, 0);
	}
}

static void keeps_order(void **state)
{
	const struct placement *placement = *state;
	uint64_t all = 2UL * PACKETS * placement->instance_count, timed = 0;
	unsigned crypto_threads_used = 0;

	script.has_pauses = script.overtakes = true;
	start(*placement, PACKETS, PACKETS);
	AWAIT(packets_out() + rig_drops(DROP_NONE) == all);
	finish();
	assert_int_equal(packets_out(), all);
	for (enum stage stage = 0; stage < STAGES; stage++)
		assert_int_equal(RIG_METER(stage, packets), all);
	for (unsigned i = 0; i < worker_count; i++) {
		crypto_threads_used += workers[i]->meters.stages[STAGE_CRYPTO].packets > 0;
		for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
			timed += workers[i]->meters.latency[bucket];
	}
	assert_true(crypto_threads_used > 1);
	assert_int_equal(timed, all);
}

/* Whatever a pipeline instance is handed beyond its room is dropped. */
static void encrypts_each_tunnel_on_one_instance(void **state)
{
	const uint64_t all = 2UL * PACKETS * QUEUES;

	script.has_pauses = true;
	start(*(struct placement *)*state, PACKETS, PACKETS);
	AWAIT(packets_out() + rig_drops(DROP_NONE) == all);
	finish();
	assert_int_equal(packets_out() + rig_drops(DROP_LANE_FULL), all);
	for (unsigned instance = 0; instance < QUEUES; instance++)
		assert_true(instances[instance]->rx.handed_over_peak);
}

static void take_punted(enum punt kind)
{
	void *buffer;

	AWAIT(rte_ring_sc_dequeue(punt_queues.buffers[kind], &buffer) == 0);
	rte_pktmbuf_free(buffer);
}

static void uses_the_last_number_and_no_more(void **state)
{
	script.numbers_left = 103; /* so the last falls inside a run */
	start(*(struct placement *)*state, PACKETS, 0);
	AWAIT(packets_out() + rig_drops(DROP_NONE) == PACKETS);
	rcu_wait_for_readers();
	while (!rte_ring_empty(punt_queues.buffers[PUNT_REJECTED]))
		take_punted(PUNT_REJECTED);
	finish();
	assert_int_equal(packets_out(), PEERS * script.numbers_left);
	assert_int_equal(sinks[WAN].next_counter[0], UINT32_MAX);
	assert_true(rig_drops(DROP_KEY_EXPIRED));
	assert_int_equal(rig_drops(DROP_KEY_EXPIRED) + rig_drops(DROP_IPSEC_DOWN),
			 rig_drops(DROP_NONE));
}

static void delivers_one_of_many_copies(void **state)
{
	const struct placement *placement = *state;
	const unsigned copies = 5, originals = PACKETS / 2;
	uint64_t surplus = (copies * placement->instance_count - 1UL) * originals;

	script.copies = copies;
	script.has_pauses = true;
	start(*placement, 0, copies * originals);
	AWAIT(packets_out() + rig_drops(DROP_NONE) == originals + surplus);
	finish();
	assert_int_equal(sinks[LAN].delivered, originals);
	assert_int_equal(rig_drops(DROP_REPLAYED), surplus);
}

/* A burst fills under half of a device's queue, so it is never shed, however slow the stages. */
static void carries_a_burst_through_a_stall(void **state)
{
	script.tx_is_stuck = true;
	script.has_pauses = true;
	start(*(struct placement *)*state, PACKETS, 0);
	AWAIT(RIG_METER(STAGE_RX, stalls));
	script.tx_is_stuck = false;
	AWAIT(packets_out() + rig_drops(DROP_NONE) == PACKETS);
	finish();
	assert_int_equal(rig_drops(DROP_NONE), 0);
}

static unsigned write_inside_arp(uint8_t *frame)
{
	return write_arp_frame(frame, "10.1.0.1");
}

static unsigned write_outside_arp(uint8_t *frame)
{
	return write_arp_frame(frame, "192.0.2.1");
}

static void assert_gets_through(unsigned port, unsigned (*write_frame)(uint8_t *), enum punt kind)
{
	sources[port][0].special = write_frame;
	take_punted(kind);
}

static void sheds_data_alone_and_before_any_work(void **state)
{
	script.is_backed_up = true;
	start(*(struct placement *)*state, ENDLESS, ENDLESS);
	for (unsigned round = 0; round < 20; round++) {
		uint64_t shed = rig_drops(DROP_OVERLOAD);

		AWAIT(rig_drops(DROP_OVERLOAD) > shed);
		assert_gets_through(LAN, write_inside_arp, PUNT_DISCOVERY);
		assert_gets_through(WAN, write_outside_arp, PUNT_DISCOVERY);
		assert_gets_through(WAN, write_initiation_frame, PUNT_HANDSHAKE);
	}
	AWAIT(packets_out() > PACKETS);
	finish();
	assert_int_equal(RIG_METER(STAGE_CRYPTO, packets), packets_out() + rig_drops(DROP_TOO_OLD));
	assert_int_equal(rig_drops(DROP_NONE), rig_drops(DROP_OVERLOAD) + rig_drops(DROP_TOO_OLD));
	assert_in_range(100 * sinks[WAN].delivered / RIG_METER(STAGE_CRYPTO, packets), 45, 55);
}

static void spares_handshakes_and_arp_while_stalled(void **state)
{
	script.is_backed_up = script.tx_is_stuck = true;
	start(*(struct placement *)*state, ENDLESS, ENDLESS);
	for (enum stage stage = STAGE_TX; stage > STAGE_RX; stage--)
		AWAIT(conveyor_fill(instances[0]->conveyor, stage) ==
		      instances[0]->conveyor->room[stage]);
	sources[LAN][0].special = write_inside_arp;
	sources[WAN][0].special = write_initiation_frame;
	AWAIT(!sources[LAN][0].special && !sources[WAN][0].special);
	script.tx_is_stuck = false;
	take_punted(PUNT_DISCOVERY);
	take_punted(PUNT_HANDSHAKE);
	finish();
	assert_int_equal(instances[0]->rx.intakes[LAN].overloads, 1);
}

static void spares_them_on_vlans_too(void **state)
{
	script.vlan = 20;
	spares_handshakes_and_arp_while_stalled(state);
}

/* The second batch is decrypted, and found to come from the endpoint, before the first moves it. */
static void roams_in_the_order_of_arrival(void **state)
{
	script.overtakes = true;
	script.roams_until = BURST;
	start(*(struct placement *)*state, 0, 3 * BURST);
	AWAIT(packets_out() == 3UL * BURST);
	finish();
	for (unsigned peer = 0; peer < PEERS; peer++)
		assert_int_equal(be16toh(peer_endpoint(rig_keypair(peer)->peer).port),
				 RIG_LISTEN_PORT);
}

static void a_blocked_port_stops_no_other(void **state)
{
	script.is_blocked[WAN] = true;
	start(*(struct placement *)*state, ENDLESS, PACKETS);
	AWAIT(sinks[LAN].delivered == PACKETS);
	assert_true(rig_drops(DROP_PORT_BLOCKED) > 0);
	script.is_blocked[WAN] = false;
	AWAIT(sinks[WAN].delivered);
	finish();
	assert_int_equal(rig_drops(DROP_NONE), rig_drops(DROP_PORT_BLOCKED));
}

static void a_stuck_tx_stalls_every_stage_back_to_rx(void **state)
{
	script.tx_is_stuck = true;
	start(*(struct placement *)*state, ENDLESS, 0);

	const struct conveyor *conveyor = instances[0]->conveyor;

	for (enum stage stage = STAGE_TX; stage > STAGE_RX; stage--) {
		AWAIT(conveyor_fill(conveyor, stage) == conveyor->room[stage]);
		AWAIT(RIG_METER(stage - 1, stalled) && RIG_METER(stage - 1, stalls));
	}
	AWAIT(workers[0]->meters.stalled);
	assert_in_range(packets_in(), 512, conveyor_batches(conveyor->crypto_thread_count) * BURST);
	script.tx_is_stuck = false;
	finish();
	assert_int_equal(rig_drops(DROP_NONE), 0);
	for (enum stage stage = STAGE_CLASSIFY; stage < STAGES; stage++)
		assert_int_equal(conveyor->positions[stage].peak, conveyor->room[stage]);
}

static void latency_buckets_meet_at_their_bounds(void **state)
{
	for (unsigned bucket = 0; bucket + 1 < LATENCY_BUCKETS; bucket++) {
		assert_int_equal(latency_bucket(latency_bound(bucket) - 1), bucket);
		assert_int_equal(latency_bucket(latency_bound(bucket)), bucket + 1);
	}
	assert_int_equal(latency_bucket(UINT64_MAX), LATENCY_BUCKETS - 1);
	assert_in_range(latency_bound(LATENCY_BUCKETS - 2), US_PER_S, 2 * US_PER_S);
}

int main(int argc, char **argv)
{
	struct {
		const char *name;
		void (*run)(void **state);
		struct placement placement;
	} cases[] = {
		{ "order-1+1", keeps_order, rig_pipeline(1, true, 1) },
		{ "order-1+5", keeps_order, rig_pipeline(1, true, 5) },
		{ "order-2+3", keeps_order, rig_pipeline(2, true, 3) },
		{ "order-3+8", keeps_order, rig_pipeline(3, false, 8) },
		{ "order-rss", keeps_order, rig_instances(QUEUES) },
		{ "copies-pipeline", delivers_one_of_many_copies, rig_pipeline(1, true, 4) },
		{ "copies-rss", delivers_one_of_many_copies, rig_instances(QUEUES) },
		{ "burst", carries_a_burst_through_a_stall, rig_pipeline(2, true, 1) },
		{ "overload-single", sheds_data_alone_and_before_any_work, rig_instances(1) },
		{ "overload-rss", sheds_data_alone_and_before_any_work, rig_instances(QUEUES) },
		{ "overload-pipeline", sheds_data_alone_and_before_any_work,
		  rig_pipeline(2, true, 2) },
		{ "spared", spares_handshakes_and_arp_while_stalled, rig_pipeline(2, false, 1) },
		{ "tagged-spared", spares_them_on_vlans_too, rig_pipeline(2, false, 1) },
		{ "roaming", roams_in_the_order_of_arrival, rig_pipeline(1, false, 2) },
		{ "blocked-single", a_blocked_port_stops_no_other, rig_instances(1) },
		{ "blocked-pipeline", a_blocked_port_stops_no_other, rig_pipeline(1, true, 2) },
		{ "stalls", a_stuck_tx_stalls_every_stage_back_to_rx, rig_pipeline(3, false, 2) },
		{ "latency-buckets", latency_buckets_meet_at_their_bounds, rig_instances(1) },
		{ "esp-order-2+3", keeps_order, rig_pipeline(2, true, 3) },
		{ "esp-order-rss", encrypts_each_tunnel_on_one_instance, rig_instances(QUEUES) },
		{ "esp-copies-pipeline", delivers_one_of_many_copies, rig_pipeline(1, true, 4) },
		{ "esp-copies-rss", delivers_one_of_many_copies, rig_instances(QUEUES) },
		{ "esp-last-numbers", uses_the_last_number_and_no_more, rig_pipeline(2, true, 3) },
	};

	for (size_t i = 0; argc == 2 && i < RTE_DIM(cases); i++) {
		const struct CMUnitTest test[] = { { cases[i].name, cases[i].run, NULL, NULL,
						     &cases[i].placement } };

		script.speaks_esp = strncmp(argv[1], "esp-", strlen("esp-")) == 0;
		if (strcmp(argv[1], cases[i].name) == 0)
			return cmocka_run_group_tests(test, NULL, NULL);
	}
	errx(EXIT_FAILURE, "name one case");
}
