/* The places at which a module tests an access. The copies that unrolling and inlining make of one
 * access in the source are one site. */
#pragma once

#include "base/number_map.h"
#include "sanitize/accesses.h"

struct origins;
struct ptx_sources;

struct sites {
    const struct ptx_module *module;
    /* For PTX without line tables: the source of each of its lines.  */
    const struct ptx_sources *sources;
    struct number_map numbers;
    uint32_t count;
    uint32_t barriers; /* instructions so far */
    struct text lines; /* a fact for each, as JSON */
};

void sites_deinit(struct sites *sites);
/* From 1. `access` is null for a barrier, a warp call, or a store as the use of a value. */
uint32_t site_number(struct sites *sites, struct origins *origins,
                     const struct ptx_statement *statement, const struct access *access);
