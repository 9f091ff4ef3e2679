/* An 802.1Q tag on all that a port sends and receives, unseen by the rest of the program. */
#ifndef VLAN_H
#define VLAN_H

#include <stdint.h>

/* `vlan` must last as long as the port. */
void vlan_attach(uint16_t port, const unsigned *vlan);

#endif
