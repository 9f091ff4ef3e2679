/*
 * Frees what packet threads may still be using: after an RCU grace period, and after the batches
 * then in flight have left. All calls belong to the control thread.
 */
#pragma once

#include "base/atomics.h"

/* The object must already be out of reach of a new look-up. */
void retire(void *object, void (*destroy)(void *object));

/* Has reclaiming wait for a pipeline instance, by its counts of batches received and batches sent.
 */
void reclaim_watch_batches(const counter_t *received, const counter_t *sent);

/* Once the packet threads have ended: a batch that they left on its way will never be sent. */
void reclaim_forget_batches(void);

/* Destroys what has become safe. Returns whether anything still waits. */
bool reclaim(void);
