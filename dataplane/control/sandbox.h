/* The system calls that the dataplane may make once its ports are open. */
#pragma once

#include "base/error.h"

/* For all threads, and for good. Any other call then fails with EPERM. */
bool sandbox_enter(struct error *error);

/* Logs each call that has been refused, once. Control thread. */
void sandbox_report_refusals(void);
