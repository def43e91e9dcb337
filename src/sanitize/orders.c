/* Source: NVIDIA's PTX ISA 9.0, chapters 8 and 9.7.13. */
#include "sanitize/orders.h"

#include "ptx/flow.h"

static struct ordering of_access(const struct ptx_mnemonic *mnemonic) {
    const char *name = mnemonic->text;
    bool both = strstr(name, ".acq_rel");
    bool reads = mnemonic->op == OP_LOAD || mnemonic->op == OP_ATOMIC;
    bool is_atomic = (mnemonic->op != OP_LOAD && mnemonic->op != OP_STORE) ||
                     ptx_has(mnemonic, MOD_RELAXED) || ptx_has(mnemonic, MOD_ACQUIRE) ||
                     ptx_has(mnemonic, MOD_RELEASE);
    return (struct ordering){.is_atomic = is_atomic,
                             .is_volatile = strstr(name, ".volatile") || strstr(name, ".cg.") ||
                                            strstr(name, ".cv."),
                             .releases = both || ptx_has(mnemonic, MOD_RELEASE),
                             .acquires = is_atomic && reads,
                             .is_for_block = strstr(name, ".cta")};
}

static struct ordering of_copy(const struct ptx_statement *statement) {
    const char *name = statement->mnemonic->text;
    /* The barrier ends its phase only when the copies are over. */
    if (starts_with(name, "cp.async.mbarrier"))
        return (struct ordering){
            .closes_group = true, .waits = true, .releases = true, .is_for_block = true};
    bool is_for_all = starts_with(name, "cp.async.wait_all");
    bool is_for_some = starts_with(name, "cp.async.wait_group") && statement->operand_count;
    return (struct ordering){.closes_group = is_for_all || starts_with(name, "cp.async.commit"),
                             .waits = is_for_all || is_for_some,
                             .groups_left =
                                 is_for_some ? (uint32_t)statement->operands->number : 0};
}

/* The heap hands one thread's memory on to another. */
static struct ordering of_call(const struct ptx_statement *call) {
    const struct ptx_function *callee = called_function(call);
    const char *name = callee && !callee->has_body ? callee->name : NULL;
    return (struct ordering){.releases = same_text(name, "free"),
                             .acquires = same_text(name, "malloc")};
}

struct ordering ordering_of(const struct ptx_statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return (struct ordering){0};
    const struct ptx_mnemonic *mnemonic = statement->mnemonic;
    const char *name = mnemonic->text;
    switch (mnemonic->op) {
    case OP_LOAD:
    case OP_STORE:
    case OP_ATOMIC:
        return of_access(mnemonic);
    case OP_EFFECT:
        return starts_with(name, "red.") ? of_access(mnemonic) : of_copy(statement);
    case OP_HINT:
        return (struct ordering){.releases =
                                     (starts_with(name, "membar") || starts_with(name, "fence")) &&
                                     !strstr(name, ".proxy"),
                                 .is_for_block = strstr(name, ".cta")};
    case OP_BARRIER:
        if (instruction_traits(statement) & HAS_BARRIER)
            return (struct ordering){.is_barrier = true};
        return (struct ordering){
            .releases = true, .acquires = !ptx_has(mnemonic, MOD_ARRIVE), .is_for_block = true};
    case OP_HANDSHAKE:
        return (struct ordering){.releases =
                                     strstr(name, ".arrive") || strstr(name, ".complete_tx"),
                                 .acquires = strstr(name, "wait"),
                                 .is_for_block = !strstr(name, "cluster")};
    case OP_CALL:
        return of_call(statement);
    default:
        return (struct ordering){.is_warp_call = op_is_warp_wide(mnemonic->op) &&
                                                 ptx_has(mnemonic, MOD_SYNC) &&
                                                 statement->operand_count};
    }
}
