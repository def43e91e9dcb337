/* ptxas fuses a product with the sums that use it, if all of them stand in its block, and that
 * changes the rounding. A test splits a block. So such a product is made again beside each sum. */
#include "sanitize/copy.h"

struct register_uses {
    uint32_t writes;
    uint32_t product; /* the statement that wrote it, if it may be fused */
    uint32_t block;
    uint32_t tests_before;
    bool is_split;
};

bool may_be_fused(const struct ptx_statement *statement) {
    const struct ptx_mnemonic *mnemonic =
        statement->kind == STATEMENT_INSTRUCTION ? statement->mnemonic : NULL;
    return mnemonic &&
           (mnemonic->op == OP_MULTIPLY || mnemonic->op == OP_ADD || mnemonic->op == OP_SUBTRACT) &&
           mnemonic->type.bits && !mnemonic->type.is_integer && !strstr(mnemonic->text, ".r") &&
           (strstr(mnemonic->text, ".f") || strstr(mnemonic->text, ".bf")) &&
           statement->operand_count == 3 && statement->operands->kind == OPERAND_REGISTER;
}

static bool ends_block(const struct ptx_statement *statement) {
    return statement->kind == STATEMENT_LABEL ||
           (statement->kind == STATEMENT_INSTRUCTION && statement->mnemonic->op >= OP_BRANCH &&
            statement->mnemonic->op <= OP_TRAP);
}

// NOLINTNEXTLINE(misc-no-recursion): brackets nest to a limit
static void note_read(struct register_uses *uses, const struct ptx_operand *operand, bool by_sum,
                      struct register_uses here) {
    for (uint32_t i = 0; operand_has_parts(operand) && i < operand->index; i++)
        note_read(uses, &operand->parts[i], false, here);
    if (operand->kind != OPERAND_REGISTER)
        return;
    struct register_uses *use = &uses[operand->index];
    use->is_split |= use->tests_before != here.tests_before;
    use->writes += !by_sum || use->block != here.block;
}

void products_init(struct copy *copy) {
    const struct ptx_function *function = copy->origins->function;
    AUTO_FREE struct register_uses *uses = allocate((function->register_count + 1) * sizeof *uses);
    struct register_uses here = {.block = 1};
    each_item (statement, &function->statements) {
        here.block += ends_block(statement);
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        bool is_fusable = may_be_fused(statement);
        bool is_product = is_fusable && statement->mnemonic->op == OP_MULTIPLY;
        here.tests_before += (uint32_t)accesses_of(statement).count +
                             (copy->plan->is_watched && !ordering_is_plain(ordering_of(statement)));
        /* Any other use, or another write, counts as a second write. */
        for (uint32_t i = is_product; i < statement->operand_count; i++)
            note_read(uses, &statement->operands[i], i && is_fusable && !is_product, here);
        if (!is_product)
            continue;
        struct register_uses *use = &uses[statement->operands->index];
        *use = (struct register_uses){use->writes + 1 + statement->is_guarded,
                                      (uint32_t)(statement - copy->statements), here.block,
                                      here.tests_before, false};
    }
    for (uint32_t i = 0; i < function->register_count; i++) {
        const struct ptx_statement *product = &copy->statements[uses[i].product];
        if (uses[i].writes != 1 || !uses[i].product || !uses[i].is_split ||
            width_of(product->operands) == WIDTHS)
            continue;
        struct repeated_product *repeat = ARENA_ARRAY(&copy->names, struct repeated_product, 1);
        *repeat = (struct repeated_product){product,
                                            {new_temporary(copy, width_of(product->operands)),
                                             new_temporary(copy, width_of(product->operands))}};
        *number_map_at(&copy->products, i) = (uintptr_t)repeat;
    }
}

static const struct repeated_product *repeat_of(const struct copy *copy,
                                                const struct ptx_operand *operand) {
    uint64_t found =
        operand->kind == OPERAND_REGISTER ? number_map_get(&copy->products, operand->index) : 0;
    return (const struct repeated_product *)(uintptr_t)found; // NOLINT(performance-no-int-to-ptr)
}

bool emit_as_product(struct copy *copy, const struct ptx_statement *statement) {
    if (!copy->products.count || !may_be_fused(statement))
        return false;
    const struct repeated_product *own = repeat_of(copy, statement->operands);
    for (size_t i = 0; i < 2; i++) {
        const struct ptx_operand *source = &statement->operands[1 + i];
        const struct repeated_product *used = own ? NULL : repeat_of(copy, source);
        if (own) {
            text_add(copy->out, "mov.b%u %s, ", 8 * (unsigned)statement->operands->variable->size,
                     own->factors[i]);
            ptx_print_operand(source, copy->out);
            emit(copy, ";");
        } else if (used) {
            emit(copy, "%s %s, %s, %s;", used->product->mnemonic->text, source->text,
                 used->factors[0], used->factors[1]);
        }
    }
    return own;
}
