/*
 * The control socket, the key socket and `wg`'s. An input is parts that each end with a zero byte.
 * A part's first byte chooses the socket, and how many descriptors go with the rest.
 */
#include <sys/un.h>
#include <unistd.h>

#include "control/commands/capture.h"
#include "control/commands/commands.h"
#include "control/wg_socket.h"
#include "tools/fuzz/fuzz.h"
#include "tools/fuzz/steps.h"

enum { CONTROL, KEYS, WG, SOCKETS };
enum { MOST_PARTS = 16, MOST_PASSED = 3, TURNS = 4 };

static struct sockaddr_un control_address = { AF_UNIX, P_tmpdir "/penstock-fuzz.XXXXXX" };
static int clients[SOCKETS], kept[(MOST_PARTS + 1) * MOST_PASSED];
static unsigned kept_count;

static void take_turns(unsigned turns)
{
	while (turns--)
		watch_wait(0);
}

static int connect_to(const struct sockaddr_un *address, socklen_t len)
{
	int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	RTE_VERIFY(client >= 0 && !connect(client, (const struct sockaddr *)address, len));
	take_turns(1);
	return client;
}

/* The one connection lasts, so that the socket's file can go at once. */
static int connect_to_control(void)
{
	struct error error;

	close(mkstemp(control_address.sun_path));
	unlink(control_address.sun_path);
	RTE_VERIFY(control_socket_open(control_address.sun_path, &error));

	int client = connect_to(&control_address, sizeof control_address);

	unlink(control_address.sun_path);
	return client;
}

static int connect_to_wg(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t len = sizeof address;
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	/* Given no name, Linux makes up an abstract one. */
	RTE_VERIFY(listener >= 0 &&
		   !bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) &&
		   !listen(listener, 1) &&
		   !getsockname(listener, (struct sockaddr *)&address, &len));
	wg_socket_open(site.tunnel, listener);
	return connect_to(&address, len);
}

static void send_part(int client, const void *bytes, size_t len, unsigned passed)
{
	alignas(struct cmsghdr) char space[CMSG_SPACE(MOST_PASSED * sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, len },
				  .msg_iovlen = 1,
				  .msg_control = space,
				  .msg_controllen = passed ? CMSG_SPACE(passed * sizeof(int)) : 0 };
	struct cmsghdr *rights = (struct cmsghdr *)space;
	int *theirs = (int *)CMSG_DATA(rights), ends[2];

	*rights = (struct cmsghdr){ CMSG_LEN(passed * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	for (unsigned i = 0; i < passed; i++) {
		RTE_VERIFY(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
		kept[kept_count++] = ends[0];
		theirs[i] = ends[1];
	}
	sendmsg(client, &message, MSG_NOSIGNAL); /* a request may have ended its connection */
	for (unsigned i = 0; i < passed; i++)
		close(theirs[i]);
	take_turns(TURNS);
}

/* A line that was read whole must be JSON that says whether it went well. */
static void read_replies(unsigned which)
{
	static char text[1 << 20];
	size_t len = 0;

	for (ssize_t more; (more = read(clients[which], text + len, sizeof text - len)) > 0;) {
		len += more;
		take_turns(1);
	}
	for (const char *line = text, *end;
	     which != WG && (end = memchr(line, '\n', text + len - line)); line = end + 1) {
		json_t *reply = json_loadb(line, end - line, 0, NULL);

		RTE_VERIFY(json_is_boolean(json_object_get(reply, "ok")) || len == sizeof text);
		json_decref(reply);
	}
}

/* Whatever has been configured must also stand traffic. */
static void send_traffic(void)
{
	uint8_t frame[2 * RTE_ETHER_MTU] = { 0 }, *ip = frame + RTE_ETHER_HDR_LEN;

	for (enum place to = BEHIND_PEER; to < GATEWAY_WAN; to++) {
		enum family family = to % FAMILIES;
		unsigned len = RTE_ETHER_MTU - ip_fixed_header_len(family);

		ip_write_header(ip, &site.places[LAN_HOST][family], &site.places[to][family],
				IPPROTO_UDP, 0, family == IPV4 ? len : len / 2);
		send_packet(LAN, ip, RTE_ETHER_MTU);
	}
	site_settle();
}

void play_sockets(const uint8_t *input, size_t len)
{
	static const char attach[] = "{\"op\":\"ike.attach\"}\n";
	const uint8_t *end = input + len;

	if (!clients[CONTROL])
		clients[CONTROL] = connect_to_control();
	wires.anything_goes = wires.may_reach_inside = true;
	clients[WG] = connect_to_wg();
	send_part(clients[CONTROL], attach, strlen(attach), 1);
	clients[KEYS] = kept[0];
	for (unsigned i = 0; i < MOST_PARTS && input < end; i++) {
		size_t part_len = strnlen((const char *)input + 1, end - input - 1);
		unsigned which = input[0] % 4 % SOCKETS;

		send_part(clients[which], input + 1, part_len, input[0] / 4 % (MOST_PASSED + 1));
		read_replies(which);
		input += RTE_MIN(part_len + 2, (size_t)(end - input));
	}
	send_part(clients[CONTROL], "\n", 1, 0);
	read_replies(CONTROL);
	send_traffic();

	capture_abandon();
	site_remove_tunnels();
	close(clients[WG]);
	while (kept_count)
		close(kept[--kept_count]);
	take_turns(TURNS);
}
