/* The classify stage takes a run of like frames by a shorter way. It must decide nothing anew. */
#include <rte_ip.h>

#include "pipeline/stages.h"
#include "tools/rig/rig.h"
#include "tools/rig/traffic.h"

#include "base/tests/test.h"

enum { INNER_LEN = 100, HEADER_BYTES = 58 };

struct damage {
	unsigned at, cut;
	uint8_t flipped;
	bool mends_checksum;
};

/* What became of the damaged frame. */
struct verdict {
	bool has_record;
	struct packet record;
	uint8_t ttl;
};

static struct rte_mbuf *make_frame(unsigned port, struct damage damage)
{
	struct rte_mbuf *buffer = buffer_allocate(0);
	uint8_t *frame = buffer_bytes(buffer);
	struct rte_ipv4_hdr *ip = (void *)(frame + RTE_ETHER_HDR_LEN);
	struct label label = { 0 };
	unsigned len = port == LAN ? write_frame_to_encrypt(frame, label, INNER_LEN) :
				     write_frame_to_decrypt(frame, label, INNER_LEN, 1);

	frame[damage.at] ^= damage.flipped;
	if (damage.mends_checksum) {
		ip->hdr_checksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
	buffer_select(buffer, frame, len - damage.cut);
	buffer->port = port;
	return buffer;
}

static struct verdict classify_after(unsigned sound_frames, unsigned port, struct damage damage)
{
	static struct batch batch;
	struct verdict verdict = { 0 };

	batch = (struct batch){ .now = clock_now(), .source = port };
	while (batch.frame_count < sound_frames)
		batch.frames[batch.frame_count++] = make_frame(port, (struct damage){ 0 });
	batch.frames[batch.frame_count++] = make_frame(port, damage);
	classify_stage(workers[0], &batch);
	assert_in_range(batch.packet_count, sound_frames, sound_frames + 1);
	if (batch.packet_count > sound_frames) {
		const struct packet *record = &batch.packets[sound_frames];
		const uint8_t *ip = buffer_bytes(record->buffer) + RTE_ETHER_HDR_LEN;

		verdict = (struct verdict){ true, *record, as_ipv4(ip)->ttl };
	}
	for (unsigned i = 0; i < batch.packet_count; i++)
		rte_pktmbuf_free(batch.packets[i].buffer);
	return verdict;
}

static bool passes_either_way(unsigned port, struct damage damage)
{
	struct verdict lone = classify_after(0, port, damage);
	struct verdict in_run = classify_after(2, port, damage);

	assert_int_equal(in_run.has_record, lone.has_record);
	assert_int_equal(in_run.record.action, lone.record.action);
	assert_ptr_equal(in_run.record.key, lone.record.key);
	assert_int_equal(in_run.record.len, lone.record.len);
	assert_int_equal(in_run.record.message_len, lone.record.message_len);
	assert_int_equal(in_run.record.outer_ip_offset, lone.record.outer_ip_offset);
	assert_int_equal(in_run.record.outer_udp_offset, lone.record.outer_udp_offset);
	assert_int_equal(in_run.record.protocol, lone.record.protocol);
	assert_int_equal(in_run.record.interface, lone.record.interface);
	assert_int_equal(in_run.ttl, lone.ttl);
	return lone.has_record;
}

static void a_frame_fares_the_same_in_a_run_as_alone(void **state)
{
	for (unsigned port = 0; port < RIG_PORTS; port++) {
		unsigned refused = 0;

		assert_true(passes_either_way(port, (struct damage){ 0 }));
		assert_false(passes_either_way(port, (struct damage){ .cut = 1 }));
		for (unsigned bit = 0; bit < 2 * CHAR_BIT * HEADER_BYTES; bit++) {
			struct damage damage = { .at = bit / CHAR_BIT % HEADER_BYTES,
						 .flipped = 1U << bit % CHAR_BIT,
						 .mends_checksum = bit >= CHAR_BIT * HEADER_BYTES };

			refused += !passes_either_way(port, damage);
		}
		assert_true(refused > CHAR_BIT * sizeof(struct ipv4_header));
	}
}

static uint16_t receive_nothing(struct device *device, uint16_t queue, struct rte_mbuf **frames,
				uint16_t room)
{
	return 0;
}

static bool is_backed_up(struct device *device, uint16_t queue)
{
	return false;
}

static struct backlog backlog(struct device *device, uint16_t queue)
{
	return (struct backlog){ 0 };
}

int main(int argc, char **argv)
{
	static const struct device_ops ops = { .receive = receive_nothing,
					       .is_backed_up = is_backed_up,
					       .backlog = backlog };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_fares_the_same_in_a_run_as_alone),
	};

	rig_set_up(&(struct rig_plan){ rig_instances(1), &ops, .peer_count = 2,
				       .speaks_esp = argc > 1 });
	rig_start();
	threads_stop(); /* which leaves their state to this thread */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
