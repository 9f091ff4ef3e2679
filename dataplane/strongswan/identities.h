/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which connections a far end's identity fits, and how a tunnel would name it. */
#pragma once

#include <daemon.h>

/* Whether the far end's identity fits the one that its connection asks for. */
bool has_expected_identity(ike_sa_t *ike_sa);

/*
 * The names of the connections that take this initiator's address and identity, the best first.
 * Unless `ours` is NULL, they must also be whom it asks for.
 */
enumerator_t *connections_expecting(ike_sa_t *ike_sa, identification_t *ours);

/* The plainest text that charon reads as this identity, of this type. */
void spell_identity(identification_t *id, char *text, size_t room);
