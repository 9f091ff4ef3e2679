/* The file at which a port waits for its client. */
#pragma once

#include "base/error.h"

/*
 * A non-blocking SOCK_SEQPACKET listener of mode 0600, or -1. It replaces a socket that nothing
 * listens on, and never any other file.
 */
int socket_file_listen(const char *path, struct error *error);
