/* The driver calls that are hooked, and one call in progress. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/session.h"

typedef uintptr_t word;

/* Every hooked call takes only integers and pointers, so one signature forwards them all. The
 * calling conventions of x86-64 and AArch64 let a caller pass fewer words than are read. */
enum {
    CALL_WORDS = 11
};
#define WORD_PARAMETERS                                                                            \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k
#define WORD_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef int any_function(WORD_PARAMETERS);

enum call_id {
#define CALL(symbol, since, variant, hook, argument) CALL_##symbol,
#include "recorder/calls.def"
#undef CALL
    CALL_COUNT
};

struct call_row {
    const char *symbol;
    int since;
    int argument;
};

static inline const struct call_row *call_row(enum call_id id) {
    static const struct call_row rows[] = {
#define CALL(symbol, since, variant, hook, argument) {#symbol, since, argument},
#include "recorder/calls.def"
#undef CALL
    };
    return &rows[id];
}

/* The length of a symbol without its version suffix, which is the name that people know. */
static inline size_t call_name_length(const char *symbol) {
    size_t length = 0;
    while (symbol[length] && symbol[length] != '_')
        length++;
    return length;
}

/* One function of the driver, or of a library that stands before it. */
struct binding {
    any_function *real;
    enum call_id id;
    bool per_thread_stream;
};

struct call {
    const struct binding *binding;
    const word *arguments;
    const void *return_address;
    struct thread *thread;
    uint64_t time; /* when it began, or up to a clock tick before */
};

static inline int call_driver(const struct call *call) {
    const word *w = call->arguments;
    return call->binding->real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}

/* checker.c */
int call_checker(const struct call *call);
/* twin_queue.c: does the slow work before the call is recorded, so that it is not taken for the
 * GPU's. */
void checker_prepare(const struct call *call);

/* The call as the job would have it made: under `sanitize`, by way of the checker. */
static inline int call_real(const struct call *call) {
    return session_modes & MODE_CHECK ? call_checker(call) : call_driver(call);
}

static inline void *call_pointer(const struct call *call, size_t index) {
    return (void *)call->arguments[index]; // NOLINT(performance-no-int-to-ptr)
}

/* Runs a call that the job made through `binding`, and records it. */
int dispatch(const struct binding *binding, const word arguments[CALL_WORDS],
             const void *return_address);
