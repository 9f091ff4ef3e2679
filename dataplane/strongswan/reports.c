/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells the agent what vici does not: why a negotiation failed. Each report is a line of JSON in a
 * FIFO, and is lost if that is full. api/penstock/ipsec/ike/reports.py describes the fields.
 */
#include "identities.h"
#include "plugin.h"

#include <collections/hashtable.h>
#include <encoding/payloads/notify_payload.h>
#include <encoding/payloads/sa_payload.h>
#include <encoding/payloads/ts_payload.h>
#include <jansson.h>
#include <limits.h>
#include <unistd.h>

enum { SILENT_AFTER_RETRANSMITS = 2, LIST_ROOM = 1200, NAME_ROOM = 256 };

static int fifo;

/* The request that this thread is responding to. A refusal is made by the thread that read it. */
static __thread struct {
	char proposals[LIST_ROOM], their_selectors[LIST_ROOM / 3], our_selectors[LIST_ROOM / 3];
	const char *misfit;
} request;

/*
 * A far end refuses a wrong key and a wrong identity alike. So the attempt after a refusal does not
 * say whom it expects: if that was the fault, the far end then names itself. These are the names of
 * the connections whose next attempt is such. The bus calls a listener from one thread at a time.
 */
static hashtable_t *refused;

static json_t *identity_json(identification_t *id)
{
	char text[NAME_ROOM];

	spell_identity(id, text, sizeof(text));
	return id->get_type(id) == ID_ANY ? NULL : json_string(text);
}

static json_t *host_json(host_t *host)
{
	char text[NAME_ROOM];

	(void)snprintf(text, sizeof(text), "%H", host);
	return json_string(text);
}

/* Takes over `fields`. */
static void report(ike_sa_t *ike_sa, const char *event, json_t *fields)
{
	char line[PIPE_BUF];
	size_t len;

	json_object_update_new(
		fields, json_pack("{ss so ss*}", "event", event, "address",
				  host_json(ike_sa->get_other_host(ike_sa)), "connection",
				  ike_sa->get_peer_cfg(ike_sa) ? ike_sa->get_name(ike_sa) : NULL));
	len = json_dumpb(fields, line, sizeof(line), JSON_COMPACT);
	if (len > 0 && len < sizeof(line)) {
		line[len] = '\n';
		ignore_result(write(fifo, line, len + 1));
	}
	json_decref(fields);
}

static void write_proposals(linked_list_t *proposals)
{
	(void)snprintf(request.proposals, sizeof(request.proposals), "%#P", proposals);
}

void report_unusable_offer(linked_list_t *proposals)
{
	request.misfit = "offer";
	write_proposals(proposals);
}

void report_next_attempt_fits(void)
{
	request.misfit = "choice";
}

static void note_proposals(sa_payload_t *payload)
{
	linked_list_t *proposals = payload->get_proposals(payload);

	write_proposals(proposals);
	proposals->destroy_offset(proposals, offsetof(proposal_t, destroy));
}

static void note_selectors(ts_payload_t *payload, char *text, size_t room)
{
	linked_list_t *selectors = payload->get_traffic_selectors(payload);

	(void)snprintf(text, room, "%#R", selectors);
	selectors->destroy_offset(selectors, offsetof(traffic_selector_t, destroy));
}

static void note_request(message_t *message)
{
	payload_t *proposals = message->get_payload(message, PLV2_SECURITY_ASSOCIATION);
	payload_t *theirs = message->get_payload(message, PLV2_TS_INITIATOR);
	payload_t *ours = message->get_payload(message, PLV2_TS_RESPONDER);

	memset(&request, 0, sizeof(request));
	if (proposals)
		note_proposals((sa_payload_t *)proposals);
	if (theirs && ours) {
		note_selectors((ts_payload_t *)theirs, request.their_selectors,
			       sizeof(request.their_selectors));
		note_selectors((ts_payload_t *)ours, request.our_selectors,
			       sizeof(request.our_selectors));
	}
}

/* Returns 0 for none. Some errors only steer a negotiation that goes on. */
static notify_type_t error_in(message_t *message)
{
	enumerator_t *each = message->create_payload_enumerator(message);
	notify_type_t error = 0;
	payload_t *payload;

	while (!error && each->enumerate(each, &payload)) {
		notify_payload_t *notify = (notify_payload_t *)payload;
		notify_type_t type;

		if (payload->get_type(payload) != PLV2_NOTIFY)
			continue;
		type = notify->get_notify_type(notify);
		if (type < INITIAL_CONTACT && type != INVALID_KE_PAYLOAD &&
		    type != TEMPORARY_FAILURE && type != CHILD_SA_NOT_FOUND)
			error = type;
	}
	each->destroy(each);
	return error;
}

/* No connection fits both identities. If one fits the initiator's, ours is the one at fault. */
static json_t *connection_under_another_identity(ike_sa_t *ike_sa)
{
	enumerator_t *connections = connections_expecting(ike_sa, NULL);
	char *name;
	json_t *first = connections->enumerate(connections, &name) ? json_string(name) : NULL;

	connections->destroy(connections);
	return first;
}

