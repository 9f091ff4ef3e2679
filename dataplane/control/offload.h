/* Which NIC, if any, does an SA's cipher. All of it is for the control thread. */
#pragma once

#include "tunnels/esp/sa.h"

/* For an SA that is new or has moved. Leaves it `on_nic`, or with `in_software_because`. */
void offload_place(struct sa *sa);

/* Follows routes, addresses and room on the NICs. Returns whether it wants to be called soon. */
bool offload_tend(instant_t now);
