/* What the NICs of pci: ports need from the control thread while they run. */
#pragma once

#include "base/clock.h"
#include "interfaces/port.h"

void upkeep_init(void); /* while the process may still open files */

/*
 * At least once a second. Keeps each NIC's multicast list that of its TAP interface, and ends the
 * process if a NIC needs a reset.
 */
void upkeep_tend(const struct port *all, unsigned count, instant_t now);
