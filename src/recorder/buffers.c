#include "recorder/shadows.h"

#include <search.h>
#include <stdlib.h>
#include <sys/uio.h>

enum {
    MOST_FREED = 64,
    RECENT_SLOTS = 4096,
    RECENT_SHIFT = 21
};

uint64_t buffers_version = 1;

static void *tree;
static size_t buffer_count;
/* Of all that there have been, as most words that are asked about are no pointers. */
static uint64_t lowest = UINT64_MAX;
static uint64_t highest;
static struct buffer *freed[MOST_FREED];
static size_t next_freed;
/* A walk of the tree misses the processor's caches at every step. A removal empties this. */
static struct {
    struct buffer *buffer;
    uint64_t removals;
} recent[RECENT_SLOTS];
static uint64_t removals = 1;

static int compare(const void *left, const void *right) {
    const struct buffer *a = left;
    const struct buffer *b = right;
    return (a->reach_start >= b->reach_end) - (a->reach_end <= b->reach_start);
}

static struct buffer *overlapping(uint64_t start, uint64_t end) {
    struct buffer key;
    key.reach_start = start;
    key.reach_end = end;
    struct buffer **found = tfind(&key, &tree, compare);
    return found ? *found : NULL;
}

void buffers_remove(struct buffer *buffer) {
    for (size_t i = 0; buffer->kind == BUFFER_FOREIGN && i < MOST_FREED; i++)
        freed[i] = freed[i] == buffer ? NULL : freed[i];
    regions_forget(buffer->reach_start, buffer->reach_end);
    written_end(buffer);
    tdelete(buffer, &tree, compare);
    free(buffer);
    removals++;
    buffer_count--;
    buffers_version++;
}

struct buffer *buffers_add(const struct buffer *buffer) {
    for (struct buffer *old; (old = overlapping(buffer->reach_start, buffer->reach_end));) {
        if (buffer_is_own(old) || old->kind == BUFFER_IMPORTED)
            return NULL;
        buffers_remove(old);
    }
    struct buffer *kept = malloc(sizeof *kept);
    if (kept)
        *kept = *buffer;
    if (!kept || !tsearch(kept, &tree, compare)) {
        free(kept);
        return NULL;
    }
    lowest = kept->reach_start < lowest ? kept->reach_start : lowest;
    highest = kept->reach_end > highest ? kept->reach_end : highest;
    buffer_count++;
    buffers_version++;
    return kept;
}

unsigned long long buffer_driver_id(uint64_t address) {
    unsigned long long id = 0;
    DRIVER(cuPointerGetAttributes, 1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_BUFFER_ID},
           (void *[]){&id}, address);
    return id;
}

static bool host_can_read(uint64_t address) {
    struct iovec there = {(void *)address, 1}; // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(the_tables->pid, &(struct iovec){&(char){0}, 1}, 1, &there, 1, 0) == 1;
}

/* The driver, or malloc, may have given a freed address to something that the checker does not see.
 */
static bool forget_if_reused(struct buffer *buffer, uint64_t address) {
    if (!buffer || buffer->kind != BUFFER_FOREIGN || !buffer->known.freed)
        return false;
    unsigned long long id = buffer_driver_id(address);
    bool is_reused = id ? id != buffer->driver_id : buffer->is_on_host && host_can_read(address);
    if (is_reused)
        buffers_remove(buffer);
    return is_reused;
}

struct buffer *buffers_find(uint64_t address) {
    if (address < lowest || address >= highest)
        return NULL;
    size_t slot = hash_word(address >> RECENT_SHIFT) % RECENT_SLOTS;
    struct buffer *buffer = recent[slot].removals == removals ? recent[slot].buffer : NULL;
    if (!buffer || address < buffer->reach_start || address >= buffer->reach_end)
        buffer = overlapping(address, address + 1);
    if (buffer) {
        recent[slot].buffer = buffer;
        recent[slot].removals = removals;
    }
    return forget_if_reused(buffer, address) ? NULL : buffer;
}

void buffers_keep_freed(struct buffer *buffer) {
    struct buffer **slot = &freed[next_freed++ % MOST_FREED];
    if (*slot)
        buffers_remove(*slot);
    *slot = buffer;
    buffers_version++;
}

static struct buffer **listed;

static void list_node(const void *node, VISIT turn, int depth) {
    (void)depth;
    if (turn == postorder || turn == leaf)
        *listed++ = *(struct buffer *const *)node;
}

void buffers_each(void (*visit)(struct buffer *, void *), void *context) {
    for (size_t i = 0; i < MOST_FREED; i++)
        forget_if_reused(freed[i], freed[i] ? freed[i]->known.address : 0);
    size_t count = buffer_count;
    struct buffer **all = listed = calloc(count + 1, sizeof *all);
    if (all)
        twalk(tree, list_node);
    for (size_t i = 0; all && i < count; i++)
        visit(all[i], context);
    free(all);
}

static const struct buffer *neighbour(const struct buffer *buffer, uint64_t address) {
    const struct buffer *found = overlapping(address, address + 1);
    return found && found->kind == buffer->kind ? found : NULL;
}

struct bounds buffer_bounds(const struct buffer *buffer, uint64_t pointer) {
    /* A pointer in the padding may be one just before the next buffer, as for indices from 1. */
    if (!buffer ||
        (buffer->kind == BUFFER_PADDED && pointer - buffer->known.address > buffer->known.bytes))
        return (struct bounds){0, SIZE_OF_NO_POINTER};
    uint64_t start = buffer->known.address;
    uint64_t end = start + buffer->known.bytes;
    if (buffer->known.freed)
        return (struct bounds){start, SIZE_OF_FREED};
    const struct buffer *other;
    /* The start of one variable is also the end of the one before. */
    if (buffer->kind == BUFFER_VARIABLE && pointer == start &&
        (other = neighbour(buffer, start - 1)))
        start = other->reach_start;
    /* One array may have been registered in parts. */
    while (buffer->kind == BUFFER_REGISTERED && (other = neighbour(buffer, start - 1)))
        start = other->reach_start;
    while (buffer->kind == BUFFER_REGISTERED && (other = neighbour(buffer, end)))
        end = other->reach_end;
    return (struct bounds){start, end - start};
}

void buffer_list_add(struct buffer_list *list, struct buffer *buffer) {
    buffer->next = NULL;
    *(list->last ? &list->last->next : &list->first) = buffer;
    list->last = buffer;
    list->count++;
    list->bytes += buffer->capacity;
}

struct buffer *buffer_list_take(struct buffer_list *list, struct buffer *before) {
    struct buffer **link = before ? &before->next : &list->first;
    struct buffer *buffer = *link;
    if (!buffer)
        return NULL;
    *link = buffer->next;
    list->last = list->last == buffer ? before : list->last;
    list->count--;
    list->bytes -= buffer->capacity;
    return buffer;
}
