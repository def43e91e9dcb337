#include "logs/last_lines.h"

#include <ctype.h>
#include <string.h>

#include "logs/cleaner.h"

enum {
    MOST_LINES = 12,
    LONGEST_LINE = 1024,
    /* A progress bar is drawn once more as its program dies. */
    LINES_OF_PROGRESS = 2
};

/* Blank lines and the closing fields of a JSON line say nothing. */
static bool has_words(const char *line, const char *end) {
    if (*line == '"' && (line[1] == ',' || line[1] == '}'))
        return false;
    while (line < end && !isalpha((unsigned char)*line) && (unsigned char)*line < 0xe3)
        line++;
    return line < end;
}

/* The last line comes first. */
static size_t find_lines(const char *text, size_t size, int64_t number, struct place *lines) {
    size_t count = 0;
    for (const char *end = text + size - 1; end > text && count < MOST_LINES;) {
        const char *start = line_start(text, end);
        const char *kept = end - start > LONGEST_LINE ? start + LONGEST_LINE : end;
        if (has_words(start, kept))
            lines[count++] = (struct place){text, start, kept, text + size, .number = number};
        end = start > text ? start - 1 : text;
        number -= *end == '\n';
    }
    return count;
}

struct excuse {
    const struct place *place;
    bool is_found;
};

/* A line that is known to do no harm by itself is no unknown error. */
static bool excuses(const struct signature *signature) {
    return signature->use <= SIGNATURE_ATTEMPT ||
           (signature->kind == FACT_SYMPTOM &&
            know_symptom(signature->symptom)->role == ROLE_REASON);
}

static void try_excuse(void *context, uint16_t row, const char *at) {
    struct excuse *excuse = context;
    const struct place *place = excuse->place;
    struct signature *signature = signature_at(row);
    struct match match;
    if (!excuses(signature) || at < place->first || at >= place->line_end)
        return;
    excuse->is_found |=
        signature_match(signature, line_start(place->first, at), at, place->last, &match) &&
        match.end > place->line;
}

static bool is_excused(const struct place *place) {
    struct excuse excuse = {place, false};
    size_t size = ((size_t)(place->line_end - place->first) + 3) / 4 * 4;
    anchors_find(signature_anchors(), place->first, place->first + size, try_excuse, &excuse);
    return excuse.is_found;
}

static bool matches(size_t row, const struct place *place, size_t lines_after,
                    struct match *match) {
    struct signature *signature = signature_at(row);
    return signature->use == SIGNATURE_END && lines_after < signature->last_lines &&
           signature_search(signature, place->line, place->line_end,
                            signature->spans_lines ? place->last : place->line_end, match);
}

static bool is_progress(size_t row) {
    return signature_at(row)->symptom == SYMPTOM_PROGRESS;
}

/* The first END row that fits the line, or 0. */
static size_t row_of(const struct place *place, size_t lines_after, struct match *match) {
    for (size_t row = signature_count(); row < signature_total(); row++)
        if (matches(row, place, lines_after, match))
            return is_progress(row) || !is_excused(place) ? row : 0;
    return 0;
}

void read_last_lines(struct sightings *sightings, const char *text, size_t size, int64_t number) {
    struct place lines[MOST_LINES];
    struct match found[MOST_LINES];
    size_t rows[MOST_LINES];
    size_t count = find_lines(text, size, number, lines);
    size_t after_progress = count;
    size_t progress = 0;
    for (size_t i = 0; i < count && progress < LINES_OF_PROGRESS; i++) {
        rows[i] = row_of(&lines[i], i, &found[i]);
        if (!rows[i] || !is_progress(rows[i]))
            continue;
        after_progress = progress ? after_progress : i;
        if (++progress == LINES_OF_PROGRESS)
            sightings_add(sightings, rows[i], &found[i], &lines[i]);
    }
    for (size_t i = after_progress; i--;)
        if (rows[i])
            sightings_add(sightings, rows[i], &found[i], &lines[i]);
}
