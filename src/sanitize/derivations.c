/* What each instruction does to a pointer. */
#include "sanitize/origins.h"

/* A mask that keeps this bit aligns an address; one that clears it takes a remainder. */
static int64_t pointer_bit(const struct ptx_mnemonic *mnemonic) {
    return (int64_t)1 << (mnemonic->type.bits == 64 ? 40 : 20);
}

static struct derivation read_mask(const struct ptx_statement *statement,
                                   const struct ptx_operand *a, const struct ptx_operand *b) {
    const struct ptx_operand *mask = a->kind == OPERAND_INTEGER ? a : b;
    if (mask->kind != OPERAND_INTEGER)
        return (struct derivation){RULE_MASK, a, b, 0};
    if ((statement->mnemonic->type.bits == 64 ? mask->number : (int32_t)mask->number) == -4)
        return (struct derivation){RULE_WHOLE_WORDS, .a = mask == a ? b : a};
    return (struct derivation){mask->number & pointer_bit(statement->mnemonic) ? RULE_COPY
                                                                               : RULE_NUMBER,
                               .a = mask == a ? b : a};
}

static struct derivation read_unary(const struct ptx_statement *statement, bool is_wide) {
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    const struct ptx_operand *source = &statement->operands[1];
    switch (mnemonic->op) {
    case OP_MOVE:
        /* Two halves, as from a shuffle. */
        if (source->kind == OPERAND_VECTOR)
            return (struct derivation){.rule = is_wide ? RULE_LOOK_UP : RULE_NUMBER};
        return (struct derivation){RULE_COPY, .a = source};
    case OP_CONVERT:
        return (struct derivation){
            mnemonic->source_type.is_integer && mnemonic->source_type.bits >= 32 ? RULE_COPY
                                                                                 : RULE_NUMBER,
            .a = source};
    case OP_CONVERT_ADDRESS:
        return (struct derivation){mnemonic->space == SPACE_GLOBAL    ? RULE_COPY
                                   : space_is_window(mnemonic->space) ? RULE_CONVERT
                                                                      : RULE_NUMBER,
                                   .a = source};
    case OP_NEGATE:
    case OP_NOT:
        return (struct derivation){RULE_SUBTRACT, .b = source};
    default:
        return (struct derivation){0};
    }
}

static struct derivation read_arithmetic(const struct ptx_statement *statement) {
    const struct ptx_operand *a = &statement->operands[1];
    const struct ptx_operand *b = &statement->operands[2];
    switch (statement->mnemonic->op) {
    case OP_ADD:
    case OP_OR:
    case OP_XOR:
        return (struct derivation){RULE_ADD, a, b, 0};
    case OP_SUBTRACT:
        return (struct derivation){RULE_SUBTRACT, a, b, 0};
    case OP_AND:
        return read_mask(statement, a, b);
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return (struct derivation){RULE_SCALE, a, b, 0};
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return (struct derivation){RULE_EITHER, a, b, 0};
    case OP_SELECT:
        return (struct derivation){statement->operand_count == 4 ? RULE_SELECT : RULE_NUMBER, a, b,
                                   0};
    case OP_MULTIPLY_ADD:
        return (struct derivation){statement->operand_count == 4 ? RULE_COPY : RULE_NUMBER,
                                   .a = b + 1};
    default:
        return (struct derivation){0};
    }
}

struct derivation read_derivation(const struct ptx_statement *statement,
                                  const struct ptx_operand *result) {
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    bool is_wide = result->variable->size == 8;
    if (statement->operand_count < 2 || !mnemonic->type.is_integer || mnemonic->type.bits < 32)
        return (struct derivation){0};
    const struct ptx_operand *source = &statement->operands[1];
    if (mnemonic->op == OP_LOAD || mnemonic->op == OP_ATOMIC) {
        bool is_parameter = mnemonic->space == SPACE_PARAMETER && source->kind == OPERAND_ADDRESS &&
                            source->index == 1 && source->parts->kind == OPERAND_VARIABLE;
        if (!is_wide || mnemonic->type.bits != 64)
            return (struct derivation){0};
        return is_parameter ? (struct derivation){RULE_PARAMETER, .a = source->parts}
                            : (struct derivation){.rule = RULE_LOOK_UP};
    }
    if (result != statement->operands || mnemonic->vector_length != 1)
        return (struct derivation){0};
    struct derivation derivation =
        statement->operand_count == 2 ? read_unary(statement, is_wide) : read_arithmetic(statement);
    return derivation.rule == RULE_NUMBER ? (struct derivation){0} : derivation;
}
