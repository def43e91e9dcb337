/* The checks around barriers, warp calls, fences, atomics and a thread's ways out. */
#include "sanitize/watching.h"

enum {
    BARRIER_SERIALS = 1 << 10
};

static uint32_t site_of(struct copy *copy, const struct ptx_statement *statement) {
    return site_number(copy->sites, copy->origins, statement, NULL);
}

/* An aligned barrier may hang when lanes of a warp part before it. The other kind counts threads.
 */
static void emit_unaligned(struct copy *copy, const struct ptx_statement *barrier) {
    struct ptx_mnemonic mnemonic = *barrier->mnemonic;
    const char *rest = strchr(mnemonic.text, '.');
    const char *aligned = rest ? strstr(rest, ".aligned") : NULL;
    if (rest && !runs_in_lockstep(copy->plan))
        mnemonic.text = aligned ? kept_text(copy, "barrier%.*s%s", (int)(aligned - rest), rest,
                                            aligned + strlen(".aligned"))
                                : kept_text(copy, "barrier%s", rest);
    struct ptx_statement changed = *barrier;
    changed.mnemonic = &mnemonic;
    emit_statement(copy, &changed);
}

static void emit_barrier(struct copy *copy, const struct ptx_statement *barrier) {
    uint32_t site = site_of(copy, barrier);
    const char *code =
        number_text(copy, site % (1U << SITE_BITS) |
                              (ptx_has(barrier->mnemonic, MOD_ALIGNED) ? ALIGNED_BARRIER : 0) |
                              copy->sites->barriers++ % BARRIER_SERIALS << BARRIER_SERIAL_SHIFT);
    const char *count = new_temporary(copy, WIDTH_32);
    emit_runtime_call(copy, (struct runtime_call){OFTEN, "arrive", "ti", {code}, one_word(count)});
    emit_unaligned(copy, barrier);
    emit_runtime_call(
        copy, (struct runtime_call){
                  OFTEN, "depart", "tiii", {code, number_text(copy, site), count}, CLOCK_WORDS});
}

/* `lanes` are those that take part, or null for all 32. */
static void emit_with_lanes(struct copy *copy, const struct ptx_statement *original,
                            const struct ptx_statement *call, const char *lanes) {
    if (original->mnemonic->op == OP_SHUFFLE)
        emit_shuffle_taint(copy, original, lanes);
    emit_statement(copy, call);
    if (original->mnemonic->op == OP_WARP_BARRIER) {
        emit_runtime_call(copy,
                          (struct runtime_call){OFTEN,
                                                "sync_warp",
                                                "iiii",
                                                {lanes ? operand_text(copy, call->operands) : "-1",
                                                 lanes ? lanes : "-1", "%gw_time", "%gw_flags"},
                                                {{"%gw_time", "%gw_flags"}, 2}});
        emit(copy, "mov.b32 %%gw_warp_time, %%gw_time;");
    } else {
        emit(copy, "or.b32 %%gw_flags, %%gw_flags, %d;", HAS_MET_LANES | HAS_NEWS);
    }
}

static void emit_warp_call(struct copy *copy, const struct ptx_statement *call) {
    if (marks_of(copy->plan, call) & MARK_WHOLE_WARP) {
        emit_with_lanes(copy, call, call, NULL);
        return;
    }
    const struct ptx_operand *given = &call->operands[call->operand_count - 1];
    const char *mask = operand_text(copy, given);
    const char *apart = new_label(copy);
    const char *done = new_label(copy);
    /* The lanes decide as one, as some would wait for the others. */
    const char *here = new_temporary(copy, WIDTH_32);
    emit(copy, "activemask.b32 %s;", here);
    emit_branch_if(copy, apart, "ne.u32", here, UINT32_MAX);
    const char *is_full = emit_value(copy, WIDTH_PREDICATE, "setp.eq.u32", "%s, %s", here, mask);
    emit(copy, "@!%s bra %s;",
         emit_value(copy, WIDTH_PREDICATE, "vote.sync.all.pred", "%s, -1", is_full), apart);
    emit_with_lanes(copy, call, call, NULL);
    emit(copy, "bra %s;\n%s:", done, apart);

    const char *usable = new_temporary(copy, WIDTH_32);
    const char *lanes = new_temporary(copy, WIDTH_32);
    emit_runtime_call(copy, (struct runtime_call){RARE,
                                                  "meet",
                                                  "tii",
                                                  {mask, number_text(copy, site_of(copy, call))},
                                                  {{usable, lanes}, 2}});
    struct ptx_statement changed = *call;
    changed.is_guarded = false;
    changed.operands =
        arena_copy(&copy->names, call->operands, call->operand_count * sizeof *given);
    changed.operands[call->operand_count - 1] =
        (struct ptx_operand){OPERAND_EXPRESSION, .text = usable};
    emit_with_lanes(copy, call, &changed, lanes);
    emit(copy, "%s:", done);
}

