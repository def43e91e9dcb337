/* The buffers that the checker knows, by address. Every function needs the checker's lock. */
#pragma once

#include "recorder/checker.h"

enum buffer_kind {
    BUFFER_GUARDED, /* at the end of a mapping of its own */
    BUFFER_PADDED,  /* from the driver, with room for a canary */
    /* The checker only watches the rest. */
    BUFFER_FOREIGN,
    BUFFER_CAPTURED, /* a graph will own it */
    BUFFER_REGISTERED,
    BUFFER_VARIABLE,
    BUFFER_IMPORTED
};

struct written {
    bool is_tracked;  /* or else all of it counts as written */
    enum trouble gap; /* why, if that may be wrong */
    uint64_t prefix;  /* bytes from its start that are known to be written */
    struct written_map *map;
    uint64_t uses;
    uint64_t blind_launches; /* of its context, when it was allocated */
};

struct buffer {
    /* Pointers from here up to there are taken to be its own. */
    uint64_t reach_start;
    uint64_t reach_end;
    enum buffer_kind kind;
    struct ring_known_buffer known;
    struct checked_context *context;
    struct buffer *next;
    bool is_on_host;
    struct written written;
    uint32_t suspects[RING_SUSPECTS];
    union {
        unsigned long long driver_id; /* of a foreign one */
        const void *module;           /* of a variable */
        uint32_t opened;              /* how often, of an imported one */
    };
    /* The memory behind one that the checker made */
    uint64_t base;
    uint64_t capacity;
    uint64_t canary_start;
    uint32_t unchecked_uses;              /* that ended without a look at the canary */
    CUmemGenericAllocationHandle mapping; /* 0 once it is unmapped */
    uint64_t share_key;                   /* 0 unless other processes may have it */
};

/* It counts every change. */
extern uint64_t buffers_version;

/* Gives the table's copy. Older buffers in its reach are forgotten. */
struct buffer *buffers_add(const struct buffer *buffer);
/* It must be in no list. */
void buffers_remove(struct buffer *buffer);
/* Null if the address is in the reach of none. */
struct buffer *buffers_find(uint64_t address);
/* `visit` may remove the buffer that it is given. */
void buffers_each(void (*visit)(struct buffer *, void *), void *context);
/* Keeps a foreign buffer on record for a while, to tell of its use. */
void buffers_keep_freed(struct buffer *buffer);
unsigned long long buffer_driver_id(uint64_t address);
/* What an access through `pointer` is held to. */
struct bounds buffer_bounds(const struct buffer *buffer, uint64_t pointer);

void buffer_list_add(struct buffer_list *list, struct buffer *buffer);
/* Takes out the one after `before`, or with null the first. Null if there is none. */
struct buffer *buffer_list_take(struct buffer_list *list, struct buffer *before);

static inline bool buffer_is_own(const struct buffer *buffer) {
    return buffer && buffer->kind <= BUFFER_PADDED;
}

/* buffer_tables.c: the address of a table for kernels, as of now. */
CUdeviceptr buffer_table_for(struct checked_context *context);

/* guard_pages.c */

enum {
    BUFFER_ALIGNMENT = 512, /* what cudaMalloc gives, and textures need */
    /* Between buffers with no guard pages, so that a pointer just outside one is not in the next.
     */
    LEAST_PADDING = 64
};

/* 0 if the device cannot map memory by hand. */
size_t guard_granule(CUdevice device);
/* Maps `buffer->mapping` with nothing around it, and sets its base and reach. */
bool guard_map(struct buffer *buffer);
/* Its addresses stay reserved until guard_release(). */
void guard_unmap(struct buffer *buffer);
void guard_release(struct buffer *buffer);
/* Memory for a buffer of `buffer->capacity`. */
bool guard_create(struct buffer *buffer);
/* Where so many bytes start, to end as near to the mapping's end as their alignment allows. */
uint64_t guarded_address(const struct buffer *buffer, uint64_t bytes);
void guard_open_to_peers(struct buffer *buffer);
void canary_set(struct buffer *buffer);
void canary_check(struct buffer *buffer);

/* allocator.c. The first three take the lock themselves, as they may wait for the GPU. */

/* Null with `*result` 0 leaves the call to the driver. */
struct buffer *allocator_take(const struct call *call, uint64_t bytes, CUresult *result);
CUresult allocator_drain(const struct call *call, struct checked_context *context);
/* Gives all freed memory of the current context back to the driver. False if there was none. */
bool allocator_make_room(const struct call *call);
/* Frees what is left of a context that has ended. */
void allocator_forget(struct checked_context *context);

/* regions.c */

/* The bounds of the part of a buffer that the job has named, or else `otherwise`. */
struct bounds region_bounds(uint64_t pointer, struct bounds otherwise);
void regions_forget(uint64_t start, uint64_t end);

/* sharing.c */
void sharing_end(struct buffer *buffer);
