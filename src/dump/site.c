/* Turns a GPU address into the fields that name its kernel and source lines. */
#include "binary/demangle.h"
#include "dump/reading.h"
#include "dump/source_text.h"

static void add_link(struct fact *fact, const char *relation, const char *symbol,
                     const struct source_line *line) {
    AUTO_FREE char *name = demangle(symbol);
    AUTO_TEXT link = {0};
    text_add(&link, "%s %s", relation, name ? name : "an unknown function");
    if (line)
        text_add(&link, " at %s:%d", base_name(line->file), line->line);
    fact_append_text(fact, F_CHAIN, text_view(&link));
}

static const char *symbol_at_depth(const struct code_place *place, size_t depth) {
    const char *inlined = depth + 1 < place->line_count ? place->lines[depth].inlined_symbol : NULL;
    return inlined ? inlined : place->symbol;
}

static void add_inlining(struct fact *fact, const struct code_place *place) {
    for (size_t depth = place->own_line + 1; depth < place->line_count; depth++)
        add_link(fact, "inlined into", symbol_at_depth(place, depth), &place->lines[depth]);
}

static void add_callers(const struct dump_reading *reading, const struct dump_site *site,
                        struct fact *fact) {
    for (size_t i = 0; i < site->caller_count; i++) {
        struct code_place caller;
        device_code_find(reading->code, site->device,
                         previous_instruction(reading, site->device, site->callers[i]), &caller);
        add_link(fact, "called from", symbol_at_depth(&caller, caller.own_line),
                 caller.line_count ? &caller.lines[caller.own_line] : NULL);
        add_inlining(fact, &caller);
    }
}

static void set_name(struct fact *fact, enum field field, const char *symbol) {
    AUTO_FREE char *name = demangle(symbol);
    fact_set_text(fact, field, name);
}

struct fact *add_fact_at(const struct dump_reading *reading, enum fact_kind kind,
                         const struct dump_site *site) {
    struct fact *fact = facts_add(reading->facts, kind);
    fact_set_integer(fact, F_ORDINAL, (int64_t)site->device);
    struct code_place place;
    device_code_find(reading->code, site->device, site->pc, &place);
    const char *kernel = place.outer_symbol;
    if (site->grid) {
        struct code_place entry;
        device_code_find(reading->code, site->device, site->grid->entry, &entry);
        kernel = entry.outer_symbol ? entry.outer_symbol : kernel;
        fact_set_triple(fact, F_GRID_SIZE, site->grid->grid_size);
        fact_set_triple(fact, F_BLOCK_SIZE, site->grid->block_size);
    }
    set_name(fact, F_KERNEL, kernel);
    if (!same_text(symbol_at_depth(&place, place.own_line), kernel))
        set_name(fact, F_FUNCTION, symbol_at_depth(&place, place.own_line));
    if (place.outer_symbol)
        fact_set_integer(fact, F_OFFSET, (int64_t)place.offset);
    if (place.line_count) {
        AUTO_FREE char *code = source_text(&place.lines[place.own_line], reading->path);
        fact_set_text(fact, F_FILE, place.lines[place.own_line].file);
        fact_set_integer(fact, F_LINE, place.lines[place.own_line].line);
        fact_set_text(fact, F_CODE, code);
    }
    if (place.own_line)
        add_link(fact, "while calling", symbol_at_depth(&place, place.own_line - 1),
                 &place.lines[place.own_line - 1]);
    add_inlining(fact, &place);
    add_callers(reading, site, fact);
    return fact;
}
