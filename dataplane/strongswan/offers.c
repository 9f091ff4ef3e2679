/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds each responder's IKE SA to its own connection's algorithms and encapsulation.
 *
 * IKE settles both in IKE_SA_INIT, before the initiator names itself, so charon goes by the first
 * connection that takes its address. In IKE_AUTH it would then pass over any connection that does
 * not take those algorithms. Here it considers them all, and the authenticated one is checked:
 *
 *   the SA fits it                 -> go on
 *   nothing in the offer fits it   -> refuse
 *   other algorithms would have    -> rekey it and its children at once, or else delete it
 *   it lacks UDP, which is forced  -> refuse
 *
 * After the last two, that address is responded to by this connection. A refused initiator need not
 * try again, and a redirect to ourselves (RFC 5685) in IKE_AUTH crashes strongSwan 5.9.8 at the far
 * end. The bus calls a listener from one thread at a time.
 */
#include "plugin.h"

#include <collections/hashtable.h>
#include <encoding/payloads/sa_payload.h>
#include <processing/jobs/delete_ike_sa_job.h>
#include <processing/jobs/rekey_child_sa_job.h>
#include <processing/jobs/rekey_ike_sa_job.h>

enum { MOST_HINTS = 1024 };
/* The first keeps our request from overtaking the response to IKE_AUTH. */
enum { REKEY_AFTER_MS = 50, DELETE_AFTER_MS = 10000 };

struct offer {
	linked_list_t *proposals;
	proposal_t *agreed; /* while the SA shows every algorithm in its place */
};

/* By which settings to respond to an address. */
struct hint {
	host_t *address;
	ike_cfg_t *settings;
};

static hashtable_t *offers;  /* by IKE SA, until that is authenticated */
static linked_list_t *hints; /* the newest first */

static void destroy_offer(void *value, const void *key)
{
	struct offer *offer = value;

	if (!offer)
		return;
	offer->proposals->destroy_offset(offer->proposals, offsetof(proposal_t, destroy));
	DESTROY_IF(offer->agreed);
	free(offer);
}

static void destroy_hint(void *item)
{
	struct hint *hint = item;

	hint->address->destroy(hint->address);
	hint->settings->destroy(hint->settings);
	free(hint);
}

static bool is_hint_for(void *item, va_list arguments)
{
	struct hint *hint = item;

	return hint->address->ip_equals(hint->address, va_arg(arguments, host_t *));
}

static void keep_hint(host_t *address, ike_cfg_t *settings)
{
	struct hint *hint;

	if (hints->find_first(hints, is_hint_for, (void **)&hint, address) ||
	    (hints->get_count(hints) == MOST_HINTS &&
	     hints->get_last(hints, (void **)&hint) == SUCCESS)) {
		hints->remove(hints, hint, NULL);
		destroy_hint(hint);
	}
	INIT(hint, .address = address->clone(address), .settings = settings->get_ref(settings));
	hints->insert_first(hints, hint);
}

/*
 * The hint's, unless its connection has changed or gone. Or else, of those that fit the address
 * equally well, any that force UDP: that suits the others too.
 */
static void choose_settings(ike_sa_t *ike_sa, host_t *own, host_t *other)
{
	enumerator_t *each =
		charon->backends->create_ike_cfg_enumerator(charon->backends, own, other, IKEV2);
	ike_cfg_t *chosen = ike_sa->get_ike_cfg(ike_sa), *settings;
	u_int best = chosen->match_other(chosen, other);
	struct hint *hint;
	bool has_hint = hints->find_first(hints, is_hint_for, (void **)&hint, other);

	while (each->enumerate(each, &settings)) {
		if (has_hint && settings->equals(settings, hint->settings)) {
			chosen = settings;
			break;
		}
		if (!chosen->force_encap(chosen) && settings->force_encap(settings) &&
		    settings->match_other(settings, other) == best)
			chosen = settings;
	}
	if (chosen != ike_sa->get_ike_cfg(ike_sa))
		ike_sa->set_ike_cfg(ike_sa, chosen);
	each->destroy(each);
}

static void note_offer(ike_sa_t *ike_sa, message_t *message)
{
	sa_payload_t *payload =
		(sa_payload_t *)message->get_payload(message, PLV2_SECURITY_ASSOCIATION);
	struct offer *offer;

	if (!payload || !ike_sa->get_ike_cfg(ike_sa))
		return;
	INIT(offer, .proposals = payload->get_proposals(payload));
	destroy_offer(offers->put(offers, ike_sa, offer), NULL);
	choose_settings(ike_sa, message->get_destination(message), message->get_source(message));
}

/* Takes over `from`, which may be NULL. */
static void add_algorithms(proposal_t *to, proposal_t *from)
{
	const transform_type_t types[] = { ENCRYPTION_ALGORITHM, INTEGRITY_ALGORITHM,
					   PSEUDO_RANDOM_FUNCTION, KEY_EXCHANGE_METHOD };
	uint16_t algorithm, key_size;

	for (size_t i = 0; from && i < countof(types); i++) {
		enumerator_t *each = from->create_enumerator(from, types[i]);

		while (each->enumerate(each, &algorithm, &key_size))
			to->add_algorithm(to, types[i], algorithm, key_size);
		each->destroy(each);
	}
	DESTROY_IF(from);
}

