/* Rewrites a module, so that each kernel has a checked twin beside it. The twin's name ends in
 * CHECKED_SUFFIX, and it takes a struct checks_parameter after the kernel's own. */
#pragma once

#include "base/cursor.h"
#include "sanitize/exchange.h"
#include "sanitize/filter.h"

#define REWRITE_WORKER "rewrite"

struct rewrite_input {
    struct bytes ptx;
    struct bytes cubin; /* that the driver would have run, if any */
    const struct kernel_filter *filter;
    bool checks_threads;
    bool may_detach;
    int newest_ptx; /* that the driver reads, or 0 */
};

struct rewritten {
    ARRAY(struct rewritten_kernel) kernels;
    struct text names;
    struct text sites;
    /* A module is the head, and then one of the last two. */
    struct text head;
    struct text standard_calls; /* to add if it does not compile */
    struct text detached;       /* twins that stand alone, each ended by a zero */
    struct text ptx;            /* all kernels with the other twins; empty if there are none */
};

MUST_CHECK struct error *rewrite_ptx(const struct rewrite_input *input, struct rewritten *result);
void rewritten_deinit(struct rewritten *result);

/* serving.c */

/* Whether it is one of NVIDIA's libraries, whose PTX would take minutes to compile. */
bool is_left_as_it_is(const char *binary);
/* Answers the request on standard input. The words are pairs of an option, "+" or "-",
 * and a list of kernel names to take or to leave. */
void serve_rewrite(char *const *words);
