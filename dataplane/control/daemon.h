/* The control thread's loop, and where the process stands. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct daemon_state {
	bool has_tried_to_start, is_started;
	int64_t revision; /* 0 until the first commit */
	const char *crypto;
};

extern struct daemon_state daemon_state;

/* Serves the control socket until SIGTERM or SIGINT. Call it before any thread exists. */
bool daemon_run(const char *control_path, struct error *error);

/* For `start`: adds the packet threads' bell and Linux's notifications to the loop. */
void daemon_watch_dataplane(int netlink_fd);

void daemon_remove_tunnels(void);
