/* Which kernels are checked: --kernel-name and --kernel-name-exclude, as compute-sanitizer has
 * them. Each is a list of KEY=VALUE that must all hold, of the mangled or of the plain name. */
#pragma once

#include "base/error.h"
#include "base/pattern.h"

struct name_test {
    struct pattern pattern;
    bool excludes;
};

/* Zero takes every kernel. */
struct kernel_filter {
    ARRAY(struct name_test) tests;
    text_list sources;
};

MUST_CHECK struct error *kernel_filter_add(struct kernel_filter *filter, const char *list,
                                           bool excludes);
void kernel_filter_deinit(struct kernel_filter *filter);
/* Whether it takes only the kernels that the user asked for. */
bool kernel_filter_picks(const struct kernel_filter *filter);
bool kernel_filter_takes(const struct kernel_filter *filter, const char *symbol);
