/* Inline IPsec, a step at a time: what goes to a NIC, what stays in software, and what is refused.
 */
#include <stdio.h>

#include "pipeline/capture.h"
#include "routing/path_mtu.h"
#include "tools/rig/offload/site.h"

#include "base/tests/test.h"

enum { LEN = 100, ESP_AT = RTE_ETHER_HDR_LEN + sizeof(struct ipv4_header) };

#define wan (nics[SITE_WAN])

static const struct site_sa OUT = { .spi = 0x1001 }, IN = { .spi = 0x2001, .is_inbound = true };

static struct site_sa over_ipv6(struct site_sa sa)
{
	sa.local = "2001:db8:1::1";
	sa.remote = FAR_END_V6;
	return sa;
}

static void arrive(enum site_port port, struct wire_frame frame, uint64_t flags)
{
	nic_receive(nics[port], &frame, flags);
	site_run();
}

static void send_from_lan(unsigned subnet, unsigned len)
{
	arrive(SITE_LAN, frame_from_lan(subnet, len), 0);
}

static struct wire_frame next_frame(enum site_port port)
{
	struct wire_frame frame = { 0 };

	assert_true(nic_send(nics[port], &frame));
	return frame;
}

static void assert_silent(enum site_port port)
{
	struct wire_frame frame;

	assert_false(nic_send(nics[port], &frame));
}

/* Each passes one packet, and returns whether the port's NIC did its cipher. */
static bool nic_encrypts(enum site_port port, unsigned subnet)
{
	uint64_t before = nics[port]->encrypted;

	send_from_lan(subnet, LEN);
	far_end_decrypts(next_frame(port), LEN);
	return nics[port]->encrypted > before;
}

static bool nic_decrypts(enum site_port port, struct site_sa sa)
{
	static uint32_t sequence;
	uint64_t before = nics[port]->decrypted;

	arrive(port, frame_from_far_end(sa, ++sequence, 1, LEN), 0);
	assert_reaches_lan(LEN);
	return nics[port]->decrypted > before;
}

static void assert_reason(struct site_sa sa, const char *words)
{
	if (!strstr(site_place(sa), words))
		fail_msg("\"%s\" does not say \"%s\"", site_place(sa), words);
}

static void carry_every_length(struct site_sa out, struct site_sa in, unsigned longest)
{
	uint32_t sequence = 0;

	site_add(out);
	site_add(in);
	assert_string_equal(site_place(out), "wan");
	assert_string_equal(site_place(in), "wan");
	for (unsigned len = 28; len <= longest; len++) {
		send_from_lan(1, len);
		assert_int_equal(far_end_decrypts(next_frame(SITE_WAN), len), ++sequence);
		arrive(SITE_WAN, frame_from_far_end(in, sequence, 1, len), 0);
		assert_reaches_lan(len);
	}
	assert_int_equal(wan->encrypted, sequence);
	assert_int_equal(wan->decrypted, sequence);
}

static void the_nic_does_both_ways_over_ipv4(void **state)
{
	carry_every_length(OUT, IN, 1446);
}

static void the_nic_does_both_ways_over_ipv6_with_a_newer_driver(void **state)
{
	wan->takes_session_by_pointer = true;
	carry_every_length(over_ipv6(OUT), over_ipv6(IN), 1426);
	wan->takes_session_by_pointer = false;
}

static void what_the_nic_cannot_do_is_named(void **state)
{
	static const struct {
		struct site_sa sa;
		const char *words;
	} cases[] = {
		{ { .key_len = 36 }, "cipher" },
		{ { .cipher = "chacha20-poly1305", .key_len = 36 }, "cipher" },
		{ { .cipher = "aes-cbc", .key_len = 32 }, "cipher" },
		{ { .is_in_udp = true }, "NAT" },
		{ { .has_esn = true }, "extended sequence numbers" },
	};

	for (unsigned i = 0; i < 2 * RTE_DIM(cases); i++) {
		struct site_sa sa = cases[i / 2].sa;

		sa.spi = 0x1000 + i;
		sa.is_inbound = i % 2;
		site_add(sa);
		assert_reason(sa, cases[i / 2].words);
		assert_int_equal(wan->inbound_sas + wan->outbound_sas, 0);
		if (sa.is_in_udp) {
			assert_false(sa.is_inbound ? nic_decrypts(SITE_WAN, sa) :
						     nic_encrypts(SITE_WAN, 1));
		} else if (!sa.is_inbound) {
			send_from_lan(1, LEN);

			struct wire_frame frame = next_frame(SITE_WAN);

			assert_false(shows_secret(frame.bytes, frame.len));
		}
	}
	assert_int_equal(wan->encrypted, 0);
}

