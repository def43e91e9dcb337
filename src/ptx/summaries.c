/* What each function can do, with all that it calls. */
#include "ptx/flow.h"

const struct ptx_function *called_function(const struct ptx_statement *call) {
    uint32_t at = call->operand_count && call->operands[0].kind == OPERAND_LIST;
    return at < call->operand_count && call->operands[at].kind == OPERAND_NAME
               ? call->operands[at].name->function
               : NULL;
}

struct ptx_operand call_list(const struct ptx_statement *call, bool results) {
    bool has_results = call->operand_count && call->operands->kind == OPERAND_LIST;
    uint32_t at = results ? 0 : 1U + has_results;
    return at < call->operand_count && call->operands[at].kind == OPERAND_LIST
               ? call->operands[at]
               : (struct ptx_operand){.kind = OPERAND_LIST};
}

/* One that names how many threads take part is meant for a part of the block. */
static bool is_block_barrier(const struct ptx_statement *statement) {
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    return !ptx_has(mnemonic, MOD_ARRIVE) &&
           statement->operand_count == (ptx_has(mnemonic, MOD_RED) ? 3 : 1);
}

unsigned instruction_traits(const struct ptx_statement *statement) {
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    unsigned shared = mnemonic->space == SPACE_SHARED ? HAS_SHARED_MEMORY : 0;
    bool is_private = mnemonic->space == SPACE_PARAMETER || mnemonic->space == SPACE_LOCAL;
    switch (mnemonic->op) {
    case OP_BARRIER:
        return HAS_WORK | (is_block_barrier(statement) ? HAS_BARRIER : 0);
    case OP_LOAD:
    case OP_STORE:
        return shared | (mnemonic->space ? 0 : HAS_GENERIC_ACCESS) |
               (is_private || mnemonic->op == OP_LOAD ? 0 : HAS_WORK);
    case OP_ATOMIC:
        return HAS_WORK | HAS_OWN_VALUES |
               (ptx_has(mnemonic, MOD_CAS) || ptx_has(mnemonic, MOD_EXCH) ? HAS_LOCK : 0);
    case OP_UNKNOWN:
    case OP_MATRIX:
    case OP_HANDSHAKE:
    case OP_EXIT:
        return HAS_WORK | HAS_OWN_VALUES;
    case OP_EFFECT:
    case OP_CALL:
        return HAS_WORK;
    case OP_ACTIVE_MASK:
        return HAS_OWN_VALUES;
    default:
        return op_is_warp_wide(mnemonic->op) ? HAS_WORK | HAS_WARP_CALL : shared;
    }
}

struct call_edge {
    size_t caller;
    size_t callee;
};

typedef ARRAY(struct call_edge) call_edges;

static unsigned own_traits(const struct ptx_function *function, call_edges *calls) {
    unsigned traits = 0;
    each_item (statement, &function->statements) {
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        enum ptx_op op = statement->mnemonic->op;
        const struct ptx_function *callee = op == OP_CALL ? called_function(statement) : NULL;
        if (callee && callee->has_body)
            *array_push(calls) = (struct call_edge){function->number, callee->number};
        else
            traits |= instruction_traits(statement);
        if ((op == OP_MOVE || op == OP_CONVERT) && statement->operand_count == 2 &&
            statement->operands[1].kind == OPERAND_NAME)
            traits |= HAS_OWN_VALUES;
    }
    return traits;
}

static int compare_callees(const void *left, const void *right) {
    size_t a = ((const struct call_edge *)left)->callee;
    size_t b = ((const struct call_edge *)right)->callee;
    return (a > b) - (a < b);
}

struct function_summary *ptx_summarise(const struct ptx_module *module) {
    size_t count = module->functions.count;
    struct function_summary *summaries = allocate(count * sizeof *summaries);
    AUTO_FREE size_t *first_call = allocate(count * sizeof *first_call);
    call_edges calls = {0};
    ARRAY(size_t) changed = {0};
    for (size_t i = 0; i < count; i++) {
        summaries[i].traits = own_traits(module->functions.items[i], &calls);
        *array_push(&changed) = i;
    }
    if (calls.count)
        qsort(calls.items, calls.count, sizeof *calls.items, compare_callees);
    for (size_t i = calls.count; i--;) {
        first_call[calls.items[i].callee] = i;
        summaries[calls.items[i].callee].is_called |=
            calls.items[i].caller != calls.items[i].callee;
    }
    for (size_t next = 0; next < changed.count; next++) {
        size_t callee = changed.items[next];
        for (size_t i = first_call[callee]; i < calls.count && calls.items[i].callee == callee;
             i++) {
            unsigned *traits = &summaries[calls.items[i].caller].traits;
            if (summaries[callee].traits & ~*traits)
                *array_push(&changed) = calls.items[i].caller;
            *traits |= summaries[callee].traits;
        }
    }
    free(calls.items);
    free(changed.items);
    return summaries;
}
