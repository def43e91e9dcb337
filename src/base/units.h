/* Times and sizes as people write and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A short string returned by value, so that it can stand in an argument list. */
struct label {
    char text[64];
};

/* Reads a positive time such as 500ms, 30s, 1.5m or 2h. A bare number is seconds. */
MUST_CHECK struct error *parse_seconds(const char *written, double *seconds);

/* Reads a size of at least 1M, such as 256M, 1.5G or 4GiB. */
MUST_CHECK struct error *parse_bytes(const char *written, uint64_t *bytes);

/* Reads a whole number from 0 to `most`. */
MUST_CHECK struct error *parse_whole(const char *written, uint64_t most, uint64_t *number);

struct label label_seconds(double seconds);
struct label label_bytes(uint64_t bytes);
/* 1,234,567 */
struct label label_count(uint64_t count);