static void a_port_that_does_not_offload_is_named(void **state)
{
	static const char *const addresses[] = { "192.0.3.1", "192.0.4.1", "192.0.5.1" };
	struct site_sa in = IN;

	site_route_by(SITE_PORTS);
	site_add(OUT);
	assert_reason(OUT, "no route");
	for (enum site_port port = SITE_NOT_ASKED; port < SITE_PORTS; port++) {
		const char *words =
			port == SITE_NOT_ASKED ? "ipsec_offload on" : "has no IPsec offload";

		site_route_by(port);
		in.spi++;
		in.local = addresses[port - SITE_NOT_ASKED];
		site_add(in);
		site_tend(1);
		assert_reason(OUT, words);
		assert_reason(in, words);
		assert_int_equal(nics[port]->rx_offloads | nics[port]->tx_offloads, 0);
		assert_false(nic_encrypts(port, 1));
		assert_false(nic_decrypts(port, in));
	}
	in.spi++;
	in.local = "192.0.9.1";
	site_add(in);
	assert_reason(in, "local address");
}

/* The first and the last would share a transmit context, were both on the NIC. */
static void an_outbound_sa_waits_for_room(void **state)
{
	struct site_sa first = { .spi = 0x1000, .subnet = 1 },
		       last = { .spi = 0x3000, .subnet = 2 };

	site_add(first);
	for (unsigned i = 1; i < INLINE_OUTBOUND_SAS; i++)
		site_add((struct site_sa){ .spi = first.spi + i, .subnet = 3 });
	site_add(last);
	assert_true(nic_encrypts(SITE_WAN, 1));
	assert_false(nic_encrypts(SITE_WAN, 2));
	assert_reason(last, "table of SAs is full");
	site_remove(first);
	site_tend(2);
	assert_string_equal(site_place(last), "wan");
	assert_true(nic_encrypts(SITE_WAN, 2));
	assert_true(nic_encrypts(SITE_WAN, 3));
}

static void an_inbound_sa_waits_for_room(void **state)
{
	struct site_sa last = IN;

	for (; last.spi < IN.spi + INLINE_INBOUND_SAS; last.spi++)
		site_add(last);
	assert_int_equal(wan->inbound_sas, 1024);
	site_add(last);
	assert_reason(last, "table of SAs is full");
	assert_false(nic_decrypts(SITE_WAN, last));
	site_remove(IN);
	site_tend(2);
	assert_string_equal(site_place(last), "wan");
	assert_true(nic_decrypts(SITE_WAN, last));
}

static void an_inbound_sa_waits_for_room_for_its_address(void **state)
{
	char address[32];
	struct site_sa sa = IN, sharing = { .spi = 0x4000, .is_inbound = true };

	site_add(IN);
	sa.local = address;
	for (unsigned host = 1; host <= INLINE_ADDRESSES; host++) {
		snprintf(address, sizeof address, "203.0.113.%u", host);
		site_add_address(SITE_WAN, address);
		sa.spi++;
		site_add(sa);
	}
	assert_int_equal(wan->addresses, 128);
	assert_reason(sa, "addresses is full");
	assert_false(nic_decrypts(SITE_WAN, sa));
	site_add(sharing);
	assert_true(nic_decrypts(SITE_WAN, sharing));
	site_remove(IN);
	site_remove(sharing);
	site_tend(2);
	assert_true(nic_decrypts(SITE_WAN, sa));
}

