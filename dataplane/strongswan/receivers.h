/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sockets on which IKE arrives. After the start, they belong to the one thread that receives.
 */
#pragma once

#include <stdbool.h>

bool receivers_open(void);

/* Waits for one that is readable, taking them in turns. Returns -1 if it woke for another cause. */
int receivers_wait(void);
