/* Names the tunnel of a dropped ESP packet, by its SPI. */
#pragma once

#include "packet/drops.h"

extern const struct namer esp_namer;