static void two_far_ends_may_choose_one_spi(void **state)
{
	struct site_sa other = { .spi = OUT.spi, .remote = "198.51.100.8", .subnet = 2 };

	site_add(OUT);
	site_add(other);
	assert_reason(other, "same SPI");
	assert_false(nic_encrypts(SITE_WAN, 2));
	site_remove(other);
	site_tend(2);
	assert_true(nic_encrypts(SITE_WAN, 1));
}

static void forgeries_replays_and_strangers_are_dropped(void **state)
{
	struct site_sa sa = { .spi = IN.spi, .is_inbound = true, .subnet = 1 };
	struct wire_frame sound = frame_from_far_end(sa, 1, 1, LEN);
	unsigned forged = 0;

	site_add(sa);
	for (unsigned at = ESP_AT + sizeof(uint32_t); at < sound.len; at++, forged++) {
		struct wire_frame frame = sound;

		frame.bytes[at] ^= 0x40;
		arrive(SITE_WAN, frame, 0);
	}
	assert_int_equal(wan->decrypted, forged);
	assert_int_equal(site_drops(DROP_BAD_TAG), forged);
	assert_silent(SITE_LAN);
	arrive(SITE_WAN, sound, 0);
	assert_reaches_lan(LEN);
	arrive(SITE_WAN, sound, 0);
	arrive(SITE_SECOND_WAN, sound, 0); /* decrypted in software, under the same window */
	assert_int_equal(site_drops(DROP_REPLAYED), 2);
	arrive(SITE_WAN, frame_from_far_end(sa, 2, 2, LEN), 0);
	assert_int_equal(site_drops(DROP_SELECTOR_MISMATCH), 1);
	assert_silent(SITE_LAN);
}

/* ESP as a NIC would hand it over, which anyone can write. */
static struct wire_frame unencrypted(struct site_sa sa)
{
	struct wire_frame frame = frame_from_far_end(sa, 1, 1, LEN);
	unsigned at = frame.len - AEAD_TAG_LEN - RTE_ALIGN_CEIL(LEN + 2, 4) - 16;
	uint8_t key[ESP_LONGEST_KEY];

	site_key(sa.spi, key);
	assert_true(esp_gcm(key, frame.bytes + at, frame.len - at, false));
	return frame;
}

/* One of an IPv4 frame's two fragments. */
static struct wire_frame half_of(struct wire_frame frame, bool is_first)
{
	enum { CUT = 64 };
	uint8_t *ip = frame.bytes + RTE_ETHER_HDR_LEN;

	frame.len = is_first ? ESP_AT + CUT : frame.len - CUT;
	if (!is_first)
		memmove(frame.bytes + ESP_AT, frame.bytes + ESP_AT + CUT, frame.len - ESP_AT);
	as_ipv4(ip)->total_length = htobe16(frame.len - RTE_ETHER_HDR_LEN);
	as_ipv4(ip)->fragment = htobe16(is_first ? IPV4_MORE : CUT / 8);
	ipv4_set_checksum(ip);
	return frame;
}

static struct wire_frame with_options(struct wire_frame frame)
{
	uint8_t *ip = frame.bytes + RTE_ETHER_HDR_LEN;

	memmove(frame.bytes + ESP_AT + 4, frame.bytes + ESP_AT, frame.len - ESP_AT);
	memset(frame.bytes + ESP_AT, 1, 4);
	frame.len += 4;
	ip[0]++;
	as_ipv4(ip)->total_length = htobe16(frame.len - RTE_ETHER_HDR_LEN);
	ipv4_set_checksum(ip);
	return frame;
}

