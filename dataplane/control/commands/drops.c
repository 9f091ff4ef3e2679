/* `drops`: each reason's explanation, and the newest of all threads' samples. */
#include "control/commands/commands.h"
#include "packet/inject.h"
#include "pipeline/threads.h"

static void put_interface(json_t *object, const char *field, unsigned id, instant_t at)
{
	const struct interface *interface = id == NO_INTERFACE ? NULL : interface_by_id(id);

	if (interface && at >= status_counting_since(id))
		json_object_set_new(object, field, json_string(interface->name));
}

static void put_mac(json_t *object, const char *field, const struct rte_ether_addr *mac)
{
	json_object_set_new(
		object, field,
		json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", RTE_ETHER_ADDR_BYTES(mac)));
}

static json_t *describe_sample(const struct drop_sample *sample)
{
	json_t *entry = json_object();

	put_number(entry, "time_ms", clock_unix_ms() - (clock_now() - sample->at));
	put_interface(entry, "interface", sample->interface, sample->at);
	put_interface(entry, "tunnel", sample->tunnel, sample->at);
	if (sample->has_device)
		json_object_set_new(entry, "device", json_string(trunks[sample->device].name));
	if (sample->has_peer)
		json_object_set_new(entry, "public_key", describe_key(sample->public_key));
	if (sample->has_macs) {
		put_mac(entry, "source_mac", &sample->source_mac);
		put_mac(entry, "destination_mac", &sample->destination_mac);
		put_number(entry, "ether_type", sample->ether_type);
	}
	if (sample->has_protocol)
		put_number(entry, "protocol", sample->protocol);
	if (sample->has_source)
		put_address(entry, "source", sample->source);
	if (sample->vlan)
		put_number(entry, "vlan", sample->vlan);
	if (sample->has_source && sample->has_ports)
		put_number(entry, "source_port", sample->source_port);
	if (sample->has_destination)
		put_address(entry, "destination", sample->destination);
	if (sample->has_ports)
		put_number(entry, "destination_port", sample->destination_port);
	return entry;
}

static json_t *describe_samples(enum drop reason)
{
	struct drop_sample newest[SAMPLES_PER_REASON];
	unsigned found = samples_collect(&control_counters.samples, reason, newest, 0);
	json_t *list = json_array();

	for (unsigned i = 0; i < worker_count; i++)
		found = samples_collect(&workers[i]->counters.samples, reason, newest, found);
	for (unsigned i = 0; i < found; i++)
		json_array_append_new(list, describe_sample(&newest[i]));
	return list;
}

bool command_drops(struct call *call)
{
	json_t *reasons = put_list(call->reply, "reasons");

	for (enum drop reason = DROP_NONE + 1; reason < DROP_END; reason++)
		json_array_append_new(reasons,
				      json_pack("{s:s,s:s,s:b,s:o}", "name", drop_name(reason),
						"explanation", drop_help(reason), "is_sampled",
						!drop_is_in_device(reason), "samples",
						describe_samples(reason)));
	return true;
}
