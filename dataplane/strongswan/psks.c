/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives each connection its own pre-shared key and no other.
 *
 * charon would try every key whose owner is either of the two identities, so one far end could pass
 * for another. The agent therefore loads each key as an EAP secret, which nothing here uses, under
 * its connection's name, and has the connection admit only a group of that name. A far end joins
 * the group of the key that it has proved. So where an initiator's identity fits several
 * connections, its key picks among them, whatever their order.
 */
#include "identities.h"
#include "plugin.h"

enum { NAME_ROOM = 64 };

/* Whose key this thread was last given: charon stops at the first that fits. */
static __thread char owner_of_last[NAME_ROOM];

struct keys {
	enumerator_t public;
	enumerator_t *connections;
	shared_key_t *current;
};

static shared_key_t *key_of(char *connection)
{
	identification_t *owner = identification_create_from_string(connection);
	shared_key_t *key = lib->credmgr->get_shared(lib->credmgr, SHARED_EAP, owner, NULL);

	owner->destroy(owner);
	return key;
}

static bool next_key(enumerator_t *enumerator, va_list arguments)
{
	struct keys *keys = (struct keys *)enumerator;
	shared_key_t **key = va_arg(arguments, shared_key_t **);
	id_match_t *match_me = va_arg(arguments, id_match_t *);
	id_match_t *match_other = va_arg(arguments, id_match_t *);
	char *connection;

	DESTROY_IF(keys->current);
	keys->current = NULL;
	while (!keys->current) {
		if (!keys->connections->enumerate(keys->connections, &connection))
			return FALSE;
		keys->current = key_of(connection);
	}
	(void)snprintf(owner_of_last, sizeof(owner_of_last), "%s", connection);
	*key = keys->current;
	if (match_me)
		*match_me = ID_MATCH_PERFECT;
	if (match_other)
		*match_other = ID_MATCH_PERFECT;
	return TRUE;
}

static void destroy_keys(enumerator_t *enumerator)
{
	struct keys *keys = (struct keys *)enumerator;

	DESTROY_IF(keys->current);
	keys->connections->destroy(keys->connections);
	free(keys);
}

static bool is_connection_settled(ike_sa_t *ike_sa)
{
	enumerator_t *rounds = ike_sa->create_auth_cfg_enumerator(ike_sa, FALSE);
	ike_sa_id_t *id = ike_sa->get_id(ike_sa);
	auth_cfg_t *round;
	bool has_authenticated = rounds->enumerate(rounds, &round);

	rounds->destroy(rounds);
	return has_authenticated || id->is_initiator(id);
}

static enumerator_t *keys_for_sa(credential_set_t *this, shared_key_type_t type,
				 identification_t *me, identification_t *other)
{
	ike_sa_t *ike_sa = charon->bus->get_sa(charon->bus);
	struct keys *keys;

	if (type != SHARED_IKE || !ike_sa || !ike_sa->get_peer_cfg(ike_sa))
		return NULL;
	INIT(keys,
	     .public = { .enumerate = enumerator_enumerate_default,
			 .venumerate = next_key,
			 .destroy = destroy_keys },
	     .connections = is_connection_settled(ike_sa) ?
				    enumerator_create_single(ike_sa->get_name(ike_sa), NULL) :
				    connections_expecting(ike_sa, me));
	return &keys->public;
}

/* The thread that has checked a far end's proof calls this next. */
static bool authorize(listener_t *this, ike_sa_t *ike_sa, bool final, bool *success)
{
	auth_cfg_t *round = ike_sa->get_auth_cfg(ike_sa, FALSE);

	if (!final && (uintptr_t)round->get(round, AUTH_RULE_AUTH_CLASS) == AUTH_CLASS_PSK)
		round->add(round, AUTH_RULE_GROUP,
			   identification_create_from_string(owner_of_last));
	return TRUE;
}

bool psks_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	static credential_set_t keys = {
		.create_shared_enumerator = keys_for_sa,
		.create_private_enumerator = (void *)return_null,
		.create_cert_enumerator = (void *)return_null,
		.create_cdp_enumerator = (void *)return_null,
		.cache_cert = (void *)nop,
	};
	static listener_t listener = { .authorize = authorize };

	if (starts) {
		lib->credmgr->add_set(lib->credmgr, &keys);
		charon->bus->add_listener(charon->bus, &listener);
	} else {
		charon->bus->remove_listener(charon->bus, &listener);
		lib->credmgr->remove_set(lib->credmgr, &keys);
	}
	return TRUE;
}