static void only_its_own_nic_vouches_for_a_packet(void **state)
{
	const uint64_t decrypted = RTE_MBUF_F_RX_SEC_OFFLOAD;
	struct site_sa elsewhere = IN, in_udp = IN, in_software = IN;
	struct wire_frame whole = unencrypted(IN);

	elsewhere.local = "192.0.2.1";
	in_udp.is_in_udp = in_software.has_esn = true;
	in_software.spi++;
	site_add(IN);
	site_add(in_software);
	arrive(SITE_WAN, unencrypted(IN), 0);
	arrive(SITE_WAN, unencrypted(elsewhere), 0);
	arrive(SITE_WAN, unencrypted(elsewhere), decrypted);
	arrive(SITE_WAN, unencrypted(over_ipv6(IN)), decrypted);
	arrive(SITE_WAN, unencrypted(in_udp), decrypted);
	arrive(SITE_WAN, unencrypted(in_software), decrypted);
	arrive(SITE_WAN, with_options(unencrypted(IN)), decrypted);
	arrive(SITE_WAN, half_of(whole, true), decrypted);
	arrive(SITE_WAN, half_of(whole, false), decrypted);
	arrive(SITE_SECOND_WAN, unencrypted(IN), decrypted);
	arrive(SITE_NOT_ASKED, unencrypted(IN), decrypted);
	assert_silent(SITE_LAN);
	assert_int_equal(site_drops(DROP_BAD_TAG), 10);
}

static struct wire_frame tagged(struct wire_frame frame, uint8_t vlan)
{
	uint8_t *type = frame.bytes + 2 * RTE_ETHER_ADDR_LEN;

	memmove(type + RTE_VLAN_HLEN, type, frame.len - 2 * RTE_ETHER_ADDR_LEN);
	memcpy(type, (uint8_t[]){ 0x81, 0, 0, vlan }, RTE_VLAN_HLEN);
	frame.len += RTE_VLAN_HLEN;
	return frame;
}

/* The NIC decrypts on any VLAN. The inside routes would forward the result, with no check. */
static void what_the_nic_decrypts_on_an_inside_vlan_is_dropped(void **state)
{
	enum { VLAN = 20 };
	struct error error;
	struct port *port = port_set(&(struct port_config){ "guests", &trunks[SITE_WAN], VLAN,
							    ONLY_INSIDE, RTE_ETHER_MTU },
				     &error);

	assert_non_null(port);
	site_add(IN);
	site_add(OUT);
	arrive(SITE_WAN, tagged(unencrypted(IN), VLAN), RTE_MBUF_F_RX_SEC_OFFLOAD);
	assert_silent(SITE_LAN);
	assert_int_equal(site_drops(DROP_BAD_ESP), 1);
	arrive(SITE_WAN, tagged(frame_from_lan(1, LEN), VLAN), 0);
	far_end_decrypts(next_frame(SITE_WAN), LEN);
	assert_true(nic_decrypts(SITE_WAN, IN));
	port_remove(port);
}

static void software_decrypts_what_the_nic_passes_over(void **state)
{
	struct wire_frame whole = frame_from_far_end(IN, 1, 1, LEN);

	site_add(IN);
	arrive(SITE_WAN, half_of(whole, true), 0);
	arrive(SITE_WAN, half_of(whole, false), 0);
	arrive(SITE_WAN, with_options(frame_from_far_end(IN, 2, 1, LEN)), 0);
	arrive(SITE_NOT_ASKED, frame_from_far_end(IN, 3, 1, LEN), RTE_MBUF_F_RX_SEC_OFFLOAD);
	for (unsigned i = 0; i < 3; i++)
		assert_reaches_lan(LEN);
	assert_int_equal(wan->decrypted, 0);
}

static void a_removed_sas_frames_do_not_pass_for_its_successors(void **state)
{
	struct wire_frame frame = frame_from_far_end(IN, 1, 1, LEN);

	site_add(IN);
	site_remove(IN);
	nic_receive(wan, &frame, 0);
	site_add(IN);
	site_tend(1);
	site_run();
	assert_silent(SITE_LAN);
	site_tend(1);
	assert_true(nic_decrypts(SITE_WAN, IN));
}

