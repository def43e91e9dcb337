/* A module as text again, without its comments. */
#include <inttypes.h>

#include "ptx/module.h"

static void add_bytes(struct text *out, struct bytes bytes) {
    text_append(out, (const char *)bytes.data, bytes.size);
}

static void add_string(struct text *out, const char *string) {
    text_append(out, string, strlen(string));
}

// NOLINTNEXTLINE(misc-no-recursion): brackets nest to a limit
static void add_operands(struct text *out, const struct ptx_operand *operands, uint32_t count,
                         const char *separator) {
    for (uint32_t i = 0; i < count; i++) {
        add_string(out, i ? separator : "");
        ptx_print_operand(&operands[i], out);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
void ptx_print_operand(const struct ptx_operand *operand, struct text *out) {
    if (operand->kind == OPERAND_PAIR) {
        add_operands(out, operand->parts, operand->index, "|");
    } else if (operand_has_parts(operand)) {
        text_append(out, &"[{("[operand->kind - OPERAND_ADDRESS], 1);
        add_operands(out, operand->parts, operand->index, ", ");
        text_append(out, &"]})"[operand->kind - OPERAND_ADDRESS], 1);
    } else {
        text_append(out, &operand->prefix, operand->prefix != 0);
        add_string(out, operand->text);
        if (operand->has_offset)
            text_add(out, "+%" PRId64, operand->number);
    }
}

void ptx_print_instruction(const struct ptx_statement *statement, struct text *out) {
    if (statement->is_guarded) {
        add_string(out, "@");
        ptx_print_operand(&statement->operands[-1], out);
        add_string(out, " ");
    }
    add_string(out, statement->mnemonic->text);
    add_string(out, statement->operand_count ? " " : "");
    add_operands(out, statement->operands, statement->operand_count, ", ");
    add_string(out, ";");
}

void ptx_print_parameters(const struct ptx_parameters *parameters, struct text *out) {
    if (!parameters->is_written)
        return;
    add_string(out, "(");
    each_item (parameter, parameters) {
        add_string(out, parameter == parameters->items ? "" : ", ");
        add_bytes(out, (*parameter)->text);
    }
    add_string(out, ") ");
}

void ptx_print_head(const struct ptx_function *function, struct text *out) {
    add_bytes(out, function->opening);
    add_string(out, " ");
    ptx_print_parameters(&function->results, out);
    text_add(out, "%s ", function->name);
    ptx_print_parameters(&function->parameters, out);
    add_bytes(out, function->attributes);
}

void ptx_print_statement(const struct ptx_statement *statement, struct text *out) {
    if (statement->kind == STATEMENT_INSTRUCTION)
        ptx_print_instruction(statement, out);
    else if (statement->kind == STATEMENT_LABEL)
        text_add(out, "%s:", statement->label);
    else
        add_bytes(out, statement->kind == STATEMENT_LOCATION ? statement->location->text
                                                             : statement->text);
}

void ptx_print_body(const struct ptx_function *function, struct text *out) {
    add_string(out, function->has_body ? "" : ";");
    each_item (statement, &function->statements) {
        add_string(out, "\n");
        ptx_print_statement(statement, out);
    }
}

void ptx_print(const struct ptx_module *module, struct text *out) {
    each_item (item, &module->items) {
        if (item->function) {
            ptx_print_head(item->function, out);
            ptx_print_body(item->function, out);
        } else {
            add_bytes(out, item->text);
        }
        add_string(out, "\n");
    }
}