/* Any other atomic is taken to let go of it. */
static void emit_lock_state(struct copy *copy, const struct ptx_statement *atomic) {
    emit(copy, "and.b32 %%gw_flags, %%gw_flags, %d;", ~LOCK_BITS);
    if (!(marks_of(copy->plan, atomic) & MARK_TAKES_LOCK) ||
        atomic->operands->kind != OPERAND_REGISTER)
        return;
    struct ordering ordering = ordering_of(atomic);
    bool fences =
        ptx_has(atomic->mnemonic, MOD_ACQUIRE) || strstr(atomic->mnemonic->text, ".acq_rel");
    const char *won = emit_value(copy, WIDTH_PREDICATE,
                                 kept_text(copy, "setp.eq.b%u", atomic->mnemonic->type.bits),
                                 "%s, 0", atomic->operands->text);
    emit(copy, "@%s or.b32 %%gw_flags, %%gw_flags, %d;", won,
         !fences                 ? KIND_UNFENCED
         : ordering.is_for_block ? KIND_FENCED_BLOCK
                                 : KIND_FENCED_GPU);
}

/* Anything but a plain fence or a read tells other threads how far this one has come. */
static void emit_signal(struct copy *copy, const struct ptx_statement *statement,
                        struct ordering ordering) {
    enum ptx_op op = statement->mnemonic->op;
    if (!(ordering.is_atomic || ordering.releases) || op == OP_HINT || op == OP_LOAD ||
        (copy->origins->function->is_kernel && !(copy->plan->kernel_needs & NEEDS_OWN_NUMBER)))
        return;
    const char *done = new_label(copy);
    emit_branch_if(copy, done, "eq.u32",
                   emit_value(copy, WIDTH_32, "and.b32", "%%gw_flags, %d", HAS_NEWS), 0);
    emit_runtime_call(copy, (struct runtime_call){RARE, "signal", "t", .result = CLOCK_WORDS});
    emit(copy, "%s:", done);
}

static void emit_ordered(struct copy *copy, const struct ptx_statement *statement,
                         struct ordering ordering) {
    if (ordering.closes_group || ordering.waits)
        emit_runtime_call(
            copy, (struct runtime_call){
                      OFTEN,
                      "copies",
                      "tii",
                      {number_text(copy, ordering.closes_group),
                       number_text(copy, ordering.waits ? ordering.groups_left : ALL_GROUPS)},
                      NO_RESULT});
    if (ordering.releases)
        emit_runtime_call(
            copy,
            (struct runtime_call){
                RARE, "release", "ti", {number_text(copy, !ordering.is_for_block)}, CLOCK_WORDS});
    emit_signal(copy, statement, ordering);
    if (ordering.acquires)
        emit_runtime_call(copy, (struct runtime_call){OFTEN, "acquire", .types = "t"});
    emit_accesses_watch(copy, statement);
    emit_tested(copy, statement);
    if (ordering.is_atomic)
        emit_lock_state(copy, statement);
}

static void emit_excuses(struct copy *copy, const struct ptx_statement *statement) {
    for (unsigned side = 0; statement->is_guarded && side < 2; side++) {
        unsigned marks = marks_of(copy->plan, statement) >> side * OTHER_SIDE_SHIFT;
        unsigned excuses = (marks & MARK_LEAVES_BARRIERS ? EXCUSED_FROM_BARRIERS : 0) |
                           (marks & MARK_LEAVES_WARP ? EXCUSED_FROM_WARP : 0);
        const struct ptx_operand *guard = &statement->operands[-1];
        if (excuses)
            emit(copy, "@%s%s or.b32 %%gw_flags, %%gw_flags, %u;",
                 !guard->prefix == !side ? "" : "!", guard->text, excuses);
    }
}

/* Lanes that return early must not wait at the kernel's end for those at a barrier. */
static const struct ptx_statement *way_out(const struct copy *copy,
                                           const struct ptx_statement *statement) {
    if (statement->mnemonic->op == OP_BRANCH && copy->plan->state_bytes &&
        statement->operand_count && statement->operands->kind == OPERAND_LABEL) {
        const struct ptx_statement *end =
            copy->statements + copy->origins->function->statements.count;
        for (statement = copy->statements + statement->operands->number;
             statement < end && statement->kind != STATEMENT_INSTRUCTION;)
            statement++;
        if (statement == end || statement->is_guarded)
            return NULL;
    }
    enum ptx_op op = statement->mnemonic->op;
    return op == OP_RETURN || op == OP_EXIT ? statement : NULL;
}

void emit_watched(struct copy *copy, const struct ptx_statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION) {
        emit_statement(copy, statement);
        return;
    }
    emit_excuses(copy, statement);
    const struct ptx_statement *end = way_out(copy, statement);
    struct ordering ordering = marked_ordering(copy->plan, statement);
    if (copied_callee(copy->plans, statement)) {
        emit_call(copy, statement);
        return;
    }
    if (!end && (!copy->plan->is_watched || ordering_is_plain(ordering))) {
        emit_accesses_watch(copy, statement);
        emit_tested(copy, statement);
        return;
    }
    const char *skipped = new_label(copy);
    emit_guard_branch(copy, statement, skipped);
    if (end) {
        emit_thread_end(copy, end->mnemonic->op == OP_EXIT);
        emit(copy, "%s;", end->mnemonic->op == OP_EXIT ? "exit" : "ret");
    } else if (ordering.is_barrier) {
        emit_barrier(copy, statement);
    } else if (ordering.is_warp_call) {
        emit_warp_call(copy, statement);
    } else {
        emit_ordered(copy, statement, ordering);
    }
    emit(copy, "%s:", skipped);
}
