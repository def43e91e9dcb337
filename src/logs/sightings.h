/* From matches to facts. A message that comes again adds to its first fact, so that a log of any
 * size gives a bounded number. */
#pragma once

#include "logs/signatures.h"

/* Where in the log a match is. The text from `first` to `last` can be read. */
struct place {
    const char *first;
    const char *line;
    const char *line_end;
    const char *last;
    int64_t number;
    bool is_attempt; /* the program says that it goes on */
};

struct sightings;

struct sightings *sightings_create(struct facts *facts, const char *source);
/* Completes the facts with their counts. False if some had no room. */
bool sightings_finish(struct sightings *sightings);
/* False if the line only mentions the message. */
bool sightings_add(struct sightings *sightings, size_t row, const struct match *match,
                   const struct place *place);

/* captures.c: sets the fields that a match's groups name.
 * False if they name no error, or one that is no failure. */
bool set_captures(const struct signature *signature, const struct match *match, struct fact *fact);
/* No program goes on after it, whatever it says. */
bool is_grave(const struct fact *fact);

/* columns.c: the first value under the heading at `name` that is Active or Yes, or a number with
 * one of `bits`; or null. */
const char *find_bad_row(const struct place *place, const char *name, uint64_t bits);
