/*
 * Closing the last descriptor of a TAP or TUN interface takes Linux some 30 ms, in which the
 * control thread would answer no handshake. So each is closed on a thread of its own.
 */
#pragma once

#include <stdbool.h>

void closer_close(int fd);
bool closer_is_busy(void);
