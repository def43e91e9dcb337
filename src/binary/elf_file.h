/* Sections and symbols of 64-bit little-endian ELF files: programs, cubins and GPU core dumps. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
    ELF_TYPE_CORE = 4,
    ELF_MACHINE_CUDA = 0xbe
};

struct elf_file {
    struct bytes bytes;
    uint16_t type;
    uint16_t machine;
    struct bytes section_table;
    size_t section_count;
    struct bytes section_names;
};

struct elf_section {
    uint32_t name_offset;
    uint32_t type;
    uint32_t link;
    uint32_t info;
    uint64_t entry_size;
    struct bytes content;
    bool cut_off; /* its content lies outside the file */
};

struct elf_function {
    const char *name;
    uint64_t address;
    uint64_t size;
    size_t section;
};

/* Zero but for `elf` before the first call to elf_next_function(). */
struct elf_function_walk {
    const struct elf_file *elf;
    size_t next_section;
    struct cursor symbols;
    struct bytes names;
};

bool is_elf(struct bytes bytes);
/* `elf` points into `bytes`. Its type and machine are set even if the rest is damaged. */
MUST_CHECK struct error *elf_init(struct bytes bytes, struct elf_file *elf);
/* An index out of range gives an empty section of type 0. */
struct elf_section elf_section_at(const struct elf_file *elf, size_t index);
bool elf_find_section(const struct elf_file *elf, const char *name, struct elf_section *section);
/* The next defined function of the static and dynamic symbol tables. */
bool elf_next_function(struct elf_function_walk *walk, struct elf_function *function);
/* Whether the file asks the loader for `library`. */
bool elf_needs_library(const struct elf_file *elf, const char *library);
