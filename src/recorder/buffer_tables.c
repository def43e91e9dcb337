/* Copies of the table of buffers in the GPU's memory, for kernels that load pointers. A kernel
 * keeps the copy that it was launched with, so new ones go round an area. The area starts with an
 * empty table. */
#include <stdlib.h>

#include "recorder/buffers.h"

enum {
    MOST_ROWS = TABLE_AREA_BYTES / 4 / sizeof(struct buffer_row)
};

static void add_row(struct buffer *buffer, void *context) {
    struct buffer_table *table = context;
    the_ring->checks.table_was_cut |= table->count == MOST_ROWS;
    if (table->count < MOST_ROWS)
        table->rows[table->count++] =
            (struct buffer_row){buffer->reach_start, buffer->reach_end - 1,
                                buffer_bounds(buffer, buffer->known.address)};
}

static bool has_room(const struct checked_context *context) {
    return context->table_end + sizeof(struct buffer_table) +
               MOST_ROWS * sizeof(struct buffer_row) <=
           context->tables + TABLE_AREA_BYTES;
}

/* The oldest copies can go once the GPU is done with all that it was given. */
static void go_round(const struct call *call, struct checked_context *context) {
    if (the_tables->captures)
        return;
    int mode = -1;
    checker_leave(&mode);
    CUresult waited = checker_wait(call, context);
    checker_enter();
    if (waited == CUDA_SUCCESS && !has_room(context))
        context->table_end = context->tables + sizeof(struct buffer_table);
}

CUdeviceptr buffer_table_for(const struct call *call, struct checked_context *context) {
    static struct buffer_table *table;
    if (context->table_version == buffers_version)
        return context->table;
    if (!has_room(context))
        go_round(call, context);
    table = table ? table : malloc(sizeof *table + MOST_ROWS * sizeof *table->rows);
    if (table && has_room(context)) {
        *table = (struct buffer_table){.own_address = context->table_end};
        buffers_each(add_row, table);
        size_t size = sizeof *table + table->count * sizeof *table->rows;
        if (checker_copy(context, table->own_address, (word)table, size)) {
            context->table_end += size + -size % BUFFER_ALIGNMENT;
            context->table_version = buffers_version;
            return context->table = table->own_address;
        }
    }
    the_ring->checks.table_was_cut = true;
    return context->tables;
}