static void an_sa_follows_its_route_and_is_encrypted_meanwhile(void **state)
{
	site_add(OUT);
	site_route_by(SITE_NOT_ASKED);
	assert_false(nic_encrypts(SITE_NOT_ASKED, 1));
	site_route_by(SITE_SECOND_WAN);
	assert_false(nic_encrypts(SITE_SECOND_WAN, 1));
	site_route_by(SITE_PORTS);
	send_from_lan(1, LEN);
	assert_int_equal(site_drops(DROP_NO_ROUTE), 1);
	site_route_by(SITE_SECOND_WAN);
	site_tend(2);
	assert_string_equal(site_place(OUT), "wan2");
	assert_true(nic_encrypts(SITE_SECOND_WAN, 1));
	assert_int_equal(wan->outbound_sas, 0);
	assert_silent(SITE_WAN);
}

static void an_sa_that_moves_is_placed_again(void **state)
{
	struct site_sa behind_nat = { .is_in_udp = true }, moved = IN;

	site_add(OUT);
	site_move(OUT, behind_nat);
	assert_reason(OUT, "NAT");
	assert_false(nic_encrypts(SITE_WAN, 1));
	site_move(OUT, over_ipv6(OUT));
	assert_false(nic_encrypts(SITE_WAN, 1));
	site_tend(2);
	assert_true(nic_encrypts(SITE_WAN, 1));

	site_add(IN);
	moved.remote = "198.51.100.8";
	site_move(IN, moved);
	assert_true(nic_decrypts(SITE_WAN, moved));
	moved.local = "192.0.2.1";
	site_move(IN, moved);
	assert_true(nic_decrypts(SITE_SECOND_WAN, moved));
}

/* Puts the two fragments together again, less any fragment header. */
static void assert_encrypted_in_fragments(enum family family, unsigned inner_len)
{
	struct wire_frame whole = next_frame(SITE_WAN), rest = next_frame(SITE_WAN);
	unsigned at = RTE_ETHER_HDR_LEN + ip_fixed_header_len(family),
		 skip = family == IPV6 ? 8 : 0;
	uint8_t *ip = whole.bytes + RTE_ETHER_HDR_LEN;

	whole.len -= skip;
	memmove(whole.bytes + at, whole.bytes + at + skip, whole.len - at);
	memcpy(whole.bytes + whole.len, rest.bytes + at + skip, rest.len - at - skip);
	whole.len += rest.len - at - skip;
	if (family == IPV4) {
		as_ipv4(ip)->total_length = htobe16(whole.len - RTE_ETHER_HDR_LEN);
		as_ipv4(ip)->fragment = 0;
		ipv4_set_checksum(ip);
	} else {
		as_ipv6(ip)->payload_length = htobe16(whole.len - at);
		as_ipv6(ip)->next_header = IPPROTO_ESP;
	}
	far_end_decrypts(whole, inner_len);
}

static void software_encrypts_what_needs_fragments(void **state)
{
	struct site_sa other = over_ipv6((struct site_sa){ .spi = OUT.spi + 1, .subnet = 2 });
	struct address far_end;

	site_add(OUT);
	site_add(other);
	send_from_lan(1, 1447);
	assert_encrypted_in_fragments(IPV4, 1447);
	send_from_lan(2, 1427);
	assert_encrypted_in_fragments(IPV6, 1427);
	address_parse(FAR_END_V6, &far_end);
	path_mtu_report(&far_end, 1280, 0);
	send_from_lan(2, 1300);
	assert_encrypted_in_fragments(IPV6, 1300);
	path_mtu_expire(SECONDS(3600));
	assert_int_equal(wan->encrypted, 0);
}

static void software_encrypts_what_waits_for_a_neighbour(void **state)
{
	site_add(OUT);
	site_set_neighbour(SITE_WAN, false);
	send_from_lan(1, LEN);
	assert_silent(SITE_WAN);
	site_remove(OUT);
	site_tend(2);
	assert_int_equal(wan->outbound_sas, 0);
	site_set_neighbour(SITE_WAN, true);
	site_run();
	far_end_decrypts(next_frame(SITE_WAN), LEN);
}

