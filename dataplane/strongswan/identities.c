/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "identities.h"

enum { LONGEST_SPELLING = 128 }; /* that a tunnel's `remote_id` takes */

static bool expects(peer_cfg_t *connection, identification_t *actual)
{
	enumerator_t *rounds = connection->create_auth_cfg_enumerator(connection, FALSE);
	identification_t *expected = NULL;
	auth_cfg_t *round;

	if (rounds->enumerate(rounds, &round))
		expected = round->get(round, AUTH_RULE_IDENTITY);
	rounds->destroy(rounds);
	return !expected || actual->matches(actual, expected) != ID_MATCH_NONE;
}

bool has_expected_identity(ike_sa_t *ike_sa)
{
	peer_cfg_t *connection = ike_sa->get_peer_cfg(ike_sa);

	return connection && expects(connection, ike_sa->get_other_id(ike_sa));
}

/* charon would also offer those whose identity fits a pattern that the initiator has sent. */
static bool if_expecting(void *actual, enumerator_t *connections, va_list arguments)
{
	char **name = va_arg(arguments, char **);
	peer_cfg_t *connection;

	while (connections->enumerate(connections, &connection)) {
		if (expects(connection, actual)) {
			*name = connection->get_name(connection);
			return TRUE;
		}
	}
	return FALSE;
}

enumerator_t *connections_expecting(ike_sa_t *ike_sa, identification_t *ours)
{
	identification_t *theirs = ike_sa->get_other_id(ike_sa);
	enumerator_t *all = charon->backends->create_peer_cfg_enumerator(
		charon->backends, ike_sa->get_my_host(ike_sa), ike_sa->get_other_host(ike_sa), ours,
		theirs, IKEV2);

	return enumerator_create_filter(all, if_expecting, theirs, NULL);
}

static bool reads_as(char *text, identification_t *id)
{
	identification_t *read = identification_create_from_string(text);
	bool is_same = read->get_type(read) == id->get_type(id) && read->equals(read, id);

	read->destroy(read);
	return is_same && strlen(text) <= LONGEST_SPELLING && !strchr(text, '*');
}

static const char *prefix_of(id_type_t type)
{
	switch (type) {
	case ID_FQDN:
		return "fqdn";
	case ID_RFC822_ADDR:
		return "email";
	case ID_KEY_ID:
		return "keyid";
	case ID_DER_ASN1_DN:
		return "asn1dn";
	default:
		return NULL;
	}
}

void spell_identity(identification_t *id, char *text, size_t room)
{
	const char *prefix = prefix_of(id->get_type(id));
	chunk_t hex;

	(void)snprintf(text, room, "%Y", id);
	if (!prefix || reads_as(text, id))
		return;
	(void)snprintf(text, room, "%s:%Y", prefix, id);
	if (reads_as(text, id))
		return;
	hex = chunk_to_hex(id->get_encoding(id), NULL, FALSE);
	(void)snprintf(text, room, "%s:#%s", prefix, hex.ptr);
	chunk_free(&hex);
	/* A name with letters beyond ASCII is then better typed than given in hex. */
	if (strlen(text) > LONGEST_SPELLING && id->get_type(id) == ID_DER_ASN1_DN)
		(void)snprintf(text, room, "%Y", id);
}
