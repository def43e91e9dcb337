/* How a log ends. Any program's last words can be read, as only a few lines are tried. */
#pragma once

#include "logs/sightings.h"

/* Takes the log's last `size` bytes, which end with a line break, and the number of the last line.
 * The anchors' margins must be around them. */
void read_last_lines(struct sightings *sightings, const char *text, size_t size, int64_t number);
