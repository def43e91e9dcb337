/* The PTX that a cubin keeps has lost its source lines. The cubin's two line tables give them back:
 * one leads from a line of the PTX to an instruction, and the other from there to the source. */
#pragma once

#include "base/number_map.h"
#include "binary/line_table.h"

/* Zero is its empty value. */
struct ptx_sources {
    uint8_t *cubin;
    struct line_table *table;
    struct number_map addresses; /* of each line of the PTX */
};

void ptx_sources_init(struct ptx_sources *sources, struct bytes cubin);
void ptx_sources_deinit(struct ptx_sources *sources);
/* Gives the source line and each that it was inlined into, as line_table_find_device() does. */
size_t ptx_sources_find(const struct ptx_sources *sources, uint32_t ptx_line,
                        struct source_line *chain, size_t capacity);
