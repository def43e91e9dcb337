#include "binary/ptx_sources.h"

#include "binary/elf_file.h"

enum {
    SECTION_HEADER_SIZE = 64,
    /* ptxas merges neighbouring accesses, and keeps the line of one. */
    FARTHEST_NEIGHBOUR = 3
};

/* Every function starts at address 0, so each is moved to its symbol's number. */
static void separate_functions(const struct elf_file *cubin, const char *table_name) {
    struct elf_section table;
    elf_find_section(cubin, table_name, &table);
    for (int with_addend = 0; with_addend < 2; with_addend++) {
        struct elf_section list;
        AUTO_FREE char *name = format_text(".rel%s%s", with_addend ? "a" : "", table_name);
        elf_find_section(cubin, name, &list);
        for (struct cursor entry = cursor_at(list.content, 0); !entry.overrun;) {
            uint64_t offset = cursor_u64(&entry);
            uint64_t address = cursor_u64(&entry) >> 32 << 32;
            address += with_addend ? cursor_u64(&entry) : 0;
            struct bytes place;
            if (!entry.overrun && bytes_slice(table.content, offset, sizeof address, &place))
                memcpy((void *)place.data, &address, sizeof address);
        }
    }
}

/* libdw reads only the table that is called .debug_line. */
static void swap_tables(const struct elf_file *cubin) {
    struct elf_section source;
    struct elf_section ptx;
    if (!elf_find_section(cubin, ".debug_line", &source) ||
        !elf_find_section(cubin, ".nv_debug_line_sass", &ptx))
        return;
    for (size_t i = 1; i < cubin->section_count; i++) {
        uint32_t name = elf_section_at(cubin, i).name_offset;
        name = name == source.name_offset ? ptx.name_offset
               : name == ptx.name_offset  ? source.name_offset
                                          : name;
        memcpy((void *)(cubin->section_table.data + i * SECTION_HEADER_SIZE), &name, sizeof name);
    }
}

static void note_row(void *addresses, uint64_t address, int line) {
    *number_map_at(addresses, (uint64_t)line) = address;
}

void ptx_sources_init(struct ptx_sources *sources, struct bytes original) {
    if (!original.size)
        return;
    struct bytes bytes = {sources->cubin = allocate(original.size), original.size};
    memcpy(sources->cubin, original.data, original.size);
    struct elf_file cubin;
    AUTO_ERROR *error = elf_init(bytes, &cubin);
    if (error || cubin.word_size != sizeof(uint64_t))
        return;
    separate_functions(&cubin, ".debug_line");
    separate_functions(&cubin, ".nv_debug_line_sass");
    swap_tables(&cubin);
    struct line_table *of_ptx = line_table_create(bytes);
    if (of_ptx)
        line_table_list(of_ptx, note_row, &sources->addresses);
    line_table_destroy(of_ptx);
    swap_tables(&cubin);
    sources->table = line_table_create(bytes);
}

void ptx_sources_deinit(struct ptx_sources *sources) {
    line_table_destroy(sources->table);
    number_map_deinit(&sources->addresses);
    free(sources->cubin);
}

size_t ptx_sources_find(const struct ptx_sources *sources, uint32_t ptx_line,
                        struct source_line *chain, size_t capacity) {
    for (uint32_t back = 0; sources->table && back <= FARTHEST_NEIGHBOUR; back++) {
        uint64_t address = number_map_get(&sources->addresses, ptx_line - back);
        if (address)
            return line_table_find_device(sources->table, address, chain, capacity);
    }
    return 0;
}
