#pragma once

#include "sanitize/copy.h"
#include "sanitize/filter.h"

/* One for each function with a body, by its number. */
struct plans {
    struct function_plan *items;
    size_t count;
};

/* `plans` needs plans_deinit() even after an error. */
MUST_CHECK struct error *plans_init(struct plans *plans, const struct ptx_module *module,
                                    const struct kernel_filter *filter);
void plans_deinit(struct plans *plans);
