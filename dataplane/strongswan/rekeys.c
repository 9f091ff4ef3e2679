/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finishes a rekey that charon has lost track of.
 *
 * When the far end rekeys a child, charon holds the new outbound SA back until the old child is
 * deleted. If a rekey of our own fails meanwhile, it forgets that the old child has a successor,
 * and never installs that SA. The bus calls a listener from one thread at a time, and a child and
 * its successor belong to one IKE SA, which that thread has checked out.
 */
#include "plugin.h"

#include <collections/hashtable.h>

/* Each pair is in both, until either child goes. */
static hashtable_t *successors, *predecessors;

static bool is_held_back(child_sa_t *child)
{
	return child->get_outbound_state(child) == CHILD_OUTBOUND_REGISTERED;
}

static void forget_successor(child_sa_t *old)
{
	child_sa_t *new = old ? successors->remove(successors, old) : NULL;

	if (new)
		predecessors->remove(predecessors, new);
}

static bool on_rekey(listener_t *this, ike_sa_t *ike_sa, child_sa_t *old, child_sa_t *new)
{
	forget_successor(old);
	if (is_held_back(new)) {
		successors->put(successors, old, new);
		predecessors->put(predecessors, new, old);
	}
	return TRUE;
}

/* A child that charon knows to be rekeyed does not go "down". */
static bool on_updown(listener_t *this, ike_sa_t *ike_sa, child_sa_t *child, bool up)
{
	child_sa_t *new = up ? NULL : successors->get(successors, child);

	if (new && is_held_back(new) && new->get_state(new) == CHILD_INSTALLED)
		new->install_outbound(new);
	return TRUE;
}

static bool on_state(listener_t *this, ike_sa_t *ike_sa, child_sa_t *child, child_sa_state_t state)
{
	if (state == CHILD_DESTROYING) {
		forget_successor(child);
		forget_successor(predecessors->get(predecessors, child));
	}
	return TRUE;
}

bool rekeys_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data)
{
	static listener_t listener = {
		.child_rekey = on_rekey,
		.child_updown = on_updown,
		.child_state_change = on_state,
	};

	if (starts) {
		successors = hashtable_create(hashtable_hash_ptr, hashtable_equals_ptr, 8);
		predecessors = hashtable_create(hashtable_hash_ptr, hashtable_equals_ptr, 8);
		charon->bus->add_listener(charon->bus, &listener);
	} else {
		charon->bus->remove_listener(charon->bus, &listener);
		successors->destroy(successors);
		predecessors->destroy(predecessors);
	}
	return TRUE;
}
