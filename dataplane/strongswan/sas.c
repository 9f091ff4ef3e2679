/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * charon's kernel back end: each SA goes to penstockd. A child's interface id is its tunnel's
 * number. There are no policies, since an SA brings its selectors and the agent routes the subnets.
 */
#include "key_socket.h"
#include "plugin.h"

#include <arpa/inet.h>
#include <processing/jobs/callback_job.h>

enum { POLL_MS = 100 };

/*
 * KERNEL_SA_USE_TIME, which releases before 5.9.10 lack and ignore. Without it, later ones take a
 * child's last use from its policies alone, and probe a far end however much it sends.
 */
enum { SAS_KNOW_THEIR_USE_TIME = 1 << 5 };

static json_t *address_json(int family, chunk_t address)
{
	char text[INET6_ADDRSTRLEN];

	return json_string(inet_ntop(family, address.ptr, text, sizeof(text)));
}

static json_t *host_json(host_t *host)
{
	return address_json(host->get_family(host), host->get_address(host));
}

static json_t *key_json(chunk_t key)
{
	chunk_t text = chunk_to_base64(key, NULL);
	json_t *json = json_string((char *)text.ptr);

	chunk_clear(&text);
	return json;
}

static json_t *udp_json(host_t *source, host_t *destination)
{
	return json_pack("{si si}", "source_port", source->get_port(source), "destination_port",
			 destination->get_port(destination));
}

static json_t *selectors_json(linked_list_t *selectors)
{
	enumerator_t *each = selectors->create_enumerator(selectors);
	json_t *all = json_array();
	traffic_selector_t *ts;

	while (each->enumerate(each, &ts)) {
		int family = ts->get_type(ts) == TS_IPV4_ADDR_RANGE ? AF_INET : AF_INET6;

		json_array_append_new(
			all, json_pack("{so so si si si}", "first",
				       address_json(family, ts->get_from_address(ts)), "last",
				       address_json(family, ts->get_to_address(ts)), "protocol",
				       ts->get_protocol(ts), "first_port", ts->get_from_port(ts),
				       "last_port", ts->get_to_port(ts)));
	}
	each->destroy(each);
	return all;
}

static const char *cipher_name(uint16_t algorithm)
{
	switch (algorithm) {
	case ENCR_AES_GCM_ICV16:
		return "aes-gcm";
	case ENCR_CHACHA20_POLY1305:
		return "chacha20-poly1305";
	case ENCR_AES_CBC:
		return "aes-cbc";
	default:
		return NULL;
	}
}

static const char *integrity_name(uint16_t algorithm)
{
	switch (algorithm) {
	case AUTH_HMAC_SHA2_256_128:
		return "hmac-sha256";
	case AUTH_HMAC_SHA2_384_192:
		return "hmac-sha384";
	case AUTH_HMAC_SHA2_512_256:
		return "hmac-sha512";
	default:
		return NULL;
	}
}

static json_t *request_for(const char *op, kernel_ipsec_sa_id_t *id)
{
	return json_pack("{ss sI sI so}", "op", op, "tunnel", (json_int_t)id->if_id, "spi",
			 (json_int_t)ntohl(id->spi), "destination", host_json(id->dst));
}

/* Takes over `fields`, which is NULL if they could not be packed. */
static status_t tell(const char *op, kernel_ipsec_sa_id_t *id, json_t *fields)
{
	json_t *reply;
	status_t status;

	json_object_update_new(fields, request_for(op, id));
	reply = key_socket_ask(fields);
	status = reply ? SUCCESS : FAILED;
	json_decref(reply);
	return status;
}

