/* Instructions that compute or access memory, as nodes. */
#include "ptx/flow_steps.h"

enum {
    MOST_INPUTS = 512,
    WHOLE = -1
};

struct sources {
    uint32_t items[MOST_INPUTS];
    size_t count;
};

uint32_t add_registers(struct lowering *lowering, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        (void)array_push(&lowering->registers);
    return (uint32_t)lowering->registers.count - count;
}

uint32_t add_node(struct lowering *lowering, enum ptx_op op, const uint32_t *inputs, size_t count) {
    struct flow *flow = lowering->flow;
    *array_push(&flow->nodes) = (struct node){.op = op,
                                              .block = lowering->block,
                                              .first_input = (uint32_t)flow->inputs.count,
                                              .input_count = (uint32_t)count,
                                              .statement = lowering->statement};
    for (size_t i = 0; i < count; i++)
        *array_push(&flow->inputs) = inputs[i];
    return (uint32_t)flow->nodes.count - 1;
}

static uint32_t add_numbered(struct lowering *lowering, enum ptx_op op, const uint32_t *input,
                             int64_t number) {
    uint32_t node = add_node(lowering, op, input, input != NULL);
    lowering->flow->nodes.items[node].number = number;
    return node;
}

uint32_t read_register(struct lowering *lowering, uint32_t number) {
    struct register_use *use = &lowering->registers.items[number];
    if (use->last_writer > block_at(lowering->flow, lowering->block)->nodes.first)
        return use->last_writer - 1;
    use->crosses_blocks = true;
    return REGISTER_INPUT | number;
}

void write_register(struct lowering *lowering, uint32_t number, uint32_t node) {
    struct register_use *use = &lowering->registers.items[number];
    use->written_twice = use->last_writer;
    use->last_writer = node + 1;
    *array_push(&lowering->writes) = (struct register_write){node, number};
}

static uint32_t lower_name(struct lowering *lowering, const struct ptx_name *name) {
    static const struct {
        const char *start;
        enum special special;
    } specials[] = {
#define SPECIAL(start, special) {start, SPECIAL_##special},
#include "ptx/specials.def"
#undef SPECIAL
    };
    for (size_t i = 0; i < COUNT_OF(specials) && !name->function; i++) {
        if (!starts_with(name->text, specials[i].start))
            continue;
        uint32_t node = add_numbered(lowering, OP_SPECIAL, NULL,
                                     ends_with(name->text, ".y") + 2 * ends_with(name->text, ".z"));
        lowering->flow->nodes.items[node].special = specials[i].special;
        return node;
    }
    return add_node(lowering, name->function ? OP_PURE : OP_UNDEFINED, NULL, 0);
}

static uint32_t lower_word(struct lowering *lowering, const struct ptx_operand *operand) {
    if (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_COMPONENT)
        return read_register(lowering, lowering->at.first_register + operand->index);
    if (operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_FLOAT)
        return add_numbered(lowering, OP_CONSTANT, NULL, operand->number);
    if (operand->kind == OPERAND_NAME)
        return lower_name(lowering, operand->name);
    if (operand->kind != OPERAND_VARIABLE)
        return add_node(lowering, strchr(operand->text, '%') ? OP_UNDEFINED : OP_PURE, NULL, 0);
    uint32_t node = add_node(lowering, OP_ADDRESS_OF, NULL, 0);
    lowering->flow->nodes.items[node].variable = operand->variable;
    return node;
}

