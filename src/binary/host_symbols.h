/* Names for addresses in the programs and libraries of a job. */
#pragma once

#include <stdint.h>

struct host_symbols;

struct host_symbols *host_symbols_create(void);
void host_symbols_destroy(struct host_symbols *symbols);

/* `address` is as the file was linked. The mangled name lives as long as `symbols`; or null. */
const char *host_symbols_name(struct host_symbols *symbols, const char *path, uint64_t address);

enum host_line {
    LINE_IN_FUNCTION,  /* that led into the code inlined there, if any */
    INNERMOST_OWN_LINE /* that is in no toolkit's header */
};

/* "file.cu:31", or null without debug information. */
char *host_symbols_line(struct host_symbols *symbols, const char *path, uint64_t address,
                        enum host_line which);