static json_int_t number_in(json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static status_t get_spi(kernel_ipsec_t *this, host_t *src, host_t *dst, uint8_t protocol,
			uint32_t *spi)
{
	json_t *reply = key_socket_ask(json_pack("{ss}", "op", "spi.reserve"));

	if (!reply)
		return FAILED;
	*spi = htonl(number_in(reply, "spi"));
	json_decref(reply);
	return SUCCESS;
}

static status_t add_sa(kernel_ipsec_t *this, kernel_ipsec_sa_id_t *id, kernel_ipsec_add_sa_t *sa)
{
	const char *integrity = integrity_name(sa->int_alg);
	const lifetime_cfg_t *limits = sa->lifetime;

	if (id->proto != IPPROTO_ESP || sa->mode != MODE_TUNNEL || sa->ipcomp != IPCOMP_NONE)
		return NOT_SUPPORTED;
	/* clang-format off */
	return tell("sa.add", id, json_pack("{sb so so* ss so ss* so* sb so so sI sI sI sI}",
		"inbound", sa->inbound,
		"source", host_json(id->src),
		"udp", sa->encap ? udp_json(id->src, id->dst) : NULL,
		"cipher", cipher_name(sa->enc_alg),
		"key", key_json(sa->enc_key),
		"integrity", integrity,
		"integrity_key", integrity ? key_json(sa->int_key) : NULL,
		"esn", sa->esn,
		"local", selectors_json(sa->inbound ? sa->dst_ts : sa->src_ts),
		"remote", selectors_json(sa->inbound ? sa->src_ts : sa->dst_ts),
		"rekey_seconds", (json_int_t)limits->time.rekey,
		"life_seconds", (json_int_t)limits->time.life,
		"rekey_bytes", (json_int_t)limits->bytes.rekey,
		"life_bytes", (json_int_t)limits->bytes.life));
	/* clang-format on */
}

static status_t update_sa(kernel_ipsec_t *this, kernel_ipsec_sa_id_t *id,
			  kernel_ipsec_update_sa_t *to)
{
	return tell("sa.move", id,
		    json_pack("{so so so*}", "new_source", host_json(to->new_src),
			      "new_destination", host_json(to->new_dst), "udp",
			      to->new_encap ? udp_json(to->new_src, to->new_dst) : NULL));
}

/* The time of the last packet spares a busy tunnel its dead-peer checks. */
static status_t query_sa(kernel_ipsec_t *this, kernel_ipsec_sa_id_t *id,
			 kernel_ipsec_query_sa_t *query, uint64_t *bytes, uint64_t *packets,
			 time_t *used_at)
{
	json_t *reply = key_socket_ask(request_for("sa.get", id));

	if (!reply)
		return FAILED;
	if (bytes)
		*bytes = number_in(reply, "bytes");
	if (packets)
		*packets = number_in(reply, "packets");
	if (used_at)
		*used_at = json_is_integer(json_object_get(reply, "idle_ms")) ?
				   time_monotonic(NULL) - number_in(reply, "idle_ms") / 1000 :
				   0;
	json_decref(reply);
	return SUCCESS;
}

static status_t del_sa(kernel_ipsec_t *this, kernel_ipsec_sa_id_t *id, kernel_ipsec_del_sa_t *sa)
{
	return tell("sa.remove", id, json_object());
}

static void pass_on(json_t *event)
{
	const char *kind, *destination, *address = NULL;
	json_int_t spi;
	host_t *host, *moved_to;
	int port = 0;

	if (json_unpack(event, "{ss sI ss s?s s?i}", "event", &kind, "spi", &spi, "destination",
			&destination, "address", &address, "port", &port) != 0)
		return;
	host = host_create_from_string((char *)destination, 0);
	moved_to = address ? host_create_from_string((char *)address, port) : NULL;
	if (host && !streq(kind, "moved"))
		charon->kernel->expire(charon->kernel, IPPROTO_ESP, htonl(spi), host,
				       streq(kind, "expired"));
	else if (host && moved_to)
		charon->kernel->mapping(charon->kernel, IPPROTO_ESP, htonl(spi), host, moved_to);
	DESTROY_IF(host);
	DESTROY_IF(moved_to);
}

static job_requeue_t poll_events(void *unused)
{
	json_t *reply = key_socket_ask(json_pack("{ss}", "op", "sa.events"));
	json_t *events = json_object_get(reply, "events");

	for (size_t i = 0; i < json_array_size(events); i++)
		pass_on(json_array_get(events, i));
	json_decref(reply);
	return JOB_RESCHEDULE_MS(POLL_MS);
}

static kernel_feature_t get_features(kernel_ipsec_t *this)
{
	return KERNEL_NO_POLICY_UPDATES | SAS_KNOW_THEIR_USE_TIME;
}

static status_t get_cpi(kernel_ipsec_t *this, host_t *src, host_t *dst, uint16_t *cpi)
{
	return NOT_SUPPORTED;
}

static status_t ignore_policy(kernel_ipsec_t *this, kernel_ipsec_policy_id_t *id,
			      kernel_ipsec_manage_policy_t *policy)
{
	return SUCCESS;
}

/* Before 5.9.10, this is what makes charon take the SA's own time. */
static status_t query_policy(kernel_ipsec_t *this, kernel_ipsec_policy_id_t *id,
			     kernel_ipsec_query_policy_t *query, time_t *used_at)
{
	return NOT_SUPPORTED;
}

static status_t flush(kernel_ipsec_t *this)
{
	return NOT_SUPPORTED;
}

static bool bypass_socket(kernel_ipsec_t *this, int fd, int family)
{
	return TRUE;
}

static bool enable_udp_decap(kernel_ipsec_t *this, int fd, int family, uint16_t port)
{
	return TRUE;
}

static void destroy(kernel_ipsec_t *this)
{
	key_socket_close();
}

kernel_ipsec_t *sas_create(void)
{
	static kernel_ipsec_t back_end = {
		.get_features = get_features,
		.get_spi = get_spi,
		.get_cpi = get_cpi,
		.add_sa = add_sa,
		.update_sa = update_sa,
		.query_sa = query_sa,
		.del_sa = del_sa,
		.flush_sas = flush,
		.add_policy = ignore_policy,
		.query_policy = query_policy,
		.del_policy = ignore_policy,
		.flush_policies = flush,
		.bypass_socket = bypass_socket,
		.enable_udp_decap = enable_udp_decap,
		.destroy = destroy,
	};
	callback_job_t *poller;

	if (!key_socket_open())
		return NULL;
	poller = callback_job_create_with_prio(poll_events, NULL, NULL, NULL, JOB_PRIO_CRITICAL);
	lib->processor->queue_job(lib->processor, &poller->job);
	return &back_end;
}
