#include "tunnels/wireguard/drops.h"

#include "packet/buffers.h"
#include "routing/routes.h"

static_assert((int)KEY_LEN == (int)PUBLIC_KEY_LEN, "a sample has room for a peer's name");

static const instant_t REFUSED_SOURCE_INTERVAL = 100;

static void name_peer(struct drop_sample *sample, const struct peer *peer)
{
	if (!peer)
		return;
	sample->tunnel = peer->tunnel->interface.id;
	memcpy(sample->public_key, peer->noise.public_key, KEY_LEN);
	sample->has_peer = true;
}

static bool name_by_message(struct drop_sample *sample, struct clue clue)
{
	const struct transport_header *header = (const void *)clue.message;
	const struct tunnel *tunnel = tunnel_by_port(
		htobe16(clue.is_inbound ? sample->destination_port : sample->source_port));

	if (!sample->has_ports || !tunnel)
		return false;

	const struct keypair *keypair = clue.is_inbound && header->type == MESSAGE_TRANSPORT ?
						keypair_by_index(header->receiver) :
						NULL;

	sample->tunnel = tunnel->interface.id;
	if (keypair && keypair->peer->tunnel == tunnel)
		name_peer(sample, keypair->peer);
	return true;
}

static bool name(struct drop_sample *sample, struct clue clue)
{
	if (clue.message)
		return name_by_message(sample, clue);

	const struct tunnel *tunnel = clue.behind ? tunnel_by_id(sample->tunnel) : NULL;

	if (tunnel)
		name_peer(sample,
			  peer_by_id(prefix_lookup(&tunnel->allowed_ips, clue.behind->family,
						   clue.behind->bytes)));
	else if (clue.claim & ROUTE_TO_PEER)
		name_peer(sample, peer_by_id(clue.claim & ROUTE_ID));
	return sample->has_peer;
}

const struct namer wireguard_namer = { name };

void wireguard_name_key(struct drop_sample *sample, const struct keypair *keypair)
{
	name_peer(sample, keypair->peer);
}

/* A reason's few samples may all be other peers', so each peer keeps its own. */
void wireguard_note_drop(const struct packet *packet, instant_t now)
{
	struct peer *peer = ((const struct keypair *)packet->key)->peer;

	if (packet->reason != DROP_SOURCE_NOT_ALLOWED ||
	    now < peek(&peer->source_refused_at) + REFUSED_SOURCE_INTERVAL)
		return;

	enum family family = ip_family(packet->bytes);
	struct address source = address_from(family, ip_source(packet->bytes, family));

	seqlock_write(peer->refused_source, &source, sizeof source);
	publish(&peer->source_refused_at, now);
}

void drop_handshake(struct counters *counters, struct rte_mbuf *ip_packet, const struct peer *peer,
		    enum drop reason, instant_t now)
{
	if (count_drop(counters, reason, now)) {
		struct drop_sample sample = sample_on(metadata_of(ip_packet)->interface, now);

		sample.tunnel = sample.interface;
		sample_read_ip(&sample, buffer_bytes(ip_packet), ip_packet->data_len);
		name_peer(&sample, peer);
		samples_add(&counters->samples, reason, &sample);
	}
	rte_pktmbuf_free(ip_packet);
}
