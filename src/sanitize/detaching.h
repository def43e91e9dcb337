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

enum item_role {
    ITEM_HEAD, /* every module gets it */
    ITEM_VARIABLE,
    ITEM_ALIAS,
    ITEM_FUNCTION
};

/* Made once, as each kernel asks about every item. */
struct item_summary {
    enum item_role role;
    const char *head; /* of a variable, up to its value */
    bool is_shared;
    bool names_symbol; /* in its value */
};

struct item_summary item_summary(const struct ptx_item *item, struct arena *arena);
bool dependencies_hold(const struct dependencies *found, const struct ptx_item *item,
                       const struct item_summary *summary);
