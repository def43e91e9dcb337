/* The memory checker of `sanitize`. It stands between the recorder's hooks and the driver, so the
 * recorder sees the job's own handles and sizes. Unlike the rest of the recorder, it uses malloc.
 *
 * Every function here needs the checker's lock, unless it says otherwise. */
#pragma once

#include "base/memory.h"
#include "recorder/calls.h"
#include "recorder/contexts.h"
#include "recorder/driver.h"
#include "recorder/thread.h"

/* One for each handler in checks.def. Each takes the lock itself, and makes the driver's call. */
#define CHECK(symbol, handler) int check_##handler(const struct call *call);
#include "recorder/checks.def"
#undef CHECK

typedef int check_handler(const struct call *call);

/* Null if the checker leaves the call alone. It needs no lock. */
check_handler *checker_handler(const struct call *call);

/* Holds the lock until the end of the scope. The checker's own calls cannot spoil a capture. */
#define LOCKED __attribute__((cleanup(checker_leave), unused)) int mode_ = checker_enter()

int checker_enter(void);
void checker_leave(const int *mode);

/* The driver's call with one argument replaced. */
int call_driver_with(const struct call *call, size_t index, word argument);
/* Gives the text's offset in the ring's store, or 0 if that is full. */
uint32_t checker_store(const char *text, size_t length);

/* checked_contexts.c */

enum {
    POOL_BUCKETS = 256,
    TABLE_AREA_BYTES = 4 << 20,
    MOST_SHADOW_AREAS = 16
};

struct buffer_list {
    struct buffer *first;
    struct buffer *last;
    size_t count;
    uint64_t bytes;
};

struct shadows {
    CUdeviceptr launch_tables;
    CUdeviceptr areas[MOST_SHADOW_AREAS];
    size_t area_count;
    uint64_t bytes;
    uint64_t pages;
    uint64_t pages_wanted;
    bool asked_for_units;
};

struct written_map {
    struct checked_context *context;
    CUdeviceptr address;
    unsigned size_class; /* the logarithm of its bytes */
    struct written_map *next;
};

struct written_maps {
    uint64_t bytes;
    struct written_map *free[64];
    /* The GPU may not be done with these. It is done with `closing` at `closed`. */
    struct written_map *dying;
    struct written_map *closing;
    CUevent closed;
    uint64_t blind_launches;
    bool gave_trust; /* a note since the last of those had no doubt */
};

/* How the checker reaches a GPU's memory where that is not through CUDA. */
struct foreign_memory {
    uint64_t (*allocate)(const struct checked_context *context, uint64_t bytes);
    bool (*copy)(const struct checked_context *context, uint64_t to, uint64_t from, size_t bytes);
    bool (*fill)(const struct checked_context *context, uint64_t to, uint8_t value, size_t bytes);
};

struct checked_context {
    struct context *recorded;
    CUcontext handle; /* null while the slot is free */
    CUdevice device;
    CUstream stream; /* the checker's own */
    struct ring_violations *violations;
    bool has_violations;
    _Atomic uint64_t counts_paid_until;
    /* In the GPU's memory. All are 0 if the context could not be set up. */
    CUdeviceptr tally;
    CUdeviceptr graph_table; /* holds the address of the table for graphs */
    CUdeviceptr tables;
    CUdeviceptr table; /* the newest */
    CUdeviceptr table_end;
    uint64_t table_version;
    uint32_t table_gaps; /* of its buffers, a bit for each */
    bool in_second_half;
    CUevent half_left; /* the GPU is done with the other half once it has come to this */
    bool graphs_look_up;
    /* For guard pages */
    size_t granule; /* 0 if the driver cannot map memory */
    uint64_t total_bytes;
    uint64_t peers; /* a bit for each other device that may reach its memory */
    size_t single_granules;
    /* Freed, but the GPU may not be done with them. It is done with `closing` at `closed`. */
    struct buffer_list waiting;
    struct buffer_list closing;
    CUevent closed;
    struct buffer_list pool[POOL_BUCKETS]; /* free for reuse */
    uint64_t pooled_bytes;
    struct buffer_list unmapped;
    const struct foreign_memory *foreign; /* or null */
    /* For the checks of threads */
    uint64_t multiprocessors;
    struct shadows shadows;
    struct written_maps maps;
    _Atomic size_t launches_on_their_way; /* that have notes, but are not yet queued */
};

/* Sets it up on first sight. Null for no context. */
struct checked_context *checked_context_get(CUcontext handle);

/* Null when they have run out. */
struct ring_violations *checker_take_page(const struct checked_context *context);
void checker_give_page_back(const struct checked_context *context);
/* `page` is where the GPU finds the page of violations. */
void checker_set_up_workspace(struct checked_context *context, uint64_t page);
/* Gives 0 on failure. The context must be current. */
CUdeviceptr checker_allocate(const struct checked_context *context, uint64_t bytes);
/* A copy in the checker's own stream, which waits for none of the job's work. */
bool checker_copy(const struct checked_context *context, uint64_t to, uint64_t from, size_t bytes);
/* Waits for all the job's work there. It must be called without the lock. */
CUresult checker_wait(const struct call *call, const struct checked_context *context);
/* Has one event stand for all the job's work there so far. False before CUDA 12.5. */
bool checker_mark_work(const struct checked_context *context, CUevent *event);
/* For the end of the process. It must be called without the lock. */
void checker_finish(void);

/* findings.c */

struct buffer;

/* Notes the buffers of new violations, while the table still holds them. */
void findings_settle(struct checked_context *context);
void findings_count(struct checked_context *context);
void findings_keep_misuse(const struct ring_misuse *misuse);
/* `call` may be null. */
void findings_add_misuse(const struct call *call, enum misuse_kind kind, uint64_t address,
                         uint64_t bytes, const struct buffer *buffer);

/* framework_caches.c: both may be called without the lock. */

/* Asks Python to turn its frameworks' caching allocators off, at its next chance. */
void caches_turn_off(void);
/* Then a free must not wait for the GPU, as the framework's own did not. */
bool caches_are_off(void);
