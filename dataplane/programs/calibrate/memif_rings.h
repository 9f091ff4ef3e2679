/*
 * The rig's two ports as memif rings, read and written by the real port's code. The caller is the
 * client too, and takes turns with the stages on one thread.
 */
#pragma once

#include "tools/rig/rig.h"

extern const struct device_ops memif_ring_ops;

/* A ring's worth of frames that come in by `port`. After rig_set_up(). */
struct ring_load *ring_load_create(unsigned port, unsigned len);

/* Fills the ring, lets the stages work through part of it, and empties the other port's. */
void ring_load_take_turn(const struct ring_load *load);

/* Takes back what is left in the ring, so that another load can follow. */
void ring_load_end(const struct ring_load *load);
