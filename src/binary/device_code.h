/* What stands at a GPU address: the function, the instruction and the source lines. */
#pragma once

#include "binary/core_dump.h"
#include "binary/line_table.h"

enum {
    LONGEST_INLINE_CHAIN = 16
};

struct device_code;

/* The strings live as long as the device_code. Symbols are mangled, and null if not known. */
struct code_place {
    const char *outer_symbol; /* a kernel, or a function that was compiled on its own */
    const char *symbol;       /* differs for a function that the kernel holds a copy of */
    uint64_t offset;          /* from the start of `outer_symbol` */
    size_t line_count;
    size_t own_line; /* the innermost that is not in a toolkit header */
    struct source_line lines[LONGEST_INLINE_CHAIN];
};

struct device_code *device_code_create(const struct core_dump *dump);
void device_code_destroy(struct device_code *code);

void device_code_find(struct device_code *code, size_t device, uint64_t address,
                      struct code_place *place);
/* Whether the instruction at `address` is a block-wide barrier. Known from Volta on. */
bool device_code_is_barrier(const struct device_code *code, size_t device, uint64_t address);
