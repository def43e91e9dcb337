/* What the files of this folder share while they read one dump. */
#pragma once

#include "binary/device_code.h"
#include "facts/fact.h"

struct dump_reading {
    const struct core_dump *dump;
    struct device_code *code;
    const char *path;
    struct facts *facts;
};

/* Where a fact happened. `grid` may be null. */
struct dump_site {
    size_t device;
    const struct dump_grid *grid;
    uint64_t pc;
    const uint64_t *callers; /* return addresses */
    size_t caller_count;
};

/* A fact with the device, kernel, launch configuration and source lines of `site`. */
struct fact *add_fact_at(const struct dump_reading *reading, enum fact_kind kind,
                         const struct dump_site *site);

MUST_CHECK struct error *collect_exceptions(const struct dump_reading *reading);
MUST_CHECK struct error *collect_threads(const struct dump_reading *reading);

static inline uint64_t previous_instruction(const struct dump_reading *reading, size_t device,
                                            uint64_t pc) {
    return pc - reading->dump->devices.items[device].instruction_size;
}
