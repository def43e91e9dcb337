/* Source code, advice and counts name an error without reporting one. */
#pragma once

#include "logs/sightings.h"

bool is_mere_mention(const struct place *place, const struct match *match);