static void report_refusal(ike_sa_t *ike_sa, message_t *message, notify_type_t error, bool by_us)
{
	bool responds = by_us && !message->get_request(message);
	bool is_stranger = error == AUTHENTICATION_FAILED && !ike_sa->get_peer_cfg(ike_sa);
	json_t *meant = is_stranger ? connection_under_another_identity(ike_sa) : NULL;
	char name[NAME_ROOM];

	(void)snprintf(name, sizeof(name), "%N", notify_type_names, error);
	/* clang-format off */
	report(ike_sa, by_us ? "we_refused" : "they_refused",
	       json_pack("{ss so* sb sb sb sb so* so* so ss* ss ss ss}",
		"error", name,
		"connection", meant,
		"asks_for_another", meant != NULL,
		"has_authenticated", ike_sa->has_condition(ike_sa, COND_AUTHENTICATED),
		"is_first_exchange", message->get_exchange_type(message) == IKE_SA_INIT,
		"has_expected_identity", has_expected_identity(ike_sa),
		"their_id", identity_json(ike_sa->get_other_id(ike_sa)),
		"our_id", identity_json(ike_sa->get_my_id(ike_sa)),
		"our_address", host_json(ike_sa->get_my_host(ike_sa)),
		"misfit", responds ? request.misfit : NULL,
		"proposals", responds ? request.proposals : "",
		"their_selectors", responds ? request.their_selectors : "",
		"our_selectors", responds ? request.our_selectors : ""));
	/* clang-format on */
}

static void leave_out_expected_identity(message_t *message)
{
	enumerator_t *each = message->create_payload_enumerator(message);
	payload_t *payload;

	while (each->enumerate(each, &payload)) {
		if (payload->get_type(payload) == PLV2_ID_RESPONDER) {
			message->remove_payload_at(message, each);
			payload->destroy(payload);
			break;
		}
	}
	each->destroy(each);
}

/* Refusals take turns at it, in case the far end needs to be told whom we expect. */
static void note_refused_attempt(char *connection)
{
	char *known = refused->remove(refused, connection);

	if (known) {
		free(known);
	} else {
		known = strdup(connection);
		refused->put(refused, known, known);
	}
}

static bool on_message(listener_t *this, ike_sa_t *ike_sa, message_t *message, bool incoming,
		       bool plain)
{
	bool is_request = message->get_request(message);
	bool is_our_auth =
		message->get_exchange_type(message) == IKE_AUTH && is_request != incoming;
	notify_type_t error;

	/* Without an ike_cfg, no tunnel is meant for this initiator's address. */
	if (!plain || !ike_sa || !ike_sa->get_ike_cfg(ike_sa))
		return TRUE;
	if (incoming && is_request)
		note_request(message);
	if (is_our_auth && is_request && refused->get(refused, ike_sa->get_name(ike_sa)))
		leave_out_expected_identity(message);
	error = error_in(message);
	if (is_our_auth && error == AUTHENTICATION_FAILED)
		note_refused_attempt(ike_sa->get_name(ike_sa));
	if (error)
		report_refusal(ike_sa, message, error, !incoming);
	return TRUE;
}

static bool on_alert(listener_t *this, ike_sa_t *ike_sa, alert_t alert, va_list arguments)
{
	if (!ike_sa)
		return TRUE;
	if (alert == ALERT_RETRANSMIT_SEND) {
		(void)va_arg(arguments, packet_t *);
		if (va_arg(arguments, u_int) == SILENT_AFTER_RETRANSMITS &&
		    ike_sa->get_state(ike_sa) == IKE_CONNECTING)
			report(ike_sa, "no_reply", json_object());
	} else if (alert == ALERT_RETRANSMIT_SEND_TIMEOUT) {
		report(ike_sa, "no_reply", json_object());
	} else if (alert == ALERT_INSTALL_CHILD_SA_FAILED) {
		report(ike_sa, "not_installed", json_object());
	}
	return TRUE;
}

static bool on_ike_state(listener_t *this, ike_sa_t *ike_sa, ike_sa_state_t state)
{
	if (!ike_sa->get_peer_cfg(ike_sa))
		return TRUE;
	if (state == IKE_ESTABLISHED) {
		free(refused->remove(refused, ike_sa->get_name(ike_sa)));
		report(ike_sa, "established",
		       json_pack("{sI}", "sa", (json_int_t)ike_sa->get_unique_id(ike_sa)));
	} else if (state == IKE_DESTROYING) {
		report(ike_sa, "changed", json_object());
	}
	return TRUE;
}

static bool on_child_state(listener_t *this, ike_sa_t *ike_sa, child_sa_t *child,
			   child_sa_state_t state)
{
	if (ike_sa && (state == CHILD_INSTALLED || state == CHILD_DESTROYING))
		report(ike_sa, "changed", json_object());
	return TRUE;
}

static void free_name(void *name, const void *key)
{
	free(name);
}

bool reports_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	static listener_t listener = {
		.message = on_message,
		.alert = on_alert,
		.ike_state_change = on_ike_state,
		.child_state_change = on_child_state,
	};

	if (starts) {
		fifo = lib->settings->get_int(lib->settings, SETTING("reports"), -1);
		refused = hashtable_create(hashtable_hash_str, hashtable_equals_str, 8);
		charon->bus->add_listener(charon->bus, &listener);
	} else {
		charon->bus->remove_listener(charon->bus, &listener);
		refused->destroy_function(refused, free_name);
	}
	return TRUE;
}
