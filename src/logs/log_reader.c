/* A window slides over the text. Anchors are sought in all of it, and patterns are only tried on
 * the lines that have one. */
#include "logs/log_reader.h"

#include <string.h>

#include "logs/cleaner.h"
#include "logs/last_lines.h"

enum {
    BEHIND = 4096,
    AHEAD = 8192,
    BLOCK = 128 << 10,
    LINE_BEHIND = 1024, /* a longer line is taken in parts */
    LINE_AHEAD = 2048,
    PATTERN_AHEAD = 4096,
    LAST_BYTES = 8192,
    MOST_HITS = 64
};

struct hit {
    uint16_t row;
    const char *at;
};

struct log_reader {
    struct facts *facts;
    const char *source;
    struct sightings *sightings;
    struct cleaner cleaner;
    /* Places in the window, in this order */
    char *first;
    const char *counted; /* lines are, up to here */
    char *scanned;
    char *cleaned;
    char *filled;
    const char *quiet_until;
    struct place place; /* of the line that the hits are on */
    struct hit hits[MOST_HITS];
    size_t hit_count;
    char window[ANCHOR_MARGIN + BEHIND + BLOCK + AHEAD + ANCHOR_MARGIN];
};

struct log_reader *log_reader_create(const char *source, struct facts *facts) {
    struct log_reader *reader = allocate(sizeof *reader);
    reader->facts = facts;
    reader->source = source;
    reader->sightings = sightings_create(facts, source);
    reader->quiet_until = reader->counted = reader->first = reader->scanned = reader->cleaned =
        reader->filled = reader->window + ANCHOR_MARGIN;
    reader->place.number = 1;
    return reader;
}

static void count_up_to(struct log_reader *reader, const char *at) {
    if (at <= reader->counted)
        return;
    reader->place.number += (int64_t)count_lines(reader->counted, at);
    reader->counted = at;
}

/* The hits stand in the order of their rows: what quiets a line, then details, then events. */
static void judge_line(struct log_reader *reader) {
    struct place *place = &reader->place;
    bool is_quiet = reader->hit_count && place->line < reader->quiet_until;
    bool may_have_news =
        reader->hit_count &&
        signature_at(reader->hits[reader->hit_count - 1].row)->use > SIGNATURE_ATTEMPT;
    place->is_attempt = false;
    for (size_t i = 0; i < reader->hit_count; i++) {
        const struct hit *hit = &reader->hits[i];
        struct signature *signature = signature_at(hit->row);
        struct match match;
        bool stands_apart =
            signature->use == SIGNATURE_DETAIL || signature->use == SIGNATURE_COLUMN;
        if ((is_quiet && !stands_apart) || (!may_have_news && !signature->spans_lines))
            continue;
        place->last =
            reader->cleaned - hit->at > PATTERN_AHEAD ? hit->at + PATTERN_AHEAD : reader->cleaned;
        if (!signature_match(signature, place->line, hit->at, place->last, &match))
            continue;
        if (signature->use == SIGNATURE_COLUMN &&
            !(match.start = match.end = find_bad_row(place, match.start, signature->bits)))
            continue;
        if (signature->use == SIGNATURE_ATTEMPT) {
            place->is_attempt = true;
            continue;
        }
        if (signature->use == SIGNATURE_QUIET) {
            is_quiet = true;
            reader->quiet_until = match.end > place->line_end ? match.end : reader->quiet_until;
            continue;
        }
        count_up_to(reader, place->line);
        is_quiet |= sightings_add(reader->sightings, hit->row, &match, place) && !stands_apart;
    }
    reader->hit_count = 0;
}

static void on_anchor(void *context, uint16_t row, const char *at) {
    struct log_reader *reader = context;
    struct place *place = &reader->place;
    if (at < reader->first)
        return;
    if (reader->hit_count == MOST_HITS || (reader->hit_count && at >= place->line_end))
        judge_line(reader);
    if (!reader->hit_count) {
        place->first = reader->first;
        place->line =
            line_start(at - reader->first > LINE_BEHIND ? at - LINE_BEHIND : reader->first, at);
        place->line_end =
            line_end(at, reader->cleaned - at > LINE_AHEAD ? at + LINE_AHEAD : reader->cleaned);
    }
    if (at < place->line)
        return;
    size_t i = reader->hit_count++;
    for (; i && reader->hits[i - 1].row > row; i--)
        reader->hits[i] = reader->hits[i - 1];
    reader->hits[i] = (struct hit){row, at};
}

static void clean(struct log_reader *reader, bool is_last) {
    size_t size = (size_t)(reader->filled - reader->cleaned);
    const char *rest =
        reader->cleaned + clean_text(&reader->cleaner, reader->cleaned, &size, is_last);
    size_t left = (size_t)(reader->filled - rest);
    reader->cleaned += size;
    memmove(reader->cleaned, rest, left);
    reader->filled = reader->cleaned + left;
}

static void scan(struct log_reader *reader, const char *to) {
    size_t size = ((size_t)(to - reader->scanned) + 3) / 4 * 4;
    anchors_find(signature_anchors(), reader->scanned, reader->scanned + size, on_anchor, reader);
    judge_line(reader);
    reader->scanned += size;
}

static void slide(struct log_reader *reader) {
    clean(reader, false);
    if (reader->cleaned - reader->scanned < AHEAD + BEHIND + LINE_AHEAD)
        return;
    /* A line is judged whole, so a scan ends with one. */
    const char *limit = reader->cleaned - AHEAD;
    scan(reader, line_start(limit - LINE_AHEAD, limit) - 4);
    ptrdiff_t distance = reader->scanned - BEHIND - reader->first;
    count_up_to(reader, reader->first + distance);
    memmove(reader->first, reader->first + distance,
            (size_t)(reader->filled - reader->first - distance));
    reader->quiet_until = reader->quiet_until - reader->first > distance
                              ? reader->quiet_until - distance
                              : reader->first;
    reader->counted -= distance;
    reader->scanned -= distance;
    reader->cleaned -= distance;
    reader->filled -= distance;
}

void log_reader_feed(struct log_reader *reader, struct bytes utf8) {
    const char *full = reader->window + sizeof reader->window - ANCHOR_MARGIN;
    for (size_t done = 0, size; done < utf8.size; done += size) {
        size = (size_t)(full - reader->filled) < utf8.size - done ? (size_t)(full - reader->filled)
                                                                  : utf8.size - done;
        memcpy(reader->filled, utf8.data + done, size);
        reader->filled += size;
        if (reader->filled == full)
            slide(reader);
    }
}

void log_reader_finish(struct log_reader *reader) {
    clean(reader, true);
    if (reader->cleaned == reader->first || reader->cleaned[-1] != '\n')
        *reader->cleaned++ = '\n';
    memset(reader->cleaned, 0, ANCHOR_MARGIN - 1);
    scan(reader, reader->cleaned);
    count_up_to(reader, reader->cleaned);
    size_t size = (size_t)(reader->cleaned - reader->first);
    size = size < LAST_BYTES ? size : LAST_BYTES;
    read_last_lines(reader->sightings, reader->cleaned - size, size, reader->place.number - 1);
    if (!sightings_finish(reader->sightings))
        facts_add_look(reader->facts, TOPIC_MESSAGES, TOO_MANY_ERRORS);
    struct fact *log = facts_add(reader->facts, FACT_LOG);
    fact_set_text(log, F_SOURCE, reader->source);
    fact_set_integer(log, F_LINES, reader->place.number - 1);
    free(reader);
}