/* The SA's keys have been derived: charon reads its proposal only to sift the connections. */
static void consider_every_connection(ike_sa_t *ike_sa)
{
	struct offer *offer = offers->get(offers, ike_sa);
	proposal_t *agreed = ike_sa->get_proposal(ike_sa), *all;

	if (!offer || offer->agreed || !agreed)
		return;
	offer->agreed = agreed->clone(agreed, 0);
	all = agreed->clone(agreed, 0);
	add_algorithms(all, proposal_create_default(PROTO_IKE));
	add_algorithms(all, proposal_create_default_aead(PROTO_IKE));
	ike_sa->set_proposal(ike_sa, all);
	all->destroy(all);
}

static bool on_message(listener_t *this, ike_sa_t *ike_sa, message_t *message, bool incoming,
		       bool plain)
{
	if (!plain || !incoming || !ike_sa || !message->get_request(message))
		return TRUE;
	if (message->get_exchange_type(message) == IKE_SA_INIT)
		note_offer(ike_sa, message);
	else if (message->get_exchange_type(message) == IKE_AUTH)
		consider_every_connection(ike_sa);
	return TRUE;
}

static bool has_own_algorithms(ike_sa_t *ike_sa)
{
	ike_cfg_t *settings = ike_sa->get_ike_cfg(ike_sa);
	proposal_t *agreed = ike_sa->get_proposal(ike_sa);

	return !agreed || settings->has_proposal(settings, agreed, FALSE);
}

/* A rekey gives the SA another id, so the second job finds it only if that has failed. */
static void replace_soon(ike_sa_t *ike_sa)
{
	job_t *rekey = (job_t *)rekey_ike_sa_job_create(ike_sa->get_id(ike_sa), FALSE);
	job_t *delete = (job_t *)delete_ike_sa_job_create(ike_sa->get_id(ike_sa), TRUE);

	lib->scheduler->schedule_job_ms(lib->scheduler, rekey, REKEY_AFTER_MS);
	lib->scheduler->schedule_job_ms(lib->scheduler, delete, DELETE_AFTER_MS);
}

/* Its keys come from the first key exchange. charon holds this rekey until the IKE SA's is done. */
static bool on_child(listener_t *this, ike_sa_t *ike_sa, child_sa_t *child, bool is_up)
{
	if (is_up && !has_own_algorithms(ike_sa))
		lib->scheduler->schedule_job_ms(
			lib->scheduler,
			(job_t *)rekey_child_sa_job_create(PROTO_ESP, child->get_spi(child, TRUE),
							   ike_sa->get_my_host(ike_sa)),
			2 * REKEY_AFTER_MS);
	return TRUE;
}

/* Returns whether the exchange may end well. The SA has its connection's settings by now. */
static bool judge(ike_sa_t *ike_sa, const struct offer *offer)
{
	ike_cfg_t *settings = ike_sa->get_ike_cfg(ike_sa);
	bool needs_udp = settings->force_encap(settings), fits = has_own_algorithms(ike_sa);
	bool lacks_udp = needs_udp && !ike_sa->has_condition(ike_sa, COND_NAT_ANY);
	bool has_needless_udp = !needs_udp && ike_sa->has_condition(ike_sa, COND_NAT_FAKE);
	proposal_t *better;

	if (fits && !lacks_udp && !has_needless_udp)
		return true;
	better = settings->select_proposal(settings, offer->proposals, PROPOSAL_SKIP_PRIVATE);
	if (!better) {
		report_unusable_offer(offer->proposals);
		return false;
	}
	better->destroy(better);
	keep_hint(ike_sa->get_other_host(ike_sa), settings);
	if (lacks_udp)
		report_next_attempt_fits();
	else if (!fits)
		replace_soon(ike_sa);
	return !lacks_udp;
}

static bool authorize(listener_t *this, ike_sa_t *ike_sa, bool final, bool *success)
{
	struct offer *offer = final ? offers->remove(offers, ike_sa) : NULL;

	if (offer && offer->agreed) {
		ike_sa->set_proposal(ike_sa, offer->agreed);
		if (!judge(ike_sa, offer))
			*success = FALSE;
	}
	destroy_offer(offer, NULL);
	return TRUE;
}

static bool on_ike_state(listener_t *this, ike_sa_t *ike_sa, ike_sa_state_t state)
{
	if (state == IKE_DESTROYING)
		destroy_offer(offers->remove(offers, ike_sa), NULL);
	return TRUE;
}

bool offers_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	static listener_t listener = {
		.message = on_message,
		.authorize = authorize,
		.child_updown = on_child,
		.ike_state_change = on_ike_state,
	};

	if (starts) {
		offers = hashtable_create(hashtable_hash_ptr, hashtable_equals_ptr, 8);
		hints = linked_list_create();
		charon->bus->add_listener(charon->bus, &listener);
	} else {
		charon->bus->remove_listener(charon->bus, &listener);
		hints->destroy_function(hints, destroy_hint);
		offers->destroy_function(offers, destroy_offer);
	}
	return TRUE;
}
