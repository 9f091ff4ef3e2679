/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Refuses an expired certificate that has signed itself: charon would trust it for ever. */
#include "plugin.h"

static bool authorize(listener_t *this, ike_sa_t *ike_sa, bool final, bool *success)
{
	auth_cfg_t *round = ike_sa->get_auth_cfg(ike_sa, FALSE);
	certificate_t *certificate = round->get(round, AUTH_RULE_SUBJECT_CERT);
	bool has_signed = (uintptr_t)round->get(round, AUTH_RULE_AUTH_CLASS) == AUTH_CLASS_PUBKEY;

	if (!final && has_signed &&
	    (!certificate || !certificate->get_validity(certificate, NULL, NULL, NULL)))
		*success = FALSE;
	return TRUE;
}

bool admission_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	static listener_t listener = { .authorize = authorize };

	if (starts)
		charon->bus->add_listener(charon->bus, &listener);
	else
		charon->bus->remove_listener(charon->bus, &listener);
	return TRUE;
}
