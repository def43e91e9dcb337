/* The part of the ring that only `sanitize` touches. Included by ring.h. */
#pragma once

#include "knowledge/coverage.h"
#include "sanitize/shadow.h"

enum {
    RING_VIOLATION_PAGES = 64,
    RING_MISUSES = 256,
    RING_CHECKED_KERNELS = 1 << 14,
    RING_STORE_BYTES = 32 << 20,
    RING_SUSPECTS = 6
};

struct ring_known_buffer {
    uint64_t address; /* 0 if it is not known */
    uint64_t bytes;
    struct ring_caller allocated_by;
    struct ring_caller freed_by;
    ring_flag freed;
};

/* What the host adds to a violation, once it has seen it. */
struct ring_violation_note {
    uint64_t time;
    uint64_t count;
    struct ring_known_buffer buffer;
};

/* Of one context. The GPU writes to the first part. */
struct ring_violations {
    union {
        struct violation_page page;
        char room[RING_PAGE];
    };
    union {
        struct {
            uint32_t context;  /* index + 1, or 0 while the page is free */
            ring_flag counted; /* no launch came after the notes' counts were read */
            struct ring_violation_note notes[MOST_VIOLATIONS];
        };
        char more_room[RING_PAGE];
    };
};

enum misuse_kind {
    MISUSE_READ,
    MISUSE_WRITE,
    MISUSE_FREE,
    MISUSE_PADDING
};

/* What the host found by itself. Repeats from one place share a record. */
struct ring_misuse {
    _Atomic uint64_t count;
    uint32_t kind;
    uint32_t context;
    uint64_t time;
    uint64_t address;
    uint64_t bytes;
    struct ring_caller caller;
    struct ring_known_buffer buffer;
    uint32_t suspects[RING_SUSPECTS]; /* kernels that were given the buffer, numbered from 1 */
    char call[64];
};

struct ring_checked_kernel {
    uint32_t name; /* these three are offsets in the store, or 0 */
    uint32_t binary;
    uint32_t sites;
    uint32_t gaps; /* a bit for each enum trouble that the host knows of */
    uint64_t launches[COVERAGE_COUNT];
    struct ring_known_buffer given_freed; /* to its latest launch */
};

/* Of a framework's own allocator. */
enum cache_state {
    CACHE_NONE,
    CACHE_KEPT,
    CACHE_OFF,
    CACHE_ON_AGAIN
};

struct ring_checks {
    struct ring_violations violations[RING_VIOLATION_PAGES];
    uint64_t guarded;
    uint64_t padded;
    uint64_t unguarded;
    uint64_t reused;
    uint32_t torch_cache;
    uint32_t shared_tensors;
    ring_flag has_graph_nodes;
    ring_flag lost_findings;
    ring_flag table_was_cut;
    _Atomic uint32_t misuse_count;
    _Atomic uint32_t kernel_count;
    _Atomic uint32_t store_end;
    struct ring_misuse misuses[RING_MISUSES];
    /* Number 0 stands for all that found no room. */
    struct ring_checked_kernel kernels[RING_CHECKED_KERNELS];
    char store[RING_STORE_BYTES]; /* text that is never overwritten */
};
