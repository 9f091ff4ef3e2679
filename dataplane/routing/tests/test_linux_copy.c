/* The model is Linux itself, in a network namespace of the test's own. */
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <rte_common.h>
#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "routing/linux_copy.h"
#include "routing/linux_routes.h"

#include <linux/if_tun.h>

#include "base/tests/test.h"

enum { TAPS = 3, STEPS = 600, SKIPPED = 77 };

static const char *const prefixes[FAMILIES] = { "10.9.0.0/16", "fd00:9::/32" };
static struct linux_route *told[FAMILIES]; /* what the differences add up to */
static struct mnl_socket *events, *dumps;
static int taps[TAPS];
static char script[2048];

__attribute__((format(printf, 1, 2))) static void write_script(const char *format, ...)
{
	size_t used = strlen(script);
	va_list values;

	va_start(values, format);
	vsnprintf(script + used, sizeof script - used, format, values);
	va_end(values);
}

/* Linux refuses many of the commands, which is as good a step as any. */
static void run_script(void)
{
	FILE *ip = popen("ip -force -batch - 2>/dev/null", "w"); // NOLINT(cert-env33-c)

	assert_non_null(ip);
	fputs(script, ip);
	pclose(ip);
}

static void bring_up(unsigned tap)
{
	write_script("link set t%u up\naddress add 10.1.%u.1/24 dev t%u\n", tap, tap, tap);
}

static void make_tap(unsigned tap)
{
	struct ifreq request = { .ifr_flags = IFF_TAP };

	snprintf(request.ifr_name, sizeof request.ifr_name, "t%u", tap);
	taps[tap] = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
	assert_int_equal(ioctl(taps[tap], TUNSETIFF, &request), 0);
	bring_up(tap);
}

static void change_route(enum family family)
{
	const char *verbs[] = { "add", "append", "prepend", "replace", "delete", "delete" };
	unsigned verb = random_below(RTE_DIM(verbs)), path_count = random_below(4);

	write_script("route %s %s table 100 metric %u", verbs[verb], prefixes[family],
		     1 + random_below(2));
	/* An IPv6 dump skips a route that stands between siblings, so none is put there. */
	if (!path_count && verb < 4 && family == IPV4)
		write_script(" dev t%u", random_below(TAPS));
	for (unsigned i = 0; i < path_count; i++) {
		unsigned tap = random_below(TAPS);

		write_script(family == IPV4 ? " nexthop via 10.1.%u.%u" :
					      " nexthop via fe80::%u:%u",
			     tap, 2 + random_below(2));
		write_script(" dev t%u weight %u", tap, 1 + random_below(2));
	}
	write_script("\n");
}

static void change_something(void)
{
	unsigned tap = random_below(TAPS), choice = random_below(24);

	script[0] = 0;
	if (choice == 0) {
		close(taps[tap]);
		make_tap(tap);
	} else if (choice == 1) {
		write_script("link set t%u down\n", tap);
	} else if (choice == 2) {
		write_script("address delete 10.1.%u.1/24 dev t%u\n", tap, tap);
	} else if (choice < 8) {
		bring_up(tap);
	} else {
		change_route(choice % FAMILIES);
	}
	run_script();
}

/* Returns how many of the differences were about the test's prefixes. */
static unsigned take_changes(void)
{
	struct changes changes = STAILQ_HEAD_INITIALIZER(changes);
	unsigned taken = 0;

	copy_take_changes(&changes);
	while (!STAILQ_EMPTY(&changes)) {
		struct change *change = STAILQ_FIRST(&changes);
		enum family family = change->prefix.address.family;
		struct prefix prefix;

		STAILQ_REMOVE_HEAD(&changes, in_order);
		prefix_parse(prefixes[family], &prefix);
		if (change->kind == CHANGED_ROUTES && !prefix_compare(&prefix, &change->prefix)) {
			linux_routes_free(told[family]);
			told[family] = linux_routes_clone(change->routes);
			taken++;
		}
		change_free(change);
	}
	return taken;
}

static bool take_notifications(bool may_be_in_dump)
{
	alignas(struct nlmsghdr) char buffer[32768];
	bool is_sure = true;
	int left;

	while ((left = (int)mnl_socket_recvfrom(events, buffer, sizeof buffer)) > 0)
		for (const struct nlmsghdr *message = (void *)buffer; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left))
			is_sure &= copy_take_notification(message, may_be_in_dump);
	return is_sure;
}

static void take_dump(void)
{
	static alignas(struct nlmsghdr) char all[1 << 18];
	const uint16_t types[] = { RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE };
	size_t len = 0;

	for (unsigned i = 0; i < RTE_DIM(types); i++) {
		struct {
			struct nlmsghdr header;
			struct ifinfomsg any;
		} request = { .header = { .nlmsg_len = sizeof request,
					  .nlmsg_type = types[i],
					  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP } };
		ssize_t got;

		mnl_socket_sendto(dumps, &request, sizeof request);
		while ((got = mnl_socket_recvfrom(dumps, all + len, sizeof all - len)) > 0)
			len += got;
	}
	copy_take_dump(all, len);
}

static void a_dump_finds_nothing_that_the_notifications_did_not(void **state)
{
	unsigned differences = 0, groups = 0;

	for (unsigned step = 0; step < STEPS; step++) {
		change_something();
		assert_true(take_notifications(false));
		differences += take_changes();
		take_dump();
		if (take_changes())
			fail_msg("Step %u went astray: %s", step, script);
		groups += told[step % FAMILIES] && told[step % FAMILIES]->path_count > 1;
	}
	assert_true(differences > STEPS / 5 && groups > STEPS / 10);
}

static void notifications_that_a_dump_has_overtaken_do_no_harm(void **state)
{
	for (unsigned step = 0; step < STEPS / 6; step++) {
		for (unsigned i = 0; i < 3; i++)
			change_something();
		take_dump();

		bool is_sure = take_notifications(true);

		take_changes();
		take_dump();
		if (take_changes() && is_sure)
			fail_msg("Step %u went astray: %s", step, script);
	}
}

static void interfaces_come_and_go_without_a_dump(void **state)
{
	for (unsigned round = 0; round < 3; round++) {
		script[0] = 0;
		close(taps[0]);
		make_tap(0);
		write_script("route add %s dev t0 src 10.1.0.1 table 100\n", prefixes[IPV4]);
		run_script();
		assert_true(take_notifications(false));
		take_changes();
		assert_int_equal(told[IPV4]->paths[0].link, if_nametoindex("t0"));
	}
	script[0] = 0;
	write_script("route delete %s table 100\n", prefixes[IPV4]);
	run_script();
}

static struct mnl_socket *open_netlink(unsigned groups)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);

	assert_int_equal(mnl_socket_bind(socket, groups, MNL_SOCKET_AUTOPID), 0);
	return socket;
}

static int set_up(void **state)
{
	events = open_netlink(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE |
			      RTMGRP_IPV6_ROUTE);
	dumps = open_netlink(0);
	copy_init((uint32_t[]){ 100, 101 });
	for (unsigned tap = 0; tap < TAPS; tap++)
		make_tap(tap);
	run_script();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interfaces_come_and_go_without_a_dump),
		cmocka_unit_test(a_dump_finds_nothing_that_the_notifications_did_not),
		cmocka_unit_test(notifications_that_a_dump_has_overtaken_do_no_harm),
	};

	if (unshare(CLONE_NEWNET) < 0 || access("/dev/net/tun", W_OK) < 0)
		return SKIPPED;
	return cmocka_run_group_tests(tests, set_up, NULL);
}
