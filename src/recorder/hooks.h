/* One function for each hook named in calls.def. Each makes the real call and returns its result.
 */
#pragma once

#include "recorder/calls.h"

#define CALL(symbol, since, variant, hook, argument) int hook_##hook(struct call *call);
#include "recorder/calls.def"
#undef CALL
