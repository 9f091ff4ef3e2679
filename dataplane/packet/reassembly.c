#include "packet/reassembly.h"

#include <rte_ether.h>

#include "interfaces/port.h"
#include "packet/buffers.h"
#include "packet/drops.h"

enum { LONGEST_HEADERS = RTE_ETHER_HDR_LEN + 60, MAX_PAYLOAD = MAX_PACKET_LEN - LONGEST_HEADERS };

static const instant_t TIME_ALLOWED = SECONDS(2);

struct fragment {
	struct datagram_name name;
	unsigned header_len, start, end;
	bool is_last;
};

static const uint8_t *ip_of(const struct rte_mbuf *frame)
{
	return buffer_bytes(frame) + RTE_ETHER_HDR_LEN;
}

static bool read_fragment(const struct rte_mbuf *frame, unsigned len,
			  const struct transport *transport, struct fragment *fragment)
{
	const struct port *port = port_by_id(frame->port);
	const uint8_t *ip = ip_of(frame);
	enum family family = ip_family(ip);

	*fragment = (struct fragment){ .name.family = family,
				       .name.zones = port ? port->interface.zones : 0 };
	memcpy(fragment->name.source, ip_source(ip, family), address_size(family));
	memcpy(fragment->name.destination, ip_destination(ip, family), address_size(family));
	if (family == IPV4) {
		unsigned field = be16toh(as_ipv4(ip)->fragment);

		fragment->name.id = as_ipv4(ip)->id;
		fragment->name.protocol = as_ipv4(ip)->protocol;
		fragment->header_len = ipv4_header_len(ip);
		fragment->start = (field & IPV4_OFFSET) * 8;
		fragment->is_last = !(field & IPV4_MORE);
	} else {
		const struct ipv6_fragment_header *header =
			(const void *)(ip + transport->fragment_header);
		unsigned field = be16toh(header->offset_and_more);

		fragment->name.id = header->id;
		fragment->header_len = transport->fragment_header + sizeof *header;
		fragment->start = field & ~7U;
		fragment->is_last = !(field & IPV6_MORE);
	}
	fragment->end = fragment->start + len - fragment->header_len;
	return fragment->end > fragment->start && fragment->end <= MAX_PAYLOAD &&
	       (fragment->is_last || fragment->end % 8 == 0);
}

static void forget(struct reassembly *reassembly, struct datagram *datagram)
{
	reassembly->buffer_count -= datagram->piece_count;
	datagram->piece_count = 0;
}

static void give_up(struct reassembly *reassembly, struct datagram *datagram,
		    struct counters *counters, enum drop reason, instant_t now)
{
	for (unsigned i = 0; i < datagram->piece_count; i++) {
		struct rte_mbuf *frame = datagram->pieces[i].buffer;

		drop_on(counters, frame, frame->port, reason, now);
	}
	forget(reassembly, datagram);
}

/* Finds the datagram or starts it, having made room for one more piece. */
static struct datagram *datagram_for(struct reassembly *reassembly, struct counters *counters,
				     const struct datagram_name *name, instant_t now)
{
	struct datagram *found = NULL, *vacant = NULL, *oldest = NULL;

	for (unsigned i = 0; i < REASSEMBLY_DATAGRAMS; i++) {
		struct datagram *datagram = &reassembly->datagrams[i];

		if (!datagram->piece_count)
			vacant = datagram;
		else if (!memcmp(&datagram->name, name, sizeof *name))
			found = datagram;
		else if (!oldest || datagram->serial < oldest->serial)
			oldest = datagram;
		if (found && reassembly->buffer_count < REASSEMBLY_BUFFERS)
			return found;
	}
	if (oldest && (reassembly->buffer_count == REASSEMBLY_BUFFERS || !vacant)) {
		give_up(reassembly, oldest, counters, DROP_REASSEMBLY_FULL, now);
		vacant = oldest;
	}
	if (found || !vacant)
		return found;
	vacant->name = *name;
	vacant->expires_at = now + TIME_ALLOWED;
	vacant->serial = reassembly->next_serial++;
	vacant->received = vacant->total = 0;
	return vacant;
}

enum fit { FITS, DUPLICATE, CONFLICTS };

