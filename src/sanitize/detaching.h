/* What of its module a kernel needs to stand alone. */
#pragma once

#include "base/number_map.h"
#include "ptx/flow.h"

struct dependencies {
    ARRAY(const struct ptx_function *) functions; /* the kernel first */
    ARRAY(const char *) constants;
    struct number_map seen;
};

/* False if it cannot stand alone. `found` starts empty, and needs dependencies_deinit() either way.
 */
bool dependencies_init(struct dependencies *found, const struct ptx_function *kernel);
void dependencies_deinit(struct dependencies *found);
bool dependencies_hold(const struct dependencies *found, const struct ptx_item *item);

enum item_role {
    ITEM_HEAD, /* every module gets it */
    ITEM_VARIABLE,
    ITEM_ALIAS,
    ITEM_FUNCTION
};

enum item_role item_role(const struct ptx_item *item);
