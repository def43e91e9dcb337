/* A module can have hundreds of kernels, of which a job runs a few. A twin that shares no variable
 * with the others can be a module of its own, which is compiled only if the job asks for it. */
#include "sanitize/detaching.h"

#include <ctype.h>

/* Compilers' own constants, of which a second copy does no harm. */
static bool is_constant(const struct ptx_variable *variable) {
    static const char *const starts[] = {"$str", "__unnamed_", "__cudart_", "__const_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(variable->name, starts[i]))
            return true;
    return false;
}

static void add_function(struct dependencies *found, const struct ptx_function *function) {
    if (!(*number_map_at(&found->seen, (uintptr_t)function))++)
        *array_push(&found->functions) = function;
}

// NOLINTNEXTLINE(misc-no-recursion): brackets nest to a limit
static bool add_operand(struct dependencies *found, const struct ptx_operand *operand,
                        bool is_call) {
    for (uint32_t i = 0; operand_has_parts(operand) && i < operand->index; i++)
        if (!add_operand(found, &operand->parts[i], false))
            return false;
    if (operand->kind == OPERAND_NAME && operand->name->function) {
        add_function(found, operand->name->function);
        return is_call && !operand->name->function->is_kernel;
    }
    if (operand->kind != OPERAND_VARIABLE)
        return operand->kind != OPERAND_EXPRESSION;
    enum ptx_space space = operand->variable->space;
    if (space == SPACE_SHARED || space == SPACE_LOCAL || space == SPACE_PARAMETER)
        return true;
    if (!(*number_map_at(&found->seen, (uintptr_t)operand->variable))++)
        *array_push(&found->constants) = operand->variable->name;
    return is_constant(operand->variable);
}

bool dependencies_init(struct dependencies *found, const struct ptx_function *kernel) {
    add_function(found, kernel);
    for (size_t i = 0; i < found->functions.count; i++) {
        const struct ptx_function *function = found->functions.items[i];
        each_item (statement, &function->statements) {
            if (statement->kind != STATEMENT_INSTRUCTION)
                continue;
            bool is_call = statement->mnemonic->op == OP_CALL;
            if (is_call && !called_function(statement))
                return false;
            for (uint32_t k = 0; k < statement->operand_count; k++)
                if (!add_operand(found, &statement->operands[k], is_call))
                    return false;
        }
    }
    return true;
}

void dependencies_deinit(struct dependencies *found) {
    free(found->functions.items);
    free(found->constants.items);
    number_map_deinit(&found->seen);
}

static enum item_role item_role(const struct ptx_item *item) {
    static const char *const heads[] = {".version", ".target",  ".address_size",
                                        ".file",    ".section", ".pragma"};
    if (item->function)
        return ITEM_FUNCTION;
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        if (bytes_start_with(item->text, heads[i]))
            return ITEM_HEAD;
    return bytes_start_with(item->text, ".alias") ? ITEM_ALIAS : ITEM_VARIABLE;
}

struct item_summary item_summary(const struct ptx_item *item, struct arena *arena) {
    struct item_summary summary = {.role = item_role(item)};
    if (summary.role != ITEM_VARIABLE)
        return summary;
    const uint8_t *value = memchr(item->text.data, '=', item->text.size);
    size_t length = value ? (size_t)(value - item->text.data) : item->text.size;
    summary.head = arena_text(arena, (const char *)item->text.data, length);
    summary.is_shared = strstr(summary.head, ".shared");
    /* A number has no letter but after a digit. */
    for (size_t i = length + 1; i < item->text.size; i++)
        summary.names_symbol |=
            !isalnum(item->text.data[i - 1]) &&
            (isalpha(item->text.data[i]) || item->text.data[i] == '_' || item->text.data[i] == '$');
    return summary;
}

bool dependencies_hold(const struct dependencies *found, const struct ptx_item *item,
                       const struct item_summary *summary) {
    if (item->function)
        return number_map_get(&found->seen, (uintptr_t)*item->function->definition);
    if (summary->role != ITEM_VARIABLE)
        return false;
    each_item (name, &found->constants)
        if (strstr(summary->head, *name))
            return true;
    return summary->is_shared;
}
