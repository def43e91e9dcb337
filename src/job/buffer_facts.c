#include "job/process.h"

/* The kernel log gives the page that faulted, not the byte. */
enum {
    PAGE_BYTES = 4096
};

/* 0 if the page overlaps the buffer. */
static int64_t distance_to(const struct ring_buffer *buffer, uint64_t page) {
    uint64_t end = buffer->address + buffer->bytes;
    if (page >= end)
        return (int64_t)((page - end + 1) & INT64_MAX);
    return page + PAGE_BYTES <= buffer->address ? -(int64_t)((buffer->address - page) & INT64_MAX)
                                                : 0;
}

static bool is_nearer(const struct ring_buffer *a, const struct ring_buffer *b, uint64_t page) {
    int64_t to_a = llabs(distance_to(a, page));
    int64_t to_b = llabs(distance_to(b, page));
    return to_a != to_b ? to_a < to_b : a->time > b->time;
}

void add_nearest_buffer(const struct process *process, uint64_t page, struct facts *facts) {
    const struct ring_buffer *nearest = NULL;
    for (size_t i = 0; i < RING_BUFFERS; i++) {
        const struct ring_buffer *buffer = &process->ring->buffers[i];
        /* A freed buffer only explains a fault inside it. */
        if (buffer->address && (!buffer->freed || distance_to(buffer, page) == 0) &&
            (!nearest || is_nearer(buffer, nearest, page)))
            nearest = buffer;
    }
    if (!nearest)
        return;
    struct fact *fact = process_fact(process, FACT_NEAREST_BUFFER, facts);
    fact_set_integer(fact, F_ADDRESS, (int64_t)page);
    fact_set_integer(fact, F_BYTES, (int64_t)nearest->bytes);
    fact_set_integer(fact, F_DISTANCE, distance_to(nearest, page));
    fact_set_flag(fact, F_FREED, nearest->freed);
    set_caller(fact, process, nearest->caller, NULL);
}
