/* One module on its way through the rewriter. */
#pragma once

#include <jansson.h>

#include "binary/ptx_sources.h"
#include "sanitize/detaching.h"
#include "sanitize/plans.h"
#include "sanitize/rewrite.h"

struct rewriting {
    struct ptx_module module;
    ARRAY(struct item_summary) summaries; /* of its items */
    struct plans plans;
    struct sites sites;
    struct runtime runtime;
    struct ptx_sources sources;
    json_t *registers; /* of each kernel in the cubin */
    struct rewritten *result;
    int version; /* of the PTX to write */
    bool checks_threads;
    bool may_detach;
    size_t module_count; /* that were written so far */
};

/* module_text.c */
void add_modules(struct rewriting *rewriting);
