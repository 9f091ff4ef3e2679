#include "routing/solicitation.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

bool solicitation_write(union solicitation_message *message, const struct tap_indexes *taps,
			const struct neighbour_request *request)
{
	const struct address *neighbour = &request->neighbour;

	if (!is_port_id(request->port) || !taps->of[request->port] ||
	    neighbour->family >= FAMILIES || !is_host_address(neighbour->family, neighbour->bytes))
		return false;

	struct nlmsghdr *header = mnl_nlmsg_put_header(message);
	struct ndmsg *entry = mnl_nlmsg_put_extra_header(header, sizeof *entry);

	header->nlmsg_type = RTM_NEWNEIGH;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE;
	entry->ndm_family = socket_family(neighbour->family);
	entry->ndm_ifindex = (int)taps->of[request->port];
	entry->ndm_flags = NTF_USE;
	mnl_attr_put(header, NDA_DST, address_size(neighbour->family), neighbour->bytes);
	return true;
}
