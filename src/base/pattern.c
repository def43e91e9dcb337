#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#define PCRE2_STATIC
#include <assert.h>
#include <pcre2.h>
#include <stdatomic.h>
#include <string.h>

struct span {
    size_t start;
    size_t end;
};

static pcre2_code *compile(const char *source) {
    int problem;
    PCRE2_SIZE offset;
    return pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, PCRE2_CASELESS, &problem,
                         &offset, NULL);
}

bool pattern_is_valid(const char *source) {
    pcre2_code *code = compile(source);
    pcre2_code_free(code);
    return code;
}

static pcre2_code *code_of(struct pattern *pattern) {
    void *known = pattern->compiled;
    if (known)
        return known;
    pcre2_code *code = compile(pattern->source);
    assert(code);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    if (atomic_compare_exchange_strong(&pattern->compiled, &known, code))
        return code;
    pcre2_code_free(code);
    return known;
}

static bool find(struct pattern *pattern, const char *subject, size_t from, size_t group,
                 struct span *span) {
    pcre2_match_data *match = must(pcre2_match_data_create(2, NULL));
    bool found = pcre2_match(code_of(pattern), (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, from,
                             PCRE2_NOTEMPTY, match, NULL) >= 0;
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(match) + 2 * group;
    found = found && offsets[0] != PCRE2_UNSET;
    *span = found ? (struct span){offsets[0], offsets[1]} : (struct span){0};
    pcre2_match_data_free(match);
    return found;
}

void pattern_deinit(struct pattern *pattern) {
    pcre2_code_free(pattern->compiled);
}

bool pattern_matches(struct pattern *pattern, const char *subject) {
    return find(pattern, subject, 0, 0, &(struct span){0});
}

char *pattern_capture(struct pattern *pattern, const char *subject) {
    struct span span;
    if (!find(pattern, subject, 0, 1, &span))
        return NULL;
    return format_text("%.*s", (int)(span.end - span.start), subject + span.start);
}

size_t pattern_groups(struct pattern *pattern, const char *subject, text_list *groups) {
    pcre2_match_data *match = must(pcre2_match_data_create_from_pattern(code_of(pattern), NULL));
    int set = pcre2_match(code_of(pattern), (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0, match,
                          NULL);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match);
    for (size_t i = 1; set > 0 && i < pcre2_get_ovector_count(match); i++)
        *array_push(groups) =
            (int)i >= set || ends[2 * i] == PCRE2_UNSET
                ? NULL
                : format_text("%.*s", (int)(ends[2 * i + 1] - ends[2 * i]), subject + ends[2 * i]);
    size_t start = set > 0 ? ends[0] : 0;
    pcre2_match_data_free(match);
    return start;
}

void pattern_overwrite(struct pattern *pattern, char *subject, char mark) {
    for (struct span span = {0}; find(pattern, subject, span.end, 0, &span);)
        memset(subject + span.start, mark, span.end - span.start);
}

char *pattern_blank(struct pattern *pattern, const char *subject, char mark) {
    struct text result = {0};
    size_t done = 0;
    for (struct span span; find(pattern, subject, done, 0, &span); done = span.end) {
        text_append(&result, subject + done, span.start - done);
        text_append(&result, &mark, 1);
    }
    text_append(&result, subject + done, strlen(subject + done));
    return text_take(&result);
}
