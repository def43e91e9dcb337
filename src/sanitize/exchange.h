/* What the recorder and the rewriter say to each other about one module, on a stream socket. */
#pragma once

#include "knowledge/coverage.h"
#include "sanitize/layout.h"

enum {
    MOST_GPU_KINDS = 8
};

/* The module's bytes follow it. */
struct rewrite_request {
    uint64_t size;
    int32_t gpus[MOST_GPU_KINDS]; /* 90 for sm_90; a 0 ends them */
    int32_t driver;               /* 13000 for one that came with CUDA 13.0 */
    char binary[4096];            /* the file that holds or loads the module, if known */
};

/* The kernels follow it, then the names, the sites and the PTX. Each text ends in a zero. */
struct rewrite_answer {
    uint32_t coverage; /* of kernels that are not listed */
    uint32_t kernel_count;
    uint64_t names_size;
    uint64_t sites_size; /* a line for each site, from number 1: a fact, as JSON */
    uint64_t ptx_size;
};

/* Where a pointer stands among a function's own parameters. */
struct pointer_slot {
    uint16_t parameter;
    uint16_t offset;
    uint16_t packed_offset; /* from the start of the first parameter */
    uint16_t is_address;    /* or else it may be a plain number */
};

struct rewritten_kernel {
    uint32_t name; /* an offset in the names, by which the kernels are sorted */
    uint32_t coverage;
    uint32_t looks_up; /* it reads the table of buffers */
    uint32_t parameter_count;
    uint32_t checks_offset; /* of the added parameter */
    uint32_t slot_count;
    struct pointer_slot slots[MOST_POINTER_SLOTS];
};

/* ptxas cannot keep many predicates across its own quick kind of call, and then refuses the module.
 * With this added, it makes standard calls, which cost registers. */
#define STANDARD_CALLS ".visible .global .u64 gpuwhy_functions[2] = {gpuwhy_judge, gpuwhy_find};\n"

static inline size_t checks_parameter_size(size_t slot_count) {
    return offsetof(struct checks_parameter, slots) + slot_count * sizeof(struct bounds);
}