static void a_key_stays_until_its_frames_have_left(void **state)
{
	struct wire_frame frame = frame_from_lan(1, LEN);

	site_add(OUT);
	nic_receive(nics[SITE_LAN], &frame, 0);
	site_run_until_tx();
	site_remove(OUT);
	site_tend(5);
	site_run();
	site_tend(5);
	site_add((struct site_sa){ .spi = OUT.spi + 1 });
	assert_int_equal(wan->outbound_sas, 2);
	far_end_decrypts(next_frame(SITE_WAN), LEN);
	assert_int_equal(wan->encrypted, 1);
	site_tend(0);
	assert_int_equal(wan->outbound_sas, 1);
}

static void removing_one_sa_does_not_expose_another(void **state)
{
	struct site_sa leaving = { .spi = OUT.spi + 1, .subnet = 2 };
	struct site_sa leaving_in = { .spi = IN.spi + 1, .is_inbound = true };
	struct wire_frame frame = frame_from_lan(1, LEN);

	site_add(OUT);
	site_add(IN);
	site_add(leaving);
	site_add(leaving_in);
	site_remove(leaving);
	site_remove(leaving_in);
	site_tend(0);
	nic_receive(nics[SITE_LAN], &frame, 0);
	site_run_until_tx();
	site_tend(5);
	assert_int_equal(wan->outbound_sas, 2);
	site_run();
	site_tend(5);
	assert_int_equal(wan->outbound_sas, 2);
	send_from_lan(1, LEN);
	assert_int_equal(far_end_decrypts(next_frame(SITE_WAN), LEN), 1);
	assert_int_equal(far_end_decrypts(next_frame(SITE_WAN), LEN), 2);
	assert_int_equal(wan->encrypted, 1);
	site_tend(0);
	assert_int_equal(wan->outbound_sas + wan->inbound_sas, 2);
	assert_true(nic_encrypts(SITE_WAN, 1));
	assert_true(nic_decrypts(SITE_WAN, IN));
}

static void a_nic_that_is_never_empty_still_gives_up_a_key(void **state)
{
	unsigned sent = 0;

	site_add(OUT);
	send_from_lan(1, LEN);
	site_add((struct site_sa){ .spi = OUT.spi + 1 });
	site_remove(OUT);
	for (site_tend(1); wan->outbound_sas == 2; site_tend(0)) {
		assert_in_range(++sent, 1, 20000);
		nic_encrypts(SITE_WAN, 1);
	}
	assert_true(sent > 4096);
	far_end_decrypts(next_frame(SITE_WAN), LEN);
	assert_true(nic_encrypts(SITE_WAN, 1));
}

static void stale_flags_do_not_reach_the_nic(void **state)
{
	site_add((struct site_sa){ .spi = OUT.spi, .subnet = 1 });
	site_add((struct site_sa){ .spi = OUT.spi + 1, .is_in_udp = true, .subnet = 2 });
	for (unsigned i = 0; i < 2 * BURST; i++) {
		struct wire_frame frame = frame_from_lan(1 + i % 2, LEN);

		nic_receive(nics[SITE_LAN], &frame,
			    RTE_MBUF_F_TX_SEC_OFFLOAD | RTE_MBUF_F_TX_IP_CKSUM);
	}
	site_run();
	for (unsigned i = 0; i < 2 * BURST; i++)
		assert_int_equal(far_end_decrypts(next_frame(SITE_WAN), LEN), 1 + i / 2);
	assert_int_equal(wan->encrypted, BURST);
}

static void a_capture_outside_keeps_only_the_headers(void **state)
{
	struct capture *outside = capture_create(8, 1500), *inside = capture_create(8, 1500);
	const uint8_t *at = outside->records;

	site_add(OUT);
	site_add(over_ipv6(IN));
	poke(&outside->interface_numbers[SITE_WAN], 1);
	poke(&inside->interface_numbers[SITE_LAN], 1);
	publish(&ports[SITE_WAN].capture, outside);
	assert_true(nic_encrypts(SITE_WAN, 1));
	publish(&ports[SITE_LAN].capture, inside);
	assert_true(nic_decrypts(SITE_WAN, over_ipv6(IN)));
	publish(&ports[SITE_WAN].capture, NULL);
	publish(&ports[SITE_LAN].capture, NULL);
	assert_false(shows_secret(outside->records, capture_len(outside)));
	for (enum family family = IPV4; family < FAMILIES; family++) {
		const struct capture_record *record = (const void *)at;

		assert_int_equal(record->kept_len,
				 RTE_ETHER_HDR_LEN + ip_fixed_header_len(family) + 16);
		assert_true(record->len > record->kept_len + (unsigned)LEN);
		at += RTE_ALIGN_CEIL(sizeof *record + record->kept_len, RECORD_ALIGNMENT);
	}
	assert_int_equal(((struct capture_record *)inside->records)->kept_len,
			 RTE_ETHER_HDR_LEN + LEN);
	capture_destroy(outside);
	capture_destroy(inside);
}

