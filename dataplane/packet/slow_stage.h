/*
 * For tests of back-pressure: PENSTOCK_SLOW_STAGE=crypto:2000 makes that stage burn so many
 * microseconds a batch. Only a build with the Meson option `slow_stage` has it.
 */
#pragma once

#ifdef WITH_SLOW_STAGE
void slow_stage_burn(unsigned stage);
#else
#define slow_stage_burn(stage) ((void)0)
#endif
