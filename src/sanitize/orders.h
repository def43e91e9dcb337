/* What an instruction does to the order between threads. */
#pragma once

#include "ptx/module.h"

struct ordering {
    bool is_barrier; /* for the whole block */
    bool is_warp_call;
    bool is_atomic;   /* it has a scope, so it cannot race with another that has */
    bool is_volatile; /* or else it goes past the cache, as a flag's accesses do in old code */
    bool releases;
    bool acquires;
    bool is_for_block; /* its scope */
    /* Of asynchronous copies */
    bool closes_group;
    bool waits;
    uint32_t groups_left;
};

struct ordering ordering_of(const struct ptx_statement *statement);

static inline bool ordering_is_plain(struct ordering ordering) {
    return !(ordering.is_barrier || ordering.is_warp_call || ordering.is_atomic ||
             ordering.releases || ordering.acquires || ordering.closes_group || ordering.waits);
}
