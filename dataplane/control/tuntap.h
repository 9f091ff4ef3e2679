/* Carries packets between an interface and its TAP or TUN device in Linux. Control thread. */
#pragma once

#include <rte_mbuf.h>

#include "base/error.h"
#include "interfaces/interface.h"

/* Linux's index of the device behind the descriptor; 0 if it is not the twin of that name. */
unsigned tuntap_index(int fd, const char *name, struct error *error);

void tuntap_attach(struct interface *interface, int fd, unsigned linux_index); /* takes `fd` */
void tuntap_detach(struct interface *interface);

/* Hands Linux the buffer's packet, and frees the buffer. */
void tuntap_deliver(struct rte_mbuf *buffer);
