/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * IKE's UDP sockets, which the agent makes for charon. The stock ones would listen on every
 * device of the machine, and could not share it with another gateway.
 */
#include "plugin.h"
#include "receivers.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>

enum { MAX_SENDERS = 4, MAX_PACKET = 10000 };

/* Holds a received packet's destination, or else a sent one's source, which is shorter. */
union packet_info {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(struct sockaddr_in6))];
};

static struct sender {
	int fd;
	host_t *bound_to;
} senders[MAX_SENDERS];
static unsigned sender_count;
static int gate;

static host_t *address_of(int fd)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(fd, (sockaddr_t *)&address, &len) != 0)
		return NULL;
	return host_create_from_sockaddr((sockaddr_t *)&address);
}

static bool inherit_senders(void)
{
	char *list = lib->settings->get_str(lib->settings, SETTING("senders"), "");
	enumerator_t *each = enumerator_create_token(list, " ", "");
	bool is_valid = true;
	char *word;

	while (is_valid && each->enumerate(each, &word)) {
		int fd = (int)strtol(word, NULL, 10);
		host_t *bound_to = sender_count < MAX_SENDERS ? address_of(fd) : NULL;

		is_valid = bound_to != NULL;
		if (is_valid)
			senders[sender_count++] = (struct sender){ fd, bound_to };
	}
	each->destroy(each);
	return is_valid;
}

static host_t *destination_of(struct msghdr *message)
{
	struct cmsghdr *info = CMSG_FIRSTHDR(message);

	return info ? host_create_from_sockaddr((sockaddr_t *)CMSG_DATA(info)) : NULL;
}

/*
 * The agent hangs up on this pipe when it has loaded the connections. Until then an initiator would
 * be refused, and give up for good; after silence it tries again.
 */
static bool is_gate_open(void)
{
	return poll(&(struct pollfd){ .fd = gate }, 1, 0) > 0;
}

static status_t receive(socket_t *this, packet_t **packet)
{
	int fd = receivers_wait();
	host_t *destination;
	uint8_t data[MAX_PACKET];
	struct iovec buffer = { data, sizeof(data) };
	struct sockaddr_storage source;
	union packet_info info;
	struct msghdr message = {
		.msg_name = &source,
		.msg_namelen = sizeof(source),
		.msg_iov = &buffer,
		.msg_iovlen = 1,
		.msg_control = &info,
		.msg_controllen = sizeof(info),
	};
	ssize_t len = fd < 0 ? -1 : recvmsg(fd, &message, MSG_DONTWAIT);

	if (len < 0 || message.msg_flags & (MSG_TRUNC | MSG_CTRUNC) || !is_gate_open())
		return FAILED;
	destination = destination_of(&message);
	if (!destination)
		return FAILED;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the packet takes the copy over. */
	*packet = packet_create_from_data(host_create_from_sockaddr((sockaddr_t *)&source),
					  destination, chunk_clone(chunk_create(data, len)));
	return SUCCESS;
}

static int sender_for(host_t *source)
{
	for (unsigned i = 0; i < sender_count; i++) {
		host_t *own = senders[i].bound_to;

		if (own->get_family(own) == source->get_family(source) &&
		    own->get_port(own) == source->get_port(source))
			return senders[i].fd;
	}
	return -1;
}

static size_t name_source(union packet_info *info, host_t *source)
{
	bool is_v4 = source->get_family(source) == AF_INET;
	size_t len = is_v4 ? sizeof(struct in_pktinfo) : sizeof(struct in6_pktinfo);
	size_t offset = is_v4 ? offsetof(struct in_pktinfo, ipi_spec_dst) :
				offsetof(struct in6_pktinfo, ipi6_addr);
	chunk_t address = source->get_address(source);

	memset(info, 0, sizeof(*info));
	info->header.cmsg_level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
	info->header.cmsg_type = is_v4 ? IP_PKTINFO : IPV6_PKTINFO;
	info->header.cmsg_len = CMSG_LEN(len);
	memcpy(info->room + CMSG_LEN(0) + offset, address.ptr, address.len);
	return CMSG_SPACE(len);
}

/* The source address is what picks the outside route table, so nothing is sent without one. */
static status_t send_packet(socket_t *this, packet_t *packet)
{
	host_t *source = packet->get_source(packet), *to = packet->get_destination(packet);
	chunk_t data = packet->get_data(packet);
	int fd = sender_for(source);
	struct iovec buffer = { data.ptr, data.len };
	union packet_info info;
	struct msghdr message = {
		.msg_name = to->get_sockaddr(to),
		.msg_namelen = *to->get_sockaddr_len(to),
		.msg_iov = &buffer,
		.msg_iovlen = 1,
		.msg_control = &info,
		.msg_controllen = name_source(&info, source),
	};

	if (fd < 0 || source->is_anyaddr(source))
		return FAILED;
	/* Packets that wait for a dead neighbour's ARP reply must not hold up the rest. */
	if (sendmsg(fd, &message, MSG_DONTWAIT) < 0) {
		DBG1(DBG_NET, "cannot send to %#H: %s", to, strerror(errno));
		return FAILED;
	}
	return SUCCESS;
}

static uint16_t get_port(socket_t *this, bool nat_t)
{
	return nat_t ? IKEV2_NATT_PORT : IKEV2_UDP_PORT;
}

static socket_family_t supported_families(socket_t *this)
{
	return SOCKET_FAMILY_BOTH;
}

static void destroy(socket_t *this)
{
	/* The sockets last as long as the process. */
}

socket_t *sockets_create(void)
{
	static socket_t sockets = {
		.receive = receive,
		.send = send_packet,
		.get_port = get_port,
		.supported_families = supported_families,
		.destroy = destroy,
	};

	gate = lib->settings->get_int(lib->settings, SETTING("gate"), -1);
	if (gate >= 0 && receivers_open() && inherit_senders())
		return &sockets;
	DBG1(DBG_DMN, "the plugin cannot use the sockets that it was given");
	return NULL;
}
