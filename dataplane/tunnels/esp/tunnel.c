#include "tunnels/esp/tunnel.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "tunnels/esp/drops.h"

static struct esp_tunnel *create(const char *name, struct error *error)
{
	struct esp_tunnel *tunnel = allocate_aligned(sizeof *tunnel);

	if (!interface_init_tunnel(&tunnel->interface, KIND_ESP, name, error)) {
		free(tunnel);
		return NULL;
	}
	poke(&tunnel->outbound, allocate(sizeof(struct sa *)));
	return tunnel;
}

static void set_local_subnet(const struct prefix *prefix, bool is_present, void *context)
{
	struct esp_tunnel *tunnel = context;

	prefix_table_set(&tunnel->local.table, prefix, is_present ? tunnel->interface.id : 0);
}

static void set_remote_subnet(const struct prefix *prefix, bool is_present, void *context)
{
	struct esp_tunnel *tunnel = context;

	prefix_table_set(&tunnel->remote.table, prefix, is_present ? tunnel->interface.id : 0);
	(is_present ? route_claim : route_unclaim)(prefix, esp_claimant(tunnel).claim);
}

static void replace_subnets(struct esp_tunnel *tunnel, struct prefix_list local,
			    struct prefix_list remote)
{
	prefix_list_replace(&tunnel->local.list, local, set_local_subnet, tunnel);
	prefix_list_replace(&tunnel->remote.list, remote, set_remote_subnet, tunnel);
}

bool esp_tunnel_covers(const struct esp_tunnel *tunnel, struct selectors local,
		       struct selectors remote)
{
	return selectors_lie_within(local, tunnel->local.list) &&
	       selectors_lie_within(remote, tunnel->remote.list);
}

static void remove_uncovered_sas(struct esp_tunnel *tunnel)
{
	for (struct sa *sa = tunnel->newest_sa, *older; sa; sa = older) {
		const struct policy *policy = &sa->policy;

		older = sa->older;
		if (!(sa->is_inbound ?
			      esp_tunnel_covers(tunnel, policy->destinations, policy->sources) :
			      esp_tunnel_covers(tunnel, policy->sources, policy->destinations)))
			sa_remove(sa);
	}
}

struct esp_tunnel *esp_tunnel_set(const struct esp_tunnel_config *config, struct error *error)
{
	struct esp_tunnel *tunnel = as_esp_tunnel(interface_by_name(config->name));

	if (!tunnel)
		tunnel = create(config->name, error);
	if (!tunnel)
		return NULL;
	poke(&tunnel->interface.mtu, config->mtu);
	poke(&tunnel->interface.clamps_mss, config->clamp_mss);
	publish(&namers[KIND_ESP], &esp_namer);
	poke(&tunnel->interface.admits_transit, config->admit_transit);
	interface_register(&tunnel->interface);
	replace_subnets(tunnel, config->local_subnets, config->remote_subnets);
	tunnel->is_disabled = config->is_disabled;
	if (tunnel->is_disabled)
		sas_remove_all(tunnel);
	remove_uncovered_sas(tunnel);
	return tunnel;
}

static void destroy(void *object)
{
	struct esp_tunnel *tunnel = object;

	free((void *)peek(&tunnel->outbound));
	free(tunnel);
}

void esp_tunnel_remove(struct esp_tunnel *tunnel)
{
	sas_remove_all(tunnel);
	replace_subnets(tunnel, (struct prefix_list){ 0 }, (struct prefix_list){ 0 });
	interface_retire_tunnel(&tunnel->interface);
	retire(tunnel, destroy);
}
