/* For tests and rigs: single routes over routes_replace(), as the mirror of Linux keeps them. */
#pragma once

#include "routing/routes.h"

void route_add(const struct route *route); /* behind its equals, unless it is there */
void route_remove(const struct route *route);
