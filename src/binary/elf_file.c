#include "binary/elf_file.h"

enum {
    SECTION_HEADER_SIZE = 64,
    SECTION_SYMBOLS = 2,
    SECTION_DYNAMIC = 6,
    SECTION_NO_CONTENT = 8,
    SECTION_DYNAMIC_SYMBOLS = 11,
    EXTENDED_INDEX = 0xffff,
    SYMBOL_FUNCTION = 2,
    DYNAMIC_NEEDED = 1,
};

bool is_elf(struct bytes bytes) {
    return bytes_start_with(bytes, "\177ELF");
}

struct error *elf_init(struct bytes bytes, struct elf_file *elf) {
    *elf = (struct elf_file){.bytes = bytes};
    struct cursor header = cursor_at(bytes, 16);
    elf->type = cursor_u16(&header);
    elf->machine = cursor_u16(&header);
    if (!bytes_start_with(bytes, "\177ELF\2\1"))
        return error_create("not a 64-bit little-endian ELF file");
    header.offset = 40;
    uint64_t table_offset = cursor_u64(&header);
    header.offset = 58;
    uint16_t entry_size = cursor_u16(&header);
    uint64_t count = cursor_u16(&header);
    uint32_t names_index = cursor_u16(&header);
    if (header.overrun)
        return error_create("the file ends inside its header");
    if (table_offset == 0 || entry_size != SECTION_HEADER_SIZE)
        return error_create("it has no section table");

    /* Numbers too large for the header stand in section 0. */
    struct cursor first = cursor_at(bytes, table_offset);
    cursor_skip(&first, 32);
    uint64_t extended_count = cursor_u64(&first);
    uint32_t extended_names_index = cursor_u32(&first);
    count = count ? count : extended_count;
    if (first.overrun || count > bytes.size / SECTION_HEADER_SIZE ||
        !bytes_slice(bytes, table_offset, count * SECTION_HEADER_SIZE, &elf->section_table))
        return error_create("the file ends before its section table does");
    elf->section_count = count;
    elf->section_names =
        elf_section_at(elf, names_index == EXTENDED_INDEX ? extended_names_index : names_index)
            .content;
    return NULL;
}

struct elf_section elf_section_at(const struct elf_file *elf, size_t index) {
    struct elf_section section = {0};
    if (index == 0 || index >= elf->section_count)
        return section;
    struct cursor header = cursor_at(elf->section_table, index * SECTION_HEADER_SIZE);
    section.name_offset = cursor_u32(&header);
    section.type = cursor_u32(&header);
    cursor_skip(&header, 16); /* flags, address */
    uint64_t offset = cursor_u64(&header);
    uint64_t size = cursor_u64(&header);
    section.link = cursor_u32(&header);
    section.info = cursor_u32(&header);
    cursor_skip(&header, 8); /* alignment */
    section.entry_size = cursor_u64(&header);
    if (section.type != SECTION_NO_CONTENT)
        section.cut_off = !bytes_slice(elf->bytes, offset, size, &section.content);
    return section;
}

bool elf_find_section(const struct elf_file *elf, const char *name, struct elf_section *section) {
    for (size_t i = 1; i < elf->section_count; i++) {
        *section = elf_section_at(elf, i);
        if (same_text(bytes_string(elf->section_names, section->name_offset), name))
            return true;
    }
    *section = (struct elf_section){0};
    return false;
}

static bool enter_next_symbol_table(struct elf_function_walk *walk) {
    while (walk->next_section < walk->elf->section_count) {
        struct elf_section table = elf_section_at(walk->elf, walk->next_section++);
        if (table.type == SECTION_SYMBOLS || table.type == SECTION_DYNAMIC_SYMBOLS) {
            walk->symbols = cursor_at(table.content, 0);
            walk->names = elf_section_at(walk->elf, table.link).content;
            return true;
        }
    }
    return false;
}

bool elf_next_function(struct elf_function_walk *walk, struct elf_function *function) {
    for (;;) {
        uint32_t name_offset = cursor_u32(&walk->symbols);
        uint8_t type = cursor_u8(&walk->symbols) & 0xf;
        cursor_skip(&walk->symbols, 1);
        function->section = cursor_u16(&walk->symbols);
        function->address = cursor_u64(&walk->symbols);
        function->size = cursor_u64(&walk->symbols);
        if (walk->symbols.overrun) {
            if (!enter_next_symbol_table(walk))
                return false;
        } else if (type == SYMBOL_FUNCTION && function->section != 0) {
            function->name = bytes_string(walk->names, name_offset);
            if (function->name)
                return true;
        }
    }
}

bool elf_needs_library(const struct elf_file *elf, const char *library) {
    for (size_t i = 1; i < elf->section_count; i++) {
        struct elf_section section = elf_section_at(elf, i);
        if (section.type != SECTION_DYNAMIC)
            continue;
        struct bytes names = elf_section_at(elf, section.link).content;
        for (struct cursor entry = cursor_at(section.content, 0); !entry.overrun;) {
            uint64_t tag = cursor_u64(&entry);
            uint64_t value = cursor_u64(&entry);
            if (tag == DYNAMIC_NEEDED && same_text(bytes_string(names, value), library))
                return true;
        }
    }
    return false;
}
