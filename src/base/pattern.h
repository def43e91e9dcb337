/* Regular expressions (PCRE2) that the program itself holds. They ignore letter case. */
#pragma once

#include "base/text.h"

/* A static one is compiled at its first use, from any thread. */
struct pattern {
    const char *source;
    void *_Atomic compiled;
};

/* For one that is not static. */
void pattern_deinit(struct pattern *pattern);
/* A user's must pass this first. */
bool pattern_is_valid(const char *source);
bool pattern_matches(struct pattern *pattern, const char *subject);
/* A copy of the first group of the first match, or null. */
char *pattern_capture(struct pattern *pattern, const char *subject);
/* Adds copies of all the groups of the first match, with null for one that took no part. Gives
 * where the match starts. */
size_t pattern_groups(struct pattern *pattern, const char *subject, text_list *groups);
/* Puts `mark` in place of each byte of every match. */
void pattern_overwrite(struct pattern *pattern, char *subject, char mark);
/* `subject` with every match replaced by `mark`. */
char *pattern_blank(struct pattern *pattern, const char *subject, char mark);
