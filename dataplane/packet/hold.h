/*
 * Packets that wait for something, a key or a neighbour, named by a small number. One stage owns
 * a hold, so what it releases goes out before anything newer.
 */
#pragma once

#include "packet/counters.h"

enum { HOLD_ROOM = 2048, HOLD_TARGETS = 1 << 17 };

struct held {
	struct rte_mbuf *buffer;
	uint32_t target;
};

struct hold {
	unsigned first;
	_Atomic unsigned count; /* telemetry reads it */
	peak_t peak;
	unsigned limit_per_target;
	enum drop when_full;
	struct held queue[HOLD_ROOM];
	uint16_t waiting[HOLD_TARGETS];
};

static inline bool hold_has(const struct hold *hold, uint32_t target)
{
	return peek(&hold->count) && hold->waiting[target];
}

/* A target's first packets are kept; when all room is taken, the oldest of any target goes. */
void hold_add(struct hold *hold, struct counters *counters, struct held held, instant_t now);

/* Empties the hold into `all`, oldest first. The owner adds again what must wait on. */
unsigned hold_take_all(struct hold *hold, struct held all[HOLD_ROOM]);
