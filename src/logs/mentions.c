#include "logs/mentions.h"

#include <string.h>

#include "logs/cleaner.h"

enum {
    MESSAGE_START = 1, /* the marks that MENTION rows look for */
    MESSAGE_END = 2,
    CONTEXT = 400,
    LONGEST_MATCH = 200
};

static char *append(char *to, const char *from, const char *end, char mark) {
    memcpy(to, from, (size_t)(end - from));
    to[end - from] = mark;
    return to + (end - from) + 1;
}

static const char *earlier(const char *a, const char *b) {
    return a < b ? a : b;
}

bool is_mere_mention(const struct place *place, const struct match *match) {
    const char *start = match->start;
    const char *first =
        line_start(start - place->line > CONTEXT ? start - CONTEXT : place->line, start);
    const char *last = line_end(start, earlier(start + LONGEST_MATCH + CONTEXT, place->last));
    const char *end = earlier(earlier(match->end, start + LONGEST_MATCH), last);
    char marked[2 * CONTEXT + LONGEST_MATCH + 3];
    char *at = append(marked, first, start, MESSAGE_START);
    at = append(at, start, end, MESSAGE_END);
    at = append(at, end, last, 0) - 1;
    for (size_t row = signature_count(); row < signature_total(); row++)
        if (signature_at(row)->use == SIGNATURE_MENTION &&
            signature_search(signature_at(row), marked, at, at, &(struct match){0}))
            return true;
    return false;
}
