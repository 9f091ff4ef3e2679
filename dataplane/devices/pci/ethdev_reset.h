/* How a driver says that its NIC has stopped, and must be set up from the beginning. */
#pragma once

#include "devices/pci/ethdev.h"

int reset_events_follow(struct ethdev *ethdev); /* 0, or a negative errno */
void reset_events_ignore(struct ethdev *ethdev);

/* For the thread that started the port, about once a second: it runs the driver's watchdog. */
bool ethdev_needs_reset(struct ethdev *ethdev);
