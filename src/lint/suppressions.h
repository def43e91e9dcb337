/* Findings that the user has accepted, as lines of CHECK:PATTERN. */
#pragma once

#include "facts/fact.h"

struct suppression {
    char *check;
    char *pattern;
};

typedef ARRAY(struct suppression) suppression_list;

/* `checks` are the names that may be given, and then null. */
MUST_CHECK struct error *suppressions_read(const char *path, const char *const *checks,
                                           suppression_list *list);
void suppressions_deinit(suppression_list *list);
/* By the fact's kernel, file, file and line, or binary. */
bool suppressions_match(const suppression_list *list, const char *check, const struct fact *fact);
