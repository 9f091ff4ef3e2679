/*
 * penstock-neigh, a child process. Linux resolves a neighbour only for one who has CAP_NET_ADMIN.
 * The helper keeps that and sees no packet, so that the dataplane can give it up.
 */
#pragma once

#include "control/process.h"
#include "routing/solicitation.h"

/* Before any thread or key exists. Returns the socket for `struct neighbour_request`, or -1. */
int neighbour_helper_start(const struct user *user, struct error *error);

/* It acts only on a TAP interface whose descriptor it has been shown, and keeps no copy of that. */
void neighbour_helper_admit(unsigned port, int tap_fd);

/* After SIGCHLD: whether it has ended or been stopped. */
bool neighbour_helper_is_lost(void);

void neighbour_helper_stop(void);
