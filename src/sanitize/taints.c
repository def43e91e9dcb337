/* Reading an absent lane is common, and harmless where the value is then dropped. So each register
 * that a shuffle's result can reach gets a second one, and only a store is reported. */
#include "sanitize/watching.h"

enum {
    MOST_TAINTS = 1024,
    MOST_PASSES = 8
};

static const char *taint_of(const struct copy *copy, const struct ptx_operand *operand) {
    uint64_t found =
        operand->kind == OPERAND_REGISTER ? number_map_get(&copy->taints, operand->index) : 0;
    return (const char *)(uintptr_t)found; // NOLINT(performance-no-int-to-ptr)
}

/* Comparing, and masking with a variable, are how code drops a value. */
static bool passes_taint(const struct ptx_statement *statement) {
    enum ptx_op op = statement->mnemonic->op;
    return op_is_pure(op) && op != OP_COMPARE &&
           (op != OP_AND ||
            statement->operands[statement->operand_count - 1].kind == OPERAND_INTEGER);
}

/* Calls `visit` for the taint of each source. Gives whether there is any. */
static bool each_source_taint(struct copy *copy, const struct ptx_statement *statement,
                              void (*visit)(struct copy *, const char *, const char *),
                              const char *sum) {
    bool found = false;
    for (uint32_t i = 1; i < statement->operand_count; i++) {
        struct elements sources = elements_of(&statement->operands[i]);
        each_item (source, &sources) {
            const char *taint = taint_of(copy, source);
            found |= taint != NULL;
            if (taint && visit)
                visit(copy, sum, taint);
        }
    }
    return found;
}

static bool is_shuffle(const struct ptx_statement *statement) {
    return is_instruction(statement, OP_SHUFFLE) && statement->operand_count == 5;
}

static bool gives_taint(struct copy *copy, const struct ptx_statement *statement) {
    if (is_shuffle(statement))
        return !(marks_of(copy->plan, statement) & MARK_WHOLE_WARP) ||
               taint_of(copy, &statement->operands[1]);
    return passes_taint(statement) && each_source_taint(copy, statement, NULL, NULL);
}

static void spread_taints(struct copy *copy) {
    each_item (statement, &copy->origins->function->statements) {
        uint32_t count;
        const struct ptx_operand *results = results_of(statement, &count);
        if (!count || !gives_taint(copy, statement))
            continue;
        for (uint32_t i = 0; i < count && copy->taints.count < MOST_TAINTS; i++) {
            if (results[i].kind != OPERAND_REGISTER || taint_of(copy, &results[i]) ||
                width_of(&results[i]) == WIDTH_PREDICATE)
                continue;
            const char *taint = new_temporary(copy, WIDTH_32);
            *number_map_at(&copy->taints, results[i].index) = (uintptr_t)taint;
            text_add(&copy->setup, "mov.b32 %s, 0;\n", taint);
        }
    }
}

void taints_init(struct copy *copy) {
    size_t before = SIZE_MAX;
    for (int pass = 0; copy->plan->is_watched && copy->plan->needs & NEEDS_WARP_STATE &&
                       pass < MOST_PASSES && before != copy->taints.count;
         pass++) {
        before = copy->taints.count;
        spread_taints(copy);
    }
}

static void emit_maximum(struct copy *copy, const char *sum, const char *taint) {
    emit(copy, "max.u32 %s, %s, %s;", sum, sum, taint);
}

static const char *or_clean(const char *taint) {
    return taint ? taint : "0";
}

static const char *emit_source_taint(struct copy *copy, const struct ptx_statement *statement) {
    const struct ptx_operand *operands = statement->operands;
    if (statement->mnemonic->op == OP_SELECT && statement->operand_count == 4)
        return emit_value(copy, WIDTH_32, "selp.b32", "%s, %s, %s",
                          or_clean(taint_of(copy, &operands[1])),
                          or_clean(taint_of(copy, &operands[2])), operand_text(copy, &operands[3]));
    const char *sum = emit_value(copy, WIDTH_32, "mov.b32", "0");
    each_source_taint(copy, statement, emit_maximum, sum);
    return sum;
}

static void emit_store_test(struct copy *copy, const struct ptx_statement *store,
                            const char *address_taint) {
    const char *done = new_label(copy);
    emit_guard_branch(copy, store, done);
    const char *taint = emit_source_taint(copy, store);
    if (address_taint)
        emit_maximum(copy, taint, address_taint);
    emit_branch_if(copy, done, "eq.u32", taint, 0);
    const char *site = number_text(copy, site_number(copy->sites, copy->origins, store, NULL));
    emit_runtime_call(copy,
                      (struct runtime_call){RARE, "stores_taint", "tii", {taint, site}, NO_RESULT});
    emit(copy, "%s:", done);
}

void emit_taint(struct copy *copy, const struct ptx_statement *statement) {
    if (!copy->taints.count || statement->kind != STATEMENT_INSTRUCTION || is_shuffle(statement))
        return;
    struct accesses accesses = accesses_of(statement);
    if (accesses.may_be_skipped && accesses.count && accesses.items->kind != ACCESS_READ &&
        access_is_watched(copy, accesses.items) &&
        (taint_of(copy, accesses.items->address) || each_source_taint(copy, statement, NULL, NULL)))
        emit_store_test(copy, statement, taint_of(copy, accesses.items->address));
    uint32_t count;
    const struct ptx_operand *results = results_of(statement, &count);
    const char *taint = NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!taint_of(copy, &results[i]))
            continue;
        taint = taint ? taint : passes_taint(statement) ? emit_source_taint(copy, statement) : "0";
        emit(copy, "%smov.b32 %s, %s;", guard_prefix(copy, statement), taint_of(copy, &results[i]),
             taint);
    }
}

void emit_shuffle_taint(struct copy *copy, const struct ptx_statement *shuffle, const char *lanes) {
    uint32_t count;
    const char *taint = is_shuffle(shuffle) ? taint_of(copy, results_of(shuffle, &count)) : NULL;
    if (!taint)
        return;
    const char *source = taint_of(copy, &shuffle->operands[1]);
    const char *operand = operand_text(copy, &shuffle->operands[2]);
    const char *limits = operand_text(copy, &shuffle->operands[3]);
    const struct ptx_mnemonic *mnemonic = shuffle->mnemonic;
    enum shuffle_mode mode = ptx_has(mnemonic, MOD_UP)     ? SHUFFLE_UP
                             : ptx_has(mnemonic, MOD_DOWN) ? SHUFFLE_DOWN
                             : ptx_has(mnemonic, MOD_BFLY) ? SHUFFLE_BUTTERFLY
                                                           : SHUFFLE_INDEX;
    if (lanes)
        emit_runtime_call(
            copy, (struct runtime_call){
                      RARE,
                      "shuffled",
                      "iiiiii",
                      {lanes, number_text(copy, mode), operand, limits, or_clean(source),
                       number_text(copy, site_number(copy->sites, copy->origins, shuffle, NULL))},
                      one_word(taint)});
    else if (source)
        emit(copy, "%s %s, %s, %s, %s, -1;", mnemonic->text, taint, source, operand, limits);
    else
        emit(copy, "mov.b32 %s, 0;", taint);
}