static enum fit fit_of(const struct datagram *datagram, const struct fragment *fragment)
{
	for (unsigned i = 0; i < datagram->piece_count; i++) {
		const struct piece *piece = &datagram->pieces[i];

		if (piece->start == fragment->start && piece->end == fragment->end)
			return DUPLICATE;
		if ((piece->start < fragment->end && fragment->start < piece->end) ||
		    (fragment->is_last && piece->end > fragment->end))
			return CONFLICTS;
	}
	if (datagram->total && (fragment->is_last || fragment->end > datagram->total))
		return CONFLICTS;
	return datagram->piece_count < MAX_FRAGMENTS ? FITS : CONFLICTS;
}

/* IPv6 extension headers before the fragment header have done their work, and are left out. */
static struct rte_mbuf *join(const struct datagram *datagram)
{
	enum family family = datagram->name.family;
	const struct piece *first = datagram->pieces;

	while (first->start)
		first++;

	unsigned header_len = family == IPV4 ? first->header_len : sizeof(struct ipv6_header);
	struct rte_mbuf *whole = buffer_allocate(RTE_ETHER_HDR_LEN + header_len + datagram->total);

	if (!whole)
		return NULL;

	uint8_t *ip = buffer_bytes(whole) + RTE_ETHER_HDR_LEN;

	memcpy(buffer_bytes(whole), buffer_bytes(first->buffer), RTE_ETHER_HDR_LEN + header_len);
	for (unsigned i = 0; i < datagram->piece_count; i++) {
		const struct piece *piece = &datagram->pieces[i];

		memcpy(ip + header_len + piece->start, ip_of(piece->buffer) + piece->header_len,
		       piece->end - piece->start);
		if (ip_ecn(ip_of(piece->buffer), family) == ECN_CE)
			ip_merge_ecn(ip, ECN_CE);
	}
	if (family == IPV4) {
		as_ipv4(ip)->total_length = htobe16(header_len + datagram->total);
		as_ipv4(ip)->fragment = 0;
		ipv4_set_checksum(ip);
	} else {
		const struct ipv6_fragment_header *end =
			(const void *)(ip_of(first->buffer) + first->header_len);

		as_ipv6(ip)->payload_length = htobe16(datagram->total);
		as_ipv6(ip)->next_header = end[-1].next_header;
	}
	return whole;
}

struct rte_mbuf *reassemble(struct reassembly *reassembly, struct counters *counters,
			    struct rte_mbuf *frame, unsigned len, const struct transport *transport,
			    instant_t now)
{
	struct fragment fragment;
	struct datagram *datagram =
		read_fragment(frame, len, transport, &fragment) ?
			datagram_for(reassembly, counters, &fragment.name, now) :
			NULL;
	enum fit fit = datagram ? fit_of(datagram, &fragment) : CONFLICTS;

	if (fit != FITS) {
		if (datagram && fit == CONFLICTS) /* RFC 5722 */
			give_up(reassembly, datagram, counters, DROP_BAD_FRAGMENT, now);
		drop_on(counters, frame, frame->port, DROP_BAD_FRAGMENT, now);
		return NULL;
	}
	datagram->pieces[datagram->piece_count++] =
		(struct piece){ frame, fragment.header_len, fragment.start, fragment.end };
	reassembly->buffer_count++;
	datagram->received += fragment.end - fragment.start;
	if (fragment.is_last)
		datagram->total = fragment.end;
	if (datagram->received != datagram->total)
		return NULL;

	struct rte_mbuf *whole = join(datagram);

	if (!whole) {
		give_up(reassembly, datagram, counters, DROP_NO_BUFFER, now);
		return NULL;
	}
	whole->port = frame->port;
	count(&counters->created, 1);
	count(&counters->consumed, datagram->piece_count);
	for (unsigned i = 0; i < datagram->piece_count; i++)
		rte_pktmbuf_free(datagram->pieces[i].buffer);
	forget(reassembly, datagram);
	return whole;
}

void reassembly_expire(struct reassembly *reassembly, struct counters *counters, instant_t now)
{
	for (unsigned i = 0; i < REASSEMBLY_DATAGRAMS && reassembly->buffer_count; i++)
		if (reassembly->datagrams[i].expires_at <= now)
			give_up(reassembly, &reassembly->datagrams[i], counters,
				DROP_REASSEMBLY_TIMEOUT, now);
}
