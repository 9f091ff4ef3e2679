/* Carries packets between an interface and its TAP or TUN device in Linux. Control thread. */
#pragma once

#include <rte_mbuf.h>

#include "base/clock.h"
#include "base/error.h"
#include "interfaces/port.h"

enum { LINK_INTERVAL_MS = 100 };

/* Linux's index of the device behind the descriptor; 0 if it is not the TAP or TUN interface of
 * that name. */
unsigned tuntap_index(int fd, const char *name, struct error *error);

void tuntap_attach(struct interface *interface, int fd, unsigned linux_index); /* takes `fd` */
void tuntap_reattach(struct interface *interface); /* of a port that has taken a new id */
void tuntap_detach(struct interface *interface);   /* the closer deletes it */
int tuntap_fd(const struct interface *interface);

/* A TAP interface has a carrier while its port's device has a link. */
void tuntap_show_carrier(const struct port *port);
void tuntap_follow_links(void);

void tuntap_tend(instant_t now); /* at least every LINK_INTERVAL_MS */

/* Hands Linux the buffer's packet, and frees the buffer. */
void tuntap_deliver(struct rte_mbuf *buffer);
