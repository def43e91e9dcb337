#include "lint/suppressions.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/input.h"
#include "binary/demangle.h"

static char *trimmed(const char *start, const char *end) {
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return format_text("%.*s", (int)(end - start), start);
}

static struct error *check_name(const char *check, const char *const *known) {
    AUTO_TEXT names = {0};
    for (; *known; known++) {
        if (strcasecmp(*known, check) == 0)
            return NULL;
        if (!strstr(text_view(&names), *known))
            text_add(&names, "%s, ", *known);
    }
    return same_text(check, "*")
               ? NULL
               : error_create("'%s' is not one of %sor *", check, text_view(&names));
}

static struct error *read_line(const char *start, const char *end, const char *const *checks,
                               suppression_list *list) {
    for (const char *at = start; at < end; at++)
        end = *at == '#' && (at == start || isspace((unsigned char)at[-1])) ? at : end;
    AUTO_FREE char *line = trimmed(start, end);
    const char *colon = strchr(line, ':');
    if (!*line)
        return NULL;
    if (!colon || !colon[1])
        return error_create("expected CHECK:PATTERN, such as *:reduce.cu:17");
    AUTO_FREE char *pattern = trimmed(colon + 1, strchr(line, 0));
    struct suppression *suppression = array_push(list);
    *suppression = (struct suppression){trimmed(line, colon), demangle(pattern)};
    return check_name(suppression->check, checks);
}

/* The text of the first such element before `end`, or null. */
static char *element(const char *from, const char *end, const char *tag) {
    const char *start = strstr(from, tag);
    return start && start < end ? trimmed(start + strlen(tag), start + 1 + strcspn(start + 1, "<"))
                                : NULL;
}

/* compute-sanitizer's XML. A record names a race or an uninitialised read by its first place, or
 * else an API error, which is not suppressed here. */
static struct error *read_records(const char *text, const char *const *checks,
                                  suppression_list *list) {
    for (const char *at = text, *end; (at = strstr(at, "<record>")); at = end) {
        if (!(end = strstr(at, "</record>")))
            return error_create("a record has no end");
        AUTO_FREE char *kind = element(at, end, "<kind>");
        AUTO_FREE char *path = element(at, end, "<path>");
        AUTO_FREE char *line = element(at, end, "<line>");
        AUTO_FREE char *function = element(at, end, "<func>");
        const char *check = same_text(kind, "Initcheck") ? "uninitialized"
                            : same_text(kind, "Analysis") || same_text(kind, "Hazard") ? "race"
                                                                                       : NULL;
        if (!check || !(function || (path && line)))
            continue;
        TRY(check_name(check, checks));
        *array_push(list) = (struct suppression){
            copy_text(check), path && line
                                  ? format_text("%s:%s", base_name(path), line)
                                  : format_text("%.*s", (int)strcspn(function, "&("), function)};
    }
    return NULL;
}

static struct error *read_all(const char *path, const char *const *checks, suppression_list *list) {
    AUTO_INPUT input = {0};
    AUTO_CONTENT content = {0};
    AUTO_TEXT text = {0};
    TRY(input_init(&input, path));
    TRY(input_take_whole(&input, &content));
    TRY(os_decode_text(content.bytes, &text));
    if (strlen(text_view(&text)) != text.length)
        return error_create("not a text file, or UTF-16 without a byte-order mark");
    if (starts_with(text_view(&text), "<") && strstr(text_view(&text), "<ComputeSanitizerOutput"))
        return read_records(text_view(&text), checks, list);
    size_t number = 1;
    for (const char *line = text_view(&text); *line; number++) {
        const char *end = line + strcspn(line, "\r\n");
        AUTO_FREE char *where = format_text("line %zu", number);
        TRY(error_within(where, read_line(line, end, checks, list)));
        line = end + (*end != 0) + starts_with(end, "\r\n");
    }
    return NULL;
}

struct error *suppressions_read(const char *path, const char *const *checks,
                                suppression_list *list) {
    return error_within(path, read_all(path, checks, list));
}

void suppressions_deinit(suppression_list *list) {
    each_item (suppression, list) {
        free(suppression->check);
        free(suppression->pattern);
    }
    free(list->items);
}

/* Only * is special, as C++ names are full of brackets. The match may stop before one of `ends`. */
static bool matches_start(const char *pattern, const char *text, const char *ends) {
    const char *star = NULL;
    const char *retry = NULL;
    while (*pattern || (*text && !strchr(ends, *text))) {
        if (*pattern == '*') {
            star = ++pattern;
            retry = text;
        } else if (*text && *pattern == *text) {
            pattern++;
            text++;
        } else if (star && *retry) {
            pattern = star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

/* The match may begin after one of `starts`, before any bracket. */
static bool matches(const char *pattern, const char *text, const char *starts, const char *ends) {
    for (const char *at = text; at && *at; at++) {
        if ((at == text || strchr(starts, at[-1])) && matches_start(pattern, at, ends))
            return true;
        if (*at == '<' && strchr(ends, '<'))
            break;
    }
    return false;
}

bool suppressions_match(const suppression_list *list, const char *check, const struct fact *fact) {
    AUTO_FREE char *place =
        list->count && fact_has(fact, F_FILE)
            ? format_text("%s:%" PRId64, fact_text(fact, F_FILE), fact_integer(fact, F_LINE))
            : NULL;
    each_item (suppression, list) {
        const char *pattern =
            suppression->pattern + (starts_with(suppression->pattern, "./") ? 2 : 0);
        if ((same_text(suppression->check, "*") || strcasecmp(suppression->check, check) == 0) &&
            (matches(pattern, fact_text(fact, F_KERNEL), " :", "<(") ||
             matches(pattern, place, "/\\", ":") ||
             matches(pattern, fact_text(fact, F_BINARY), "/\\", "")))
            return true;
    }
    return false;
}
