#include "routing/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "routing/neighbours.h"

enum { ATTRIBUTE_TYPES = 32 };

struct attributes {
	const struct nlattr *of[ATTRIBUTE_TYPES];
};

static int keep_attribute(const struct nlattr *attribute, void *context)
{
	struct attributes *attributes = context;
	unsigned type = mnl_attr_get_type(attribute);

	if (type < ATTRIBUTE_TYPES)
		attributes->of[type] = attribute;
	return MNL_CB_OK;
}

static struct attributes attributes_of(const struct nlmsghdr *message, unsigned header_size)
{
	struct attributes attributes = { 0 };

	mnl_attr_parse(message, header_size, keep_attribute, &attributes);
	return attributes;
}

static uint32_t number_or(const struct nlattr *attribute, uint32_t otherwise)
{
	return attribute ? mnl_attr_get_u32(attribute) : otherwise;
}

static bool read_bytes(const void *bytes, size_t len, struct address *address)
{
	if (len != address_size(IPV4) && len != address_size(IPV6))
		return false;
	*address = address_from(len == address_size(IPV4) ? IPV4 : IPV6, bytes);
	return true;
}

static bool read_address(const struct nlattr *attribute, struct address *address)
{
	return attribute && read_bytes(mnl_attr_get_payload(attribute),
				       mnl_attr_get_payload_len(attribute), address);
}

struct interface *netlink_read_interface(const struct nlmsghdr *link_or_address)
{
	const void *header = mnl_nlmsg_get_payload(link_or_address);
	uint16_t type = link_or_address->nlmsg_type;

	if (type == RTM_NEWLINK || type == RTM_DELLINK)
		return interface_by_linux_index(((const struct ifinfomsg *)header)->ifi_index);
	return interface_by_linux_index(((const struct ifaddrmsg *)header)->ifa_index);
}

struct interface *netlink_read_address(const struct nlmsghdr *message, struct own_address *address)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes attributes = attributes_of(message, sizeof *header);

	address->prefix_length = header->ifa_prefixlen;
	if (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED))
		return NULL;
	if (!read_address(attributes.of[IFA_LOCAL], &address->address) &&
	    !read_address(attributes.of[IFA_ADDRESS], &address->address))
		return NULL;
	return netlink_read_interface(message);
}

/* Returns Linux's index of the way out. Of several paths, the first is taken. */
static unsigned read_path(struct attributes *attributes, struct next_hop *hop)
{
	const struct nlattr *paths = attributes->of[RTA_MULTIPATH];
	unsigned index = number_or(attributes->of[RTA_OIF], 0);

	if (paths) {
		const struct rtnexthop *path = mnl_attr_get_payload(paths);

		index = path->rtnh_ifindex;
		mnl_attr_parse_payload(path + 1, path->rtnh_len - sizeof *path, keep_attribute,
				       attributes);
	}
	if (attributes->of[RTA_VIA]) {
		const struct rtvia *via = mnl_attr_get_payload(attributes->of[RTA_VIA]);
		size_t len = mnl_attr_get_payload_len(attributes->of[RTA_VIA]) - sizeof *via;

		hop->has_gateway = read_bytes(via->rtvia_addr, len, &hop->gateway);
	} else {
		hop->has_gateway = read_address(attributes->of[RTA_GATEWAY], &hop->gateway);
	}
	hop->has_source = read_address(attributes->of[RTA_PREFSRC], &hop->source);
	return index;
}

static bool read_local_route(unsigned type, const struct interface *tuntap, struct route *route)
{
	if (!tuntap || (type != RTN_LOCAL && (type != RTN_BROADCAST || !is_port(tuntap))))
		return false;
	if (!in_zone(tuntap, route->zone))
		return false;
	route->hop = (struct next_hop){ .kind = type == RTN_LOCAL ? HOP_LOCAL : HOP_BROADCAST,
					.interface = tuntap->id };
	return true;
}

bool netlink_read_route(const struct nlmsghdr *message, const uint32_t tables[ZONES],
			enum zone zone, struct route *route)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes attributes = attributes_of(message, sizeof *header);
	uint32_t table = number_or(attributes.of[RTA_TABLE], header->rtm_table);
	struct address destination = { .family = header->rtm_family == AF_INET ? IPV4 : IPV6 };

	if ((header->rtm_family != AF_INET && header->rtm_family != AF_INET6) ||
	    header->rtm_flags & RTM_F_CLONED || header->rtm_src_len || header->rtm_tos ||
	    (table != RT_TABLE_LOCAL && table != tables[zone]))
		return false;
	read_address(attributes.of[RTA_DST], &destination);
	*route = (struct route){ .zone = zone,
				 .prefix = prefix_of(&destination, header->rtm_dst_len),
				 .metric = number_or(attributes.of[RTA_PRIORITY], 0) };

	const struct interface *tuntap =
		interface_by_linux_index(read_path(&attributes, &route->hop));

	if (table == RT_TABLE_LOCAL)
		return read_local_route(header->rtm_type, tuntap, route);
	if (header->rtm_type == RTN_UNICAST && tuntap && in_zone(tuntap, zone)) {
		route->hop.kind = is_port(tuntap) ? HOP_PORT : HOP_TUNNEL;
		route->hop.interface = tuntap->id;
	} else {
		bool tell_sender =
			header->rtm_type == RTN_UNREACHABLE || header->rtm_type == RTN_PROHIBIT;

		route->hop = (struct next_hop){ .kind = tell_sender ? HOP_NONE : HOP_BLACKHOLE };
	}
	return true;
}

bool netlink_read_neighbour(const struct nlmsghdr *message, struct linux_neighbour *neighbour)
{
	const unsigned usable = NUD_PERMANENT | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE;
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct interface *tuntap = interface_by_linux_index(header->ndm_ifindex);
	struct attributes attributes = attributes_of(message, sizeof *header);
	const struct nlattr *mac = attributes.of[NDA_LLADDR];

	if (!tuntap || !is_port(tuntap) || header->ndm_flags & NTF_PROXY)
		return false;
	*neighbour = (struct linux_neighbour){ .port = tuntap->id,
					       .stale = header->ndm_state & NUD_STALE };
	if (message->nlmsg_type == RTM_NEWNEIGH && header->ndm_state & usable && mac &&
	    mnl_attr_get_payload_len(mac) == MAC_LEN)
		neighbour->mac = mnl_attr_get_payload(mac);
	return read_address(attributes.of[NDA_DST], &neighbour->address);
}
