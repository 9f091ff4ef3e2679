/* A `frame_pool` in which AddressSanitizer sees use after free, and reading far past a frame. */
#pragma once

#include "packet/buffers.h"

void pool_init(void);
struct rte_mbuf *pool_frame(const uint8_t *bytes, unsigned len); /* NULL if it is empty */
unsigned pool_in_use(void);
