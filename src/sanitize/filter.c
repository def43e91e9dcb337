#include "sanitize/filter.h"

#include <string.h>

#include "binary/demangle.h"

static const struct key {
    const char *name;
    const char *before;
    const char *after;
} keys[] = {{"kne=", "\\Q", "\\E($|[(<])"},
            {"kernel_name=", "\\Q", "\\E($|[(<])"},
            {"kns=", ".*\\Q", "\\E"},
            {"kernel_substring=", ".*\\Q", "\\E"},
            {"regex=", ".*(?:", ")"}};

static const struct key *key_at(const char *text) {
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (starts_with(text, keys[i].name))
            return &keys[i];
    return NULL;
}

struct error *kernel_filter_add(struct kernel_filter *filter, const char *list, bool excludes) {
    AUTO_TEXT source = {0};
    text_add(&source, "(?-i)^");
    for (const char *at = list, *end; at; at = *end ? end + 1 : NULL) {
        const struct key *key = key_at(at);
        if (!key)
            return error_create("expected kns=PART, kne=NAME or regex=PATTERN, not '%s'", at);
        at += strlen(key->name);
        /* A name or a pattern may hold commas of its own. */
        for (end = at; *end && !(*end == ',' && key_at(end + 1));)
            end++;
        if (end == at)
            return error_create("%s needs a value", key->name);
        text_add(&source, "(?=%s%.*s%s)", key->before, (int)(end - at), at, key->after);
    }
    text_add(&source, ".");
    if (!pattern_is_valid(text_view(&source)))
        return error_create("'%s' is not a regular expression", list);
    char *kept = *array_push(&filter->sources) = text_take(&source);
    *array_push(&filter->tests) = (struct name_test){{.source = kept}, excludes};
    return NULL;
}

void kernel_filter_deinit(struct kernel_filter *filter) {
    each_item (test, &filter->tests)
        pattern_deinit(&test->pattern);
    free(filter->tests.items);
    text_list_deinit(&filter->sources);
}

bool kernel_filter_picks(const struct kernel_filter *filter) {
    each_item (test, &filter->tests)
        if (!test->excludes)
            return true;
    return false;
}

bool kernel_filter_takes(const struct kernel_filter *filter, const char *symbol) {
    AUTO_FREE char *name = filter->tests.count ? demangle(symbol) : NULL;
    bool is_asked_for = false;

    each_item (test, &filter->tests) {
        bool matches =
            pattern_matches(&test->pattern, symbol) || pattern_matches(&test->pattern, name);
        if (test->excludes && matches)
            return false;

        is_asked_for |= matches;
    }
    return is_asked_for || !kernel_filter_picks(filter);
}