/* It is last, since the NIC is not used again. */
static void a_nic_that_refuses_is_left_alone(void **state)
{
	struct site_sa leaving = { .spi = OUT.spi + 1, .subnet = 2 };

	wan->refuses_flows = true;
	site_add(IN);
	assert_reason(IN, "refused");
	assert_false(nic_decrypts(SITE_WAN, IN));

	site_add(OUT);
	site_add(leaving);
	site_remove(leaving);
	wan->refuses_sessions = true; /* so its table cannot be enabled again */
	site_tend(1);
	assert_false(nic_encrypts(SITE_WAN, 1));
	site_tend(1);
	assert_reason(OUT, "refused");
	assert_false(nic_encrypts(SITE_WAN, 1));
}

static void offload_is_off_unless_asked_for(void **state)
{
	site_add(OUT);
	site_add(IN);
	assert_string_equal(site_place(OUT), "No port has ipsec_offload on.");
	assert_int_equal(wan->rx_offloads | wan->tx_offloads, 0);
	assert_false(nic_encrypts(SITE_WAN, 1));
	assert_false(nic_decrypts(SITE_WAN, IN));
}

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, site_begin, site_end)

int main(int argc, char **argv)
{
	const struct CMUnitTest when_off[] = { SITE_TEST(offload_is_off_unless_asked_for) };
	const struct CMUnitTest when_on[] = {
		SITE_TEST(the_nic_does_both_ways_over_ipv4),
		SITE_TEST(the_nic_does_both_ways_over_ipv6_with_a_newer_driver),
		SITE_TEST(what_the_nic_cannot_do_is_named),
		SITE_TEST(a_port_that_does_not_offload_is_named),
		SITE_TEST(an_outbound_sa_waits_for_room),
		SITE_TEST(an_inbound_sa_waits_for_room),
		SITE_TEST(an_inbound_sa_waits_for_room_for_its_address),
		SITE_TEST(two_far_ends_may_choose_one_spi),
		SITE_TEST(forgeries_replays_and_strangers_are_dropped),
		SITE_TEST(only_its_own_nic_vouches_for_a_packet),
		SITE_TEST(what_the_nic_decrypts_on_an_inside_vlan_is_dropped),
		SITE_TEST(software_decrypts_what_the_nic_passes_over),
		SITE_TEST(a_removed_sas_frames_do_not_pass_for_its_successors),
		SITE_TEST(an_sa_follows_its_route_and_is_encrypted_meanwhile),
		SITE_TEST(an_sa_that_moves_is_placed_again),
		SITE_TEST(software_encrypts_what_needs_fragments),
		SITE_TEST(software_encrypts_what_waits_for_a_neighbour),
		SITE_TEST(a_key_stays_until_its_frames_have_left),
		SITE_TEST(removing_one_sa_does_not_expose_another),
		SITE_TEST(a_nic_that_is_never_empty_still_gives_up_a_key),
		SITE_TEST(stale_flags_do_not_reach_the_nic),
		SITE_TEST(a_capture_outside_keeps_only_the_headers),
		SITE_TEST(a_nic_that_refuses_is_left_alone),
	};
	bool is_on = argc < 2 || strcmp(argv[1], "off") != 0;

	site_open(is_on, NULL);

	int failed = is_on ? cmocka_run_group_tests(when_on, NULL, NULL) :
			     cmocka_run_group_tests(when_off, NULL, NULL);

	site_close();
	return failed;
}
