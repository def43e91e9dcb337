/* How well `sanitize` could check a launch, and why not better. */
#pragma once

#include <stddef.h>

enum coverage {
#define COVERAGE(id, name, level, why, flag) COVERAGE_##id,
#include "knowledge/coverage.def"
#undef COVERAGE
    COVERAGE_COUNT
};

enum coverage_level {
    LEVEL_EXACT,
    LEVEL_PARTLY,
    LEVEL_GUARDS
};

struct coverage_row {
    const char *name;
    enum coverage_level level;
    const char *why;
    const char *flag;
};

static inline const struct coverage_row *know_coverage(enum coverage coverage) {
    static const struct coverage_row rows[] = {
#define COVERAGE(id, name, level, why, flag) {name, LEVEL_##level, why, flag},
#include "knowledge/coverage.def"
#undef COVERAGE
    };
    return &rows[coverage];
}
