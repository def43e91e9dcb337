/* Sums up a GPU core dump as facts: its devices, and its exceptions or where its threads stand. */
#pragma once

#include "base/cursor.h"
#include "facts/fact.h"

/* `path` is only used to look for source files beside the dump, and may be null.
 * After an error, `facts` is as it was. */
MUST_CHECK struct error *dump_collect(struct bytes bytes, const char *path, struct facts *facts);
