/* Copies of the table of buffers in the GPU's memory, for kernels that load pointers. A kernel
 * keeps the copy that it was launched with, so new ones fill the two halves of an area in turn. The
 * area starts with an empty table. */
#include <stdlib.h>

#include "recorder/shadows.h"

enum {
    HALF = TABLE_AREA_BYTES / 2,
    MOST_ROWS = HALF / 2 / sizeof(struct buffer_row)
};

struct listing {
    struct buffer_table *table;
    struct checked_context *context;
};

static void add_row(struct buffer *buffer, void *state) {
    const struct listing *listing = state;
    struct buffer_table *table = listing->table;
    /* Its address could serve a new buffer while the kernel runs. */
    if (buffer->known.freed && (buffer->kind != BUFFER_GUARDED || buffer->mapping))
        return;
    the_ring->checks.table_was_cut |= table->count == MOST_ROWS;
    uint64_t end = buffer->kind == BUFFER_PADDED ? buffer->known.address + buffer->known.bytes
                                                 : buffer->reach_end - 1;
    if (table->count < MOST_ROWS)
        table->rows[table->count++] = (struct buffer_row){
            buffer->reach_start, end, buffer_bounds(buffer, buffer->known.address),
            NOTE_KNOWN | written_note(buffer, listing->context)};
    listing->context->table_gaps |= written_gaps(buffer);
}

/* It never waits, as a running kernel may be waiting for this very launch. */
static bool make_room(struct checked_context *context, size_t size) {
    if (context->table_end + size <= context->tables + (context->in_second_half ? 2 * HALF : HALF))
        return true;
    if ((context->half_left && DRIVER(cuEventQuery, context->half_left) != CUDA_SUCCESS) ||
        !checker_mark_work(context, &context->half_left))
        return false;
    context->in_second_half = !context->in_second_half;
    context->table_end = context->tables + (context->in_second_half ? HALF : BUFFER_ALIGNMENT);
    return true;
}

static bool upload(struct checked_context *context, struct buffer_table *table) {
    table->count = 0;
    context->table_gaps = 0;
    buffers_each(add_row, &(struct listing){table, context});
    size_t size = sizeof *table + table->count * sizeof *table->rows;
    if (!make_room(context, size))
        return false;
    table->own_address = context->table_end;
    if (!checker_copy(context, table->own_address, (word)table, size))
        return false;
    context->table_end += round_up(size, BUFFER_ALIGNMENT);
    context->table_version = buffers_version;
    context->table = table->own_address;
    return true;
}

CUdeviceptr buffer_table_for(struct checked_context *context) {
    static struct buffer_table *table;
    table = table ? table : malloc(sizeof *table + MOST_ROWS * sizeof *table->rows);
    if (context->table_version == buffers_version || (table && upload(context, table)))
        return context->table;
    the_ring->checks.table_was_cut = true;
    return context->tables;
}
