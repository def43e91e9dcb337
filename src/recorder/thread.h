/* What the recorder keeps for each thread that calls the driver. Its caches need no locks. */
#pragma once

#include "recorder/ring.h"

enum {
    STACK_DEPTH = 17,
    STACK_SLOTS = 2048,
    STACK_BUCKETS = 4096,
    PYTHON_SLOTS = 1024
};

/* A call stack that was unwound once. It is recognised again by finding the same return addresses
 * in the same stack slots, which costs one load a frame. */
struct known_stack {
    _Alignas(64) const void *subject;
    const uintptr_t *bottom;
    text_ref text;
    uint32_t depth;
    uint16_t slots[STACK_DEPTH];            /* in words above `bottom` */
    uint32_t return_addresses[STACK_DEPTH]; /* their low bits */
};

struct known_python_line {
    const void *code;
    const void *file; /* with `first_line`, tells a new code object at the same address */
    int first_line;
    int offset;
    text_ref text;
    bool in_framework;
};

/* The thread's latest failed call, until the job shows whether it dealt with it. */
struct open_failure {
    struct ring_failure *record;
    uint64_t identity; /* the record's first_time, as records are reused */
    uint32_t repeats;
    const void *kernel;
    int (*peek_runtime_error)(void);
};

struct thread {
    struct ring_thread *shared;
    struct ring_thread spare; /* stands in when the ring's slots run out */
    struct thread *next_idle;
    bool in_hook;
    struct open_failure failure;
    size_t log_length;
    /* Stacks are stored in the order they were met, which a training loop then repeats. */
    uint32_t stack_count;
    uint16_t stack_buckets[STACK_BUCKETS]; /* an index + 1, or 0 */
    struct known_stack stacks[STACK_SLOTS];
    struct known_python_line python_lines[PYTHON_SLOTS];
    char log[sizeof((struct ring_failure *)0)->message];
    char scratch[RING_LONGEST_TEXT];
};

extern _Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));

struct thread *thread_create(void);
/* In a forked child. */
void thread_forget(void);

/* Null if this process is not recorded. */
static inline struct thread *thread_get(void) {
    return this_thread ? this_thread : thread_create();
}
