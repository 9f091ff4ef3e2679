/*
 * What a receive queue's thread sleeps on. A client's interrupt descriptor leaves with the client,
 * perhaps during the sleep; this one watches it, and stays.
 */
#pragma once

#include <stdbool.h>

struct memif_wakeup {
	int fd;	  /* polls readable from an interrupt or a raise until it is cleared */
	int bell; /* the port's own interrupt */
};

/* These two set errno when they fail. Close it even then. */
bool memif_wakeup_open(struct memif_wakeup *wakeup);
bool memif_wakeup_watch(const struct memif_wakeup *wakeup, int interrupt);

void memif_wakeup_unwatch(const struct memif_wakeup *wakeup, int interrupt);
void memif_wakeup_raise(const struct memif_wakeup *wakeup);
void memif_wakeup_clear(const struct memif_wakeup *wakeup);
void memif_wakeup_close(const struct memif_wakeup *wakeup);
