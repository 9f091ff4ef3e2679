#include "routing/mirror.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "routing/neighbours.h"
#include "routing/netlink.h"
#include "routing/solicitation.h"

enum { BUFFER_SIZE = 32768, EVENT_QUEUE_BYTES = 8 << 20, DUMP_ATTEMPTS = 4 };

static struct mnl_socket *events, *requests;
static int helper = -1;
static uint32_t tables[ZONES], sequence;
static bool out_of_date = true, has_just_dumped, has_new_way_out;

static int apply_dumped(const struct nlmsghdr *message, void *context)
{
	struct linux_neighbour neighbour;
	struct own_address address;
	struct interface *interface;
	struct route route;

	switch (message->nlmsg_type) {
	case RTM_NEWADDR:
		interface = netlink_read_address(message, &address);
		if (interface)
			interface_add_address(interface, address);
		break;
	case RTM_NEWROUTE:
		for (enum zone zone = 0; zone < ZONES; zone++)
			if (netlink_read_route(message, tables, zone, &route))
				route_add(&route);
		break;
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		if (!netlink_read_neighbour(message, &neighbour))
			break;
		if (neighbour.mac)
			neighbour_set(neighbour.port, &neighbour.address, neighbour.mac,
				      neighbour.stale);
		else
			neighbour_remove(neighbour.port, &neighbour.address);
		break;
	default:
		break;
	}
	return MNL_CB_OK;
}

/*
 * Linux tells of only one path when a route loses one of several. And a deletion during a dump can
 * hide another route from it, with no flag to say so.
 */
static bool is_doubtful_deletion(const struct nlmsghdr *message, const struct route *route)
{
	return message->nlmsg_type == RTM_DELROUTE && route->prefix.address.family == IPV6 &&
	       (route->hop.has_gateway || has_just_dumped);
}

static void apply_route_event(const struct nlmsghdr *message, enum zone zone)
{
	struct route route;

	if (!netlink_read_route(message, tables, zone, &route))
		return;
	has_new_way_out |= route.zone == OUTSIDE && message->nlmsg_type == RTM_NEWROUTE;

	/* Only a dump tells which route was replaced, or which of several equal ones now leads. */
	if (message->nlmsg_flags & NLM_F_REPLACE || route_has_rival(&route) ||
	    is_doubtful_deletion(message, &route))
		out_of_date = true;
	else if (message->nlmsg_type == RTM_NEWROUTE)
		route_add(&route);
	else
		route_remove(&route);
}

static int apply_event(const struct nlmsghdr *message, void *context)
{
	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
	case RTM_NEWADDR:
	case RTM_DELADDR:
		/* These take IPv4 routes with them, and Linux does not say so. */
		if (netlink_read_interface(message))
			out_of_date = true;
		break;
	case RTM_NEWNEXTHOP: /* and so do these */
	case RTM_DELNEXTHOP:
		out_of_date = true;
		break;
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		for (enum zone zone = 0; zone < ZONES; zone++)
			apply_route_event(message, zone);
		break;
	default:
		apply_dumped(message, context);
	}
	return MNL_CB_OK;
}

/* Returns false if the dump failed, or a change during it may have hidden an entry. */
static bool dump(uint16_t type, size_t header_size)
{
	alignas(struct nlmsghdr) char buffer[BUFFER_SIZE];
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	bool whole = true;

	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	message->nlmsg_seq = ++sequence;
	mnl_nlmsg_put_extra_header(message, header_size);
	if (mnl_socket_sendto(requests, message, message->nlmsg_len) < 0)
		return false;
	for (;;) {
		int left = (int)mnl_socket_recvfrom(requests, buffer, sizeof buffer);

		if (left < 0)
			return false;
		for (message = (void *)buffer; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left)) {
			if (message->nlmsg_seq != sequence)
				continue;
			whole &= !(message->nlmsg_flags & NLM_F_DUMP_INTR);
			if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
				return whole && !*(const int *)mnl_nlmsg_get_payload(message);
			apply_dumped(message, NULL);
		}
	}
}

/* Entries stay in force throughout, and go only when a whole dump lacks them. */
static bool read_everything(void)
{
	interfaces_forget_addresses();
	routes_begin_refresh();
	neighbours_begin_refresh();
	if (!dump(RTM_GETADDR, sizeof(struct ifaddrmsg)) ||
	    !dump(RTM_GETROUTE, sizeof(struct rtmsg)) || !dump(RTM_GETNEIGH, sizeof(struct ndmsg)))
		return false;
	routes_end_refresh();
	neighbours_end_refresh();
	return true;
}

static void read_events(void)
{
	alignas(struct nlmsghdr) char buffer[BUFFER_SIZE];

	for (;;) {
		ssize_t len = mnl_socket_recvfrom(events, buffer, sizeof buffer);

		if (len < 0 && errno != ENOBUFS && errno != ENOSPC)
			return;
		if (len < 0)
			out_of_date = true;
		else if (!out_of_date)
			mnl_cb_run(buffer, len, 0, 0, apply_event, NULL);
	}
}

bool mirror_update(void)
{
	unsigned dumps = 0;

	has_new_way_out = false;
	read_events();
	for (; out_of_date && dumps < DUMP_ATTEMPTS; dumps++) {
		out_of_date = !read_everything();
		has_just_dumped = true;
		read_events();
		has_just_dumped = false;
	}
	return dumps || has_new_way_out;
}

void mirror_invalidate(void)
{
	out_of_date = true;
}

bool mirror_is_behind(void)
{
	return out_of_date;
}

int mirror_open(const uint32_t linux_tables[ZONES], int helper_socket, struct error *error)
{
	const unsigned groups = RTMGRP_LINK | RTMGRP_NEIGH | RTMGRP_IPV4_IFADDR |
				RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE |
				1U << (RTNLGRP_NEXTHOP - 1);
	const int queue_bytes = EVENT_QUEUE_BYTES;

	helper = helper_socket;
	memcpy(tables, linux_tables, sizeof tables);
	events = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);
	requests = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (!events || !requests || mnl_socket_bind(events, groups, MNL_SOCKET_AUTOPID) < 0 ||
	    mnl_socket_bind(requests, 0, MNL_SOCKET_AUTOPID) < 0) {
		fail(error, "Cannot open a netlink socket: %s.", strerror(errno));
		return -1;
	}
	/* An overrun only costs a dump, so a refusal here does no harm. */
	setsockopt(mnl_socket_get_fd(events), SOL_SOCKET, SO_RCVBUFFORCE, &queue_bytes,
		   sizeof queue_bytes);
	return mnl_socket_get_fd(events);
}

unsigned mirror_index_of(const char *name)
{
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
	/* if_nametoindex() makes a socket, which a dataplane that has started may not. */
	if (!requests)
		return if_nametoindex(name);
	return ioctl(mnl_socket_get_fd(requests), SIOCGIFINDEX, &request) ? 0 : request.ifr_ifindex;
}

void mirror_solicit(const struct interface *port, const struct address *neighbour)
{
	const struct neighbour_request request = { port->id, *neighbour };

	/* If it is lost, the waiting packets time out and are counted. */
	send(helper, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}