// NOLINTNEXTLINE(misc-no-recursion): brackets nest to a limit
static void gather(struct lowering *lowering, const struct ptx_operand *operand,
                   struct sources *sources) {
    if (operand_has_parts(operand)) {
        for (uint32_t i = 0; i < operand->index; i++)
            gather(lowering, &operand->parts[i], sources);
    } else if (sources->count < MOST_INPUTS) {
        sources->items[sources->count++] = lower_source(lowering, operand);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
uint32_t lower_source(struct lowering *lowering, const struct ptx_operand *operand) {
    if (operand_has_parts(operand))
        return add_node(lowering, OP_UNDEFINED, NULL, 0);
    uint32_t value = lower_word(lowering, operand);
    if (operand->prefix == '!')
        return add_numbered(lowering, OP_NOT, &value, 1);
    if (operand->kind == OPERAND_COMPONENT ||
        (operand->prefix && operand->kind == OPERAND_REGISTER))
        return add_numbered(lowering, OP_PART, &value, operand->text[strlen(operand->text) - 1]);
    return operand->has_offset ? add_numbered(lowering, OP_MOVE, &value, operand->number) : value;
}

static void write_result(struct lowering *lowering, const struct ptx_operand *operand,
                         uint32_t node) {
    uint32_t number = lowering->at.first_register + operand->index;
    if (operand->kind == OPERAND_COMPONENT)
        node = add_node(lowering, OP_PURE, (uint32_t[]){node, read_register(lowering, number)}, 2);
    if (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_COMPONENT)
        write_register(lowering, number, node);
}

void lower_results(struct lowering *lowering, const struct ptx_operand *operand, uint32_t node) {
    if (!operand_has_parts(operand))
        write_result(lowering, operand, node);
    for (uint32_t i = 0; operand_has_parts(operand) && i < operand->index; i++) {
        const struct ptx_operand *part = &operand->parts[i];
        const struct ptx_operand *words = operand_has_parts(part) ? part->parts : part;
        for (uint32_t k = 0; k < (operand_has_parts(part) ? part->index : 1); k++)
            write_result(lowering, &words[k],
                         i + k ? add_numbered(lowering, OP_PART, &node, i + k) : node);
    }
}

uint64_t parameter_key(const struct lowering *lowering, uint32_t frame,
                       const struct ptx_variable *variable) {
    uint64_t key = hash_pair(frame, variable->number);
    uint64_t alias = number_map_get(&lowering->aliases, key);
    return alias ? alias : key;
}

/* A .param variable of a call is as good as registers: one for each place and width in use. */
static uint32_t parameter_slot(struct lowering *lowering, const struct ptx_variable *variable,
                               int64_t offset, unsigned bits, bool create) {
    uint64_t key = hash_pair(parameter_key(lowering, lowering->at.frame, variable),
                             (uint64_t)offset << 8 | bits);
    uint64_t *slot = number_map_at(&lowering->slots, key);
    if (!*slot && create)
        *slot = add_registers(lowering, 1) + 1;
    return (uint32_t)*slot - 1;
}

void write_whole_parameter(struct lowering *lowering, const struct ptx_variable *variable,
                           uint32_t node) {
    write_register(lowering, parameter_slot(lowering, variable, WHOLE, 0, true), node);
}

static uint32_t load_parameter(struct lowering *lowering, const struct ptx_variable *variable,
                               int64_t offset) {
    unsigned bits = lowering->statement->mnemonic->type.bits;
    /* A narrow argument is passed in 32 bits. */
    uint32_t slot = parameter_slot(lowering, variable, offset, bits, false);
    slot = slot == NONE && bits < 32 ? parameter_slot(lowering, variable, offset, 32, false) : slot;
    uint32_t whole = parameter_slot(lowering, variable, WHOLE, 0, false);
    if (slot != NONE || whole != NONE) {
        uint32_t value = read_register(lowering, slot != NONE ? slot : whole);
        return add_numbered(lowering, slot != NONE ? OP_MOVE : OP_PART, &value,
                            slot != NONE ? 0 : offset + 2);
    }
    bool is_kernel = !lowering->at.frame && lowering->flow->frames.items->function->is_kernel;
    uint32_t node = add_numbered(lowering, is_kernel ? OP_PARAMETER : OP_UNDEFINED, NULL, offset);
    lowering->flow->nodes.items[node].variable = variable;
    return node;
}

static void access_parameter(struct lowering *lowering, const struct ptx_operand *address,
                             const struct ptx_operand *data) {
    const struct ptx_mnemonic *mnemonic = lowering->statement->mnemonic;
    bool is_vector = data->kind == OPERAND_VECTOR;
    for (uint32_t i = 0; i < (is_vector ? data->index : 1); i++) {
        const struct ptx_operand *item = is_vector ? &data->parts[i] : data;
        int64_t offset = (int32_t)address->number + (int64_t)i * (mnemonic->type.bits / 8);
        if (mnemonic->op == OP_LOAD) {
            write_result(lowering, item, load_parameter(lowering, address->variable, offset));
            continue;
        }
        uint32_t source = lower_source(lowering, item);
        uint32_t node = add_node(lowering, OP_MOVE, &source, 1);
        write_register(
            lowering,
            parameter_slot(lowering, address->variable, offset, mnemonic->type.bits, true), node);
        *array_push(&lowering->arguments) = node;
    }
}

/* The word between the brackets of a load, store or atomic; or null. */
static const struct ptx_operand *address_of(const struct ptx_statement *statement) {
    enum ptx_op op = statement->mnemonic->op;
    const struct ptx_operand *operand =
        statement->operand_count >= 2 ? &statement->operands[op != OP_STORE] : NULL;
    return (op == OP_LOAD || op == OP_STORE || op == OP_ATOMIC) && operand &&
                   operand->kind == OPERAND_ADDRESS && operand->index == 1 &&
                   !operand_has_parts(operand->parts)
               ? operand->parts
               : NULL;
}

/* An instruction with operands of an unusual shape keeps only its general nature. */
static enum ptx_op op_of(const struct ptx_statement *statement, size_t input_count) {
    static const uint8_t least_inputs[] = {[OP_MOVE... OP_CONVERT_ADDRESS] = 1,
                                           [OP_ADD... OP_SUBTRACT] = 2,
                                           [OP_NEGATE... OP_ABSOLUTE] = 1,
                                           [OP_MULTIPLY] = 2,
                                           [OP_MULTIPLY_ADD] = 3,
                                           [OP_DIVIDE... OP_XOR] = 2,
                                           [OP_NOT] = 1,
                                           [OP_SHIFT_LEFT... OP_SHIFT_RIGHT] = 2,
                                           [OP_EXTRACT_BITS] = 3,
                                           [OP_INSERT_BITS] = 4,
                                           [OP_COUNT_BITS] = 1,
                                           [OP_COMPARE] = 2,
                                           [OP_SELECT] = 3,
                                           [OP_WARP_BARRIER] = 1,
                                           [OP_SHUFFLE] = 3,
                                           [OP_VOTE... OP_ELECT] = 1};
    enum ptx_op op = statement->mnemonic->op;
    if ((op == OP_LOAD || op == OP_STORE || op == OP_ATOMIC) && !address_of(statement))
        return OP_UNKNOWN;
    if (input_count < least_inputs[op])
        return OP_UNKNOWN;
    bool is_packing = input_count > least_inputs[op] + (size_t)(op == OP_COMPARE) ||
                      (statement->operand_count && statement->operands->kind == OPERAND_VECTOR);
    return op_is_pure(op) && is_packing ? OP_PURE : op;
}

void lower_instruction(struct lowering *lowering) {
    const struct ptx_statement *statement = lowering->statement;
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    const struct ptx_operand *address = address_of(statement);
    if (address && mnemonic->space == SPACE_PARAMETER && address->kind == OPERAND_VARIABLE) {
        access_parameter(lowering, address, &statement->operands[mnemonic->op == OP_STORE]);
        return;
    }
    struct sources sources;
    sources.count = 0;
    bool writes = ptx_has_result(statement);
    if (address)
        sources.items[sources.count++] = lower_word(lowering, address);
    for (uint32_t i = writes + (address != NULL); i < statement->operand_count; i++)
        gather(lowering, &statement->operands[i], &sources);
    uint32_t node =
        add_node(lowering, op_of(statement, sources.count), sources.items, sources.count);
    if (address && address->has_offset)
        lowering->flow->nodes.items[node].number = address->number;
    if (writes)
        lower_results(lowering, statement->operands, node);
}
