#include "routing/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "base/memory.h"

enum { ATTRIBUTE_TYPES = 32 };
enum { LOWER_UP = 1 << 16 }; /* IFF_LOWER_UP, whose header clashes with the C library's */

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

static bool is_ip(unsigned family)
{
	return family == AF_INET || family == AF_INET6;
}

bool netlink_read_link(const struct nlmsghdr *message, struct linux_link *link)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);

	*link = (struct linux_link){ header->ifi_index, header->ifi_flags & IFF_UP,
				     header->ifi_flags & (IFF_RUNNING | LOWER_UP) };
	return header->ifi_family == AF_UNSPEC; /* a bridge tells of its ports in the same way */
}

bool netlink_read_address(const struct nlmsghdr *message, struct linux_address *address)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes attributes = attributes_of(message, sizeof *header);

	address->link = header->ifa_index;
	address->own.prefix_length = header->ifa_prefixlen;
	address->is_usable = message->nlmsg_type == RTM_NEWADDR &&
			     !(header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED));
	return is_ip(header->ifa_family) &&
	       (read_address(attributes.of[IFA_LOCAL], &address->own.address) ||
		read_address(attributes.of[IFA_ADDRESS], &address->own.address));
}

bool netlink_read_neighbour(const struct nlmsghdr *message, uint32_t *link,
			    struct linux_neighbour *neighbour)
{
	const unsigned usable = NUD_PERMANENT | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE;
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes attributes = attributes_of(message, sizeof *header);
	const struct nlattr *mac = attributes.of[NDA_LLADDR];

	*link = header->ndm_ifindex;
	*neighbour = (struct linux_neighbour){ .is_stale = header->ndm_state & NUD_STALE };
	neighbour->is_resolved = message->nlmsg_type == RTM_NEWNEIGH &&
				 header->ndm_state & usable && mac &&
				 mnl_attr_get_payload_len(mac) == MAC_LEN;
	if (neighbour->is_resolved)
		memcpy(neighbour->mac, mnl_attr_get_payload(mac), MAC_LEN);
	return is_ip(header->ndm_family) && !(header->ndm_flags & NTF_PROXY) &&
	       read_address(attributes.of[NDA_DST], &neighbour->address);
}

static struct linux_route *add_path(struct linux_route *route, const struct attributes *attributes,
				    struct linux_path path)
{
	if (attributes->of[RTA_VIA]) {
		const struct rtvia *via = mnl_attr_get_payload(attributes->of[RTA_VIA]);
		size_t len = mnl_attr_get_payload_len(attributes->of[RTA_VIA]) - sizeof *via;

		path.has_gateway = read_bytes(via->rtvia_addr, len, &path.gateway);
	} else {
		path.has_gateway = read_address(attributes->of[RTA_GATEWAY], &path.gateway);
	}
	route = resize_array(route, 1, linux_route_size(route->path_count + 1));
	route->paths[route->path_count++] = path;
	return route;
}

static struct linux_route *add_paths(struct linux_route *route, const struct nlattr *multipath)
{
	const struct rtnexthop *hop = mnl_attr_get_payload(multipath);
	int left = mnl_attr_get_payload_len(multipath);

	for (; left >= (int)sizeof *hop && RTNH_OK(hop, left);
	     left -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop)) {
		struct attributes attributes = { 0 };

		mnl_attr_parse_payload(hop + 1, hop->rtnh_len - sizeof *hop, keep_attribute,
				       &attributes);
		route = add_path(route, &attributes,
				 (struct linux_path){ hop->rtnh_ifindex, hop->rtnh_hops + 1,
						      .is_dead = hop->rtnh_flags & RTNH_F_DEAD });
	}
	return route;
}

static int compare_paths(const void *a, const void *b)
{
	const struct linux_path *one = a, *other = b;

	return memcmp(&one->gateway, &other->gateway, sizeof one->gateway) ?:
		       (int)one->link - (int)other->link;
}

static uint32_t hash_details(const struct rtmsg *header, const struct attributes *attributes)
{
	const struct nlattr *metrics = attributes->of[RTA_METRICS];
	const uint8_t *bytes = metrics ? mnl_attr_get_payload(metrics) : NULL;
	uint32_t hash = (header->rtm_flags & RTNH_F_ONLINK) << 16 | header->rtm_scope << 8 |
			header->rtm_protocol;

	hash ^= number_or(attributes->of[RTA_FLOW], 0) * 0x9e3779b1;
	for (unsigned i = 0; bytes && i < mnl_attr_get_payload_len(metrics); i++)
		hash = (hash ^ bytes[i]) * 0x01000193;
	return hash;
}

struct linux_route *netlink_read_route(const struct nlmsghdr *message, const uint32_t tables[ZONES])
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes attributes = attributes_of(message, sizeof *header);
	uint32_t table = number_or(attributes.of[RTA_TABLE], header->rtm_table);
	struct address destination = { .family = header->rtm_family == AF_INET ? IPV4 : IPV6 };

	if (!is_ip(header->rtm_family) || header->rtm_flags & RTM_F_CLONED || header->rtm_src_len ||
	    header->rtm_tos ||
	    (table != RT_TABLE_LOCAL && table != tables[INSIDE] && table != tables[OUTSIDE]))
		return NULL;
	read_address(attributes.of[RTA_DST], &destination);
	/* Every port has one, and nothing is forwarded by them. */
	if (table != RT_TABLE_LOCAL && destination.family == IPV6 && header->rtm_dst_len >= 64 &&
	    is_link_local(IPV6, destination.bytes))
		return NULL;

	struct linux_route *route = allocate(sizeof *route);

	route->prefix = prefix_of(&destination, header->rtm_dst_len);
	route->table = table == tables[INSIDE] ? INSIDE : OUTSIDE;
	if (table == RT_TABLE_LOCAL)
		route->table = LOCAL_TABLE;
	route->type = header->rtm_type;
	route->has_source = read_address(attributes.of[RTA_PREFSRC], &route->source);
	route->metric = number_or(attributes.of[RTA_PRIORITY], 0);
	route->object = number_or(attributes.of[RTA_NH_ID], 0);
	route->details = destination.family == IPV4 ? hash_details(header, &attributes) : 0;
	if (attributes.of[RTA_MULTIPATH])
		route = add_paths(route, attributes.of[RTA_MULTIPATH]);
	if (!route->path_count)
		route = add_path(route, &attributes,
				 (struct linux_path){ .link = number_or(attributes.of[RTA_OIF], 0),
						      .weight = 1 });
	route->takes_siblings =
		destination.family == IPV6 && route->paths[0].has_gateway && !route->object;
	if (route->takes_siblings) /* each notification lists them in another order */
		qsort(route->paths, route->path_count, sizeof *route->paths, compare_paths);
	return route;
}
