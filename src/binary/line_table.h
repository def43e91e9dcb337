/* From code addresses to source lines, for cubins and host programs. */
#pragma once

#include "base/cursor.h"

struct line_table;

/* The strings live as long as the table. */
struct source_line {
    const char *file;
    uint64_t file_size; /* when it was compiled, or 0 */
    int line;
    const char *inlined_symbol; /* the inlined function that the line belongs to, or null */
};

/* Null if the file has no line table. `elf` must outlive the table, and be aligned and writable. */
struct line_table *line_table_create(struct bytes elf);
void line_table_destroy(struct line_table *table);

/* For a cubin whose addresses are final. Fills `chain` with the line at `address` and then each
 * line that it was inlined into, and returns how many there are. */
size_t line_table_find_device(struct line_table *table, uint64_t address, struct source_line *chain,
                              size_t capacity);
/* The same for a host program. The last is always the line in the function itself. */
size_t line_table_find_host(struct line_table *table, uint64_t address, struct source_line *chain,
                            size_t capacity);
/* Calls `visit` with each row of a cubin's table. */
void line_table_list(struct line_table *table, void (*visit)(void *, uint64_t address, int line),
                     void *context);
