/* One function for each hook named in calls.def. Each makes the real call and returns
 * its result. */
#pragma once

#include "recorder/calls.h"

#define CALL(symbol, since, variant, hook, argument) int hook_##hook(struct call *call);
#include "recorder/calls.def"
#undef CALL

/* The short way for a launch of a known kernel from a known site, when no marker is affordable.
 * False, with nothing done, for any other. It needs no `call->time`. */
bool launch_routinely(struct call *call, int *result);
