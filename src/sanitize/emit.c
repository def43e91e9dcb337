/* Lines of PTX, and new names for them. */
#include <inttypes.h>
#include <stdio.h>

#include "sanitize/copy.h"

enum {
    LONGEST_NAME = 32
};

static const char *const types[WIDTHS] = {"pred", "b16", "b32", "b64"};

void emit(struct copy *copy, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(copy->out, format, arguments);
    va_end(arguments);
    text_append(copy->out, "\n", 1);
}

const char *new_temporary(struct copy *copy, enum width width) {
    char *name = arena_take(&copy->names, LONGEST_NAME);
    snprintf(name, LONGEST_NAME, "%%gw_%s_%u", types[width], copy->temporaries[width]++);
    return name;
}

const char *new_label(struct copy *copy) {
    char *name = arena_take(&copy->names, LONGEST_NAME);
    snprintf(name, LONGEST_NAME, "$gw_%u", copy->labels++);
    return name;
}

const char *emit_value(struct copy *copy, enum width width, const char *opcode, const char *format,
                       ...) {
    const char *result = new_temporary(copy, width);
    text_add(copy->out, "%s %s, ", opcode, result);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(copy->out, format, arguments);
    va_end(arguments);
    text_append(copy->out, ";\n", 2);
    return result;
}

const char *emit_narrow(struct copy *copy, const char *wide) {
    return emit_value(copy, WIDTH_32, "cvt.u32.u64", "%s", wide);
}

const char *guard_prefix(struct copy *copy, const struct ptx_statement *statement) {
    if (!statement->is_guarded)
        return "";
    const struct ptx_operand *guard = &statement->operands[-1];
    return kept_text(copy, "@%s%s ", guard->prefix ? "!" : "", guard->text);
}

void emit_guard_branch(struct copy *copy, const struct ptx_statement *statement,
                       const char *label) {
    if (statement->is_guarded)
        emit(copy, "@%s%s bra %s;", statement->operands[-1].prefix ? "" : "!",
             statement->operands[-1].text, label);
}

void emit_branch_if(struct copy *copy, const char *label, const char *comparison, const char *a,
                    uint64_t b) {
    const char *holds = emit_value(copy, WIDTH_PREDICATE, kept_text(copy, "setp.%s", comparison),
                                   "%s, %" PRIu64, a, b);
    emit(copy, "@%s bra %s;", holds, label);
}

const char *kept_text(struct copy *copy, const char *format, ...) {
    FORMATTED(text, format);
    const char *kept = arena_text(&copy->names, text_view(&text), text.length);
    text_deinit(&text);
    return kept;
}

const char *operand_text(struct copy *copy, const struct ptx_operand *operand) {
    AUTO_TEXT text = {0};
    ptx_print_operand(operand, &text);
    return kept_text(copy, "%s", text_view(&text));
}

enum width width_of(const struct ptx_operand *operand) {
    uint64_t size = operand->variable->size;
    return size == 0   ? WIDTH_PREDICATE
           : size == 2 ? WIDTH_16
           : size == 4 ? WIDTH_32
           : size == 8 ? WIDTH_64
                       : WIDTHS;
}

const char *emit_checks_field(struct copy *copy, size_t offset) {
    return emit_value(copy, WIDTH_64, "ld.param.b64", "[" CHECKS_PARAMETER "+%zu]", offset);
}

void emit_declarations(const struct copy *copy, struct text *out) {
    text_add(out, ".local .align 8 .b8 " QUESTION "[%zu];\n", sizeof(struct question));
    for (enum width width = 0; width < WIDTHS; width++)
        text_add(out, ".reg .%s %%gw_%s_<%u>;\n", types[width], types[width],
                 copy->temporaries[width] + 1);
    uint32_t shadows = copy->origins->shadow_count + 1;
    text_add(out, ".reg .b64 %%gw_start_<%u>, %%gw_size_<%u>, %%gw_note_<%u>;\n", shadows, shadows,
             shadows);
}
