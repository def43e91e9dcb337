#pragma once

#include "binary/line_table.h"

/* The text of a source line, or null. The file is looked for where it was compiled, then beside
 * `dump_path` (which may be null) and in the current folder, and must have its old size. */
char *source_text(const struct source_line *line, const char *dump_path);
