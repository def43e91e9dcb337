#include "dump/source_text.h"

#include <ctype.h>

#include "base/os.h"

enum {
    LONGEST_QUOTE = 160,
    LARGEST_SOURCE = 64 << 20
};

/* A dump from elsewhere can name any path, so only what looks like source code is quoted. */
static bool is_source_file(const char *path) {
    static const char *const endings[] = {".cu",  ".cuh", ".h",  ".hh",  ".hpp",
                                          ".hxx", ".c",   ".cc", ".cpp", ".cxx",
                                          ".inl", ".py",  ".cl", ".jl",  ".cuf"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(path, endings[i]))
            return true;
    return false;
}

static char *read_line(const char *path, const struct source_line *line) {
    AUTO_CONTENT content = {0};
    AUTO_ERROR *error = os_map_file(path, &content);
    size_t size = content.bytes.size;
    if (error || !size || size > LARGEST_SOURCE || (line->file_size && line->file_size != size))
        return NULL;
    const uint8_t *start = content.bytes.data;
    const uint8_t *end = start + size;
    for (int number = 1; number < line->line; number++) {
        const uint8_t *newline = memchr(start, '\n', (size_t)(end - start));
        if (!newline)
            return NULL;
        start = newline + 1;
    }
    const uint8_t *newline = memchr(start, '\n', (size_t)(end - start));
    end = newline ? newline : end;
    while (start < end && isspace(*start))
        start++;
    while (end > start && isspace(end[-1]))
        end--;
    bool cut = end - start > LONGEST_QUOTE;
    return format_text("%.*s%s", cut ? LONGEST_QUOTE : (int)(end - start), start, cut ? "..." : "");
}

char *source_text(const struct source_line *line, const char *dump_path) {
    if (!is_source_file(line->file))
        return NULL;
    char *text = read_line(line->file, line);
    /* With no size to compare, a file elsewhere may only share the name. */
    if (text || !line->file_size)
        return text;
    const char *name = base_name(line->file);
    if (dump_path) {
        AUTO_FREE char *beside =
            format_text("%.*s%s", (int)(base_name(dump_path) - dump_path), dump_path, name);
        text = read_line(beside, line);
    }
    return text ? text : read_line(name, line);
}
