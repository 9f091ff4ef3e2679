#include "packet/drop_samples.h"

#include <rte_arp.h>

enum { SHORTEST_MESSAGE = 8 };

static void read_addresses(struct drop_sample *sample, enum family family, const void *source,
			   const void *destination)
{
	sample->source = address_from(family, source);
	sample->destination = address_from(family, destination);
	sample->has_source = sample->has_destination = true;
}

/* In all of these the ports come first, as in UDP. */
static bool has_ports(uint8_t protocol)
{
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP ||
	       protocol == IPPROTO_UDPLITE || protocol == IPPROTO_DCCP;
}

static const uint8_t *read_transport(struct drop_sample *sample, const uint8_t *bytes, unsigned len)
{
	const struct udp_header *udp = (const void *)bytes;

	if (has_ports(sample->protocol) && len >= offsetof(struct udp_header, length)) {
		sample->source_port = be16toh(udp->source_port);
		sample->destination_port = be16toh(udp->destination_port);
		sample->has_ports = true;
	}
	if (sample->protocol == IPPROTO_UDP && len >= sizeof *udp + SHORTEST_MESSAGE)
		return bytes + sizeof *udp;
	return sample->protocol == IPPROTO_ESP && len >= SHORTEST_MESSAGE ? bytes : NULL;
}

const uint8_t *sample_read_ip(struct drop_sample *sample, const uint8_t *ip, unsigned len)
{
	if (!len || (ip[0] >> 4 != 4 && ip[0] >> 4 != 6))
		return NULL;

	enum family family = ip_family(ip);
	unsigned header_len = ip_fixed_header_len(family);
	struct transport transport;

	if (len < header_len)
		return NULL;
	read_addresses(sample, family, ip_source(ip, family), ip_destination(ip, family));

	unsigned own_len = family == IPV4 ? be16toh(as_ipv4(ip)->total_length) :
					    header_len + be16toh(as_ipv6(ip)->payload_length);

	len = RTE_MIN(len, own_len);
	if (!ip_find_transport(ip, family, len, &transport))
		return NULL;
	sample->protocol = transport.protocol;
	sample->has_protocol = true;
	if (!transport.has_header || transport.offset < header_len || transport.offset > len)
		return NULL;
	return read_transport(sample, ip + transport.offset, len - transport.offset);
}

static void read_arp(struct drop_sample *sample, const uint8_t *bytes, unsigned len)
{
	struct rte_arp_hdr arp;

	if (len < sizeof arp)
		return;
	memcpy(&arp, bytes, sizeof arp);

	uint32_t sender = arp.arp_data.arp_sip, target = arp.arp_data.arp_tip;

	if (arp.arp_hlen == RTE_ETHER_ADDR_LEN && arp.arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		read_addresses(sample, IPV4, &sender, &target);
}

const uint8_t *sample_read_frame(struct drop_sample *sample, const uint8_t *frame, unsigned len)
{
	struct rte_ether_hdr ethernet;

	if (len < sizeof ethernet)
		return NULL;
	memcpy(&ethernet, frame, sizeof ethernet);
	sample->source_mac = ethernet.src_addr;
	sample->destination_mac = ethernet.dst_addr;
	sample->ether_type = be16toh(ethernet.ether_type);
	sample->has_macs = true;
	frame += sizeof ethernet;
	len -= sizeof ethernet;
	if (sample->ether_type == RTE_ETHER_TYPE_IPV4 || sample->ether_type == RTE_ETHER_TYPE_IPV6)
		return sample_read_ip(sample, frame, len);
	if (sample->ether_type == RTE_ETHER_TYPE_VLAN && len >= sizeof(uint16_t))
		sample->vlan = (frame[0] & 0xf) << 8 | frame[1];
	if (sample->ether_type == RTE_ETHER_TYPE_ARP)
		read_arp(sample, frame, len);
	return NULL;
}

void samples_add(struct drop_samples *samples, enum drop reason, const struct drop_sample *sample)
{
	seqlock_write(samples->slots[reason][samples->next[reason]], sample, sizeof *sample);
	samples->next[reason] = (samples->next[reason] + 1) % SAMPLES_PER_REASON;
}

unsigned samples_collect(const struct drop_samples *samples, enum drop reason,
			 struct drop_sample newest[SAMPLES_PER_REASON], unsigned count)
{
	for (unsigned i = 0; i < SAMPLES_PER_REASON; i++) {
		struct drop_sample sample;
		unsigned place = 0;

		if (!seqlock_read(samples->slots[reason][i], &sample, sizeof sample))
			continue;
		while (place < count && newest[place].at > sample.at)
			place++;
		if (place == SAMPLES_PER_REASON)
			continue;
		count += count < SAMPLES_PER_REASON;
		memmove(newest + place + 1, newest + place, (count - place - 1) * sizeof sample);
		newest[place] = sample;
	}
	return count;
}
