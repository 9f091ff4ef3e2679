#include "tunnels/esp/drops.h"

#include "policy/outside.h"
#include "tunnels/esp/tunnel.h"

static bool name(struct drop_sample *sample, struct clue clue)
{
	if (!clue.is_inbound || (sample->has_ports && sample->destination_port != IKE_BEHIND_NAT))
		return false;

	const struct sa *sa = sa_by_spi(((const struct esp_header *)clue.message)->spi);

	if (sa)
		sample->tunnel = sa->tunnel->interface.id;
	return sa;
}

const struct namer esp_namer = { name };
