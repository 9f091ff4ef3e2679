#include "pipeline/drop_record.h"

#include "packet/drops.h"
#include "pipeline/protocols.h"

/* Only then is the decrypted text authentic, an IP packet, and the cause of the drop. */
static bool blames_inner_packet(const struct packet *packet)
{
	return packet->outcome != OUTCOME_NONE && packet->reason != DROP_REPLAYED &&
	       packet->reason != DROP_TOO_OLD && packet->reason != DROP_BAD_INNER_PACKET &&
	       packet->reason != DROP_BAD_PADDING;
}

static __rte_noinline __rte_cold void sample_record(struct counters *counters,
						    const struct packet *packet, instant_t now)
{
	struct drop_sample sample =
		sample_on(packet->outer_ip_offset ? packet->interface : NO_INTERFACE, now);
	struct endpoint endpoint;

	sample.tunnel = OF(packet->protocol, tunnel_of(packet->key))->id;
	OF(packet->protocol, name_key(&sample, packet->key));
	if (!packet->outer_ip_offset) { /* its bytes may be cleartext, ciphertext or some of each */
		OF(packet->protocol, read_path(packet->key, &endpoint));
		name_endpoint(&sample, &endpoint);
	} else if (blames_inner_packet(packet)) {
		sample_read_ip(&sample, packet->bytes, packet->len);
	} else {
		sample_read_ip(&sample, outer_ip(packet), packet->outer_ip_offset);
	}
	samples_add(&counters->samples, packet->reason, &sample);
}

void drop_record(struct counters *counters, const struct packet *packet, instant_t now)
{
	OF(packet->protocol, note_drop(packet, now));
	if (count_drop(counters, packet->reason, now))
		sample_record(counters, packet, now);
	rte_pktmbuf_free(packet->buffer);
}
