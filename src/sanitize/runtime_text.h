/* The PTX of sanitize/runtime, as clang wrote it. */
#pragma once

#include "base/text.h"
#include "ptx/module.h"

struct runtime {
    struct text ptx;
    struct ptx_module module;
};

/* `runtime` needs runtime_deinit() even after an error. */
MUST_CHECK struct error *runtime_init(struct runtime *runtime, bool checks_threads,
                                      int architecture);
void runtime_deinit(struct runtime *runtime);
/* All its functions, for a module's head. */
void add_runtime(const struct runtime *runtime, struct text *out);
/* ptxas cannot keep many predicates across its own quick kind of call, and then refuses the module.
 * With this added, it makes standard calls, which cost registers. */
void add_standard_calls(const struct runtime *runtime, struct text *out);

enum {
    RUNTIME_DEPOT_BYTES = 192
};

/* The local memory of all the bodies in one function */
#define RUNTIME_DEPOT "gpuwhy_depot"

/* An argument or a result, as registers of 32 bits whose names start with %gw. */
struct words {
    const char *items[4];
    size_t count;
};

/* The body of gpuwhy_NAME, to stand in for a call. ptxas never does that itself. */
void add_runtime_body(const struct runtime *runtime, const char *name,
                      const struct words *arguments, struct words result, struct text *out);
