/* Code that holds an access to its bounds, and reports one that breaks them. */
#include <inttypes.h>

#include "sanitize/copy.h"

bool access_needs_test(struct origins *origins, const struct access *access) {
    const struct ptx_operand *address = access->address;
    if (origin_of(origins, address) == ORIGIN_NUMBER)
        return false;
    if (address->kind != OPERAND_VARIABLE)
        return true;
    int64_t offset = access_offset(access);
    return access->space == address->variable->space &&
           (access->length || offset < 0 || offset % access->alignment ||
            (uint64_t)offset + access->bytes > address->variable->size);
}

struct span span_of(struct copy *copy, const struct access *access, const char *base) {
    const struct ptx_operand *address = access->address;
    bool is_variable = address->kind == OPERAND_VARIABLE;
    int64_t offset = access_offset(access);
    return (struct span){is_variable ? emit_value(copy, WIDTH_64, "mov.u64", "%s", base) : base,
                         !is_variable && width_of(address) != WIDTH_64,
                         address,
                         space_is_window(access->space),
                         offset,
                         (int64_t)((uint64_t)offset + access->bytes),
                         access->alignment,
                         offset};
}

/* How far the span starts into its bounds, in the 32 bits that a window has. */
static const char *emit_window_offset(struct copy *copy, const struct span *span,
                                      struct bounds_in bounds) {
    const char *base = span->base_is_narrow ? span->base : emit_narrow(copy, span->base);
    /* In this order, the first is the same for every thread and every turn of a loop. */
    const char *start = emit_value(copy, WIDTH_32, "sub.s32", "%s, %" PRId64,
                                   emit_narrow(copy, bounds.start), span->low);
    return emit_value(copy, WIDTH_32, "sub.s32", "%s, %s", base, start);
}

static const char *emit_wide_base(struct copy *copy, const struct span *span) {
    return span->base_is_narrow ? emit_value(copy, WIDTH_64, "cvt.u64.u32", "%s", span->base)
                                : span->base;
}

static const char *emit_and_aligned(struct copy *copy, const struct span *span,
                                    const char *so_far) {
    const char *low = span->base_is_narrow ? span->base : emit_narrow(copy, span->base);
    const char *rest = emit_value(copy, WIDTH_32, "and.b32", "%s, %u", low, span->alignment - 1);
    uint32_t wanted = (0U - (uint32_t)span->aligned_at) & (span->alignment - 1);
    return emit_value(copy, WIDTH_PREDICATE, "setp.eq.and.u32", "%s, %u, %s", rest, wanted, so_far);
}

/* `length` is a number, or a register of 64 bits. */
static const char *emit_fits(struct copy *copy, const struct span *span, struct bounds_in bounds,
                             const char *length, const char *so_far) {
    const char *spare = emit_value(copy, WIDTH_64, "sub.s64", "%s, %s", bounds.size, length);
    if (span->in_window) {
        const char *limit = emit_value(copy, WIDTH_64, "add.s64", "%s, 1", spare);
        limit = emit_value(copy, WIDTH_64, "max.s64", "%s, 0", limit);
        limit =
            emit_narrow(copy, emit_value(copy, WIDTH_64, "min.s64", "%s, %u", limit, UINT32_MAX));
        return emit_value(copy, WIDTH_PREDICATE, "setp.lt.and.u32", "%s, %s, %s",
                          emit_window_offset(copy, span, bounds), limit, so_far);
    }
    const char *base = emit_wide_base(copy, span);
    const char *first =
        emit_value(copy, WIDTH_64, "sub.s64", "%s, %" PRId64, bounds.start, span->low);
    const char *last = emit_value(copy, WIDTH_64, "add.s64", "%s, %s", first, spare);
    so_far =
        emit_value(copy, WIDTH_PREDICATE, "setp.ge.and.s64", "%s, %s, %s", base, first, so_far);
    return emit_value(copy, WIDTH_PREDICATE, "setp.le.and.s64", "%s, %s, %s", base, last, so_far);
}

const char *emit_true(struct copy *copy) {
    return emit_value(copy, WIDTH_PREDICATE, "mov.pred", "-1");
}

const char *emit_span_test(struct copy *copy, const struct span *span, const char *so_far) {
    AUTO_FREE char *length = format_text("%" PRId64, span->high - span->low);
    struct bounds_in bounds = emit_bounds(copy, span->pointer);
    return emit_fits(copy, span, bounds, length, emit_and_aligned(copy, span, so_far));
}

static const char *emit_address(struct copy *copy, const struct span *span,
                                struct bounds_in bounds) {
    if (!span->in_window)
        return emit_value(copy, WIDTH_64, "add.s64", "%s, %" PRId64, emit_wide_base(copy, span),
                          span->low);
    const char *offset =
        emit_value(copy, WIDTH_64, "cvt.s64.s32", "%s", emit_window_offset(copy, span, bounds));
    return emit_value(copy, WIDTH_64, "add.s64", "%s, %s", bounds.start, offset);
}

/* Gives a predicate that holds if the access is to be made. */
static const char *emit_judging(struct copy *copy, uint32_t site, const struct access *access,
                                const struct span *span, struct bounds_in bounds,
                                const char *length) {
#define ASK(bits, field, format, value)                                                            \
    emit(copy, "st.local.b" #bits " [" QUESTION "+%zu], " format ";",                              \
         offsetof(struct question, field), value)
    ASK(64, address, "%s", emit_address(copy, span, bounds));
    ASK(64, bounds.start, "%s", bounds.start);
    ASK(64, bounds.size, "%s", bounds.size);
    ASK(64, bytes, "%s", length);
    ASK(64, tally, "%s", emit_checks_field(copy, offsetof(struct checks_parameter, tally)));
    const char *key = emit_checks_field(copy, offsetof(struct checks_parameter, kernel_key));
    ASK(64, key, "%s", emit_value(copy, WIDTH_64, "or.b64", "%s, %u", key, site));
    ASK(32, alignment, "%u", access->alignment);
    ASK(32, kind, "%u", access->kind);
#undef ASK
    emit(copy,
         "{ .param .b64 gw_asked; st.param.b64 [gw_asked], %s; call gpuwhy_judge, (gw_asked); }",
         emit_value(copy, WIDTH_64, "cvta.local.u64", QUESTION));
    const char *answer = emit_value(copy, WIDTH_32, "ld.local.b32", "[" QUESTION "+%zu]",
                                    offsetof(struct question, is_made));
    return emit_value(copy, WIDTH_PREDICATE, "setp.ne.u32", "%s, 0", answer);
}

void emit_unless_idle(struct copy *copy, const struct access *access, const char *passed) {
    if (access->ignored)
        emit(copy, "@%s%s bra %s;", access->ignored->prefix ? "!" : "", access->ignored->text,
             passed);
    if (access->length)
        emit_branch_if(copy, passed, "eq.u32", access->length->text, 0);
    if (access->lanes)
        emit_branch_if(copy, passed, "ge.u32", emit_value(copy, WIDTH_32, "mov.u32", "%%laneid"),
                       access->lanes);
}

static void emit_zeros(struct copy *copy, const struct ptx_statement *statement) {
    static const char *const moves[WIDTHS + 1] = {NULL, "mov.b16", "mov.b32", "mov.b64", NULL};
    uint32_t count;
    const struct ptx_operand *results = results_of(statement, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (results[i].kind == OPERAND_REGISTER && statement->mnemonic->vector_length == count &&
            moves[width_of(&results[i])])
            emit(copy, "%s %s, 0;", moves[width_of(&results[i])], results[i].text);
        emit_no_bounds(copy, &results[i]);
    }
}

/* `skipped` is the label after the statement, or null if it must run. */
static void emit_access_test(struct copy *copy, const struct ptx_statement *statement,
                             const struct access *access, const char *skipped) {
    const char *passed = new_label(copy);
    emit_guard_branch(copy, statement, passed);
    const char *length = access->length
                             ? emit_value(copy, WIDTH_64, "cvt.u64.u32", "%s", access->length->text)
                             : emit_value(copy, WIDTH_64, "mov.b64", "%u", access->bytes);
    emit_unless_idle(copy, access, passed);
    struct span span = span_of(copy, access, access->address->text);
    struct bounds_in bounds = emit_bounds(copy, span.pointer);
    const char *is_aligned = emit_and_aligned(copy, &span, emit_true(copy));
    emit(copy, "@%s bra %s;", emit_fits(copy, &span, bounds, length, is_aligned), passed);

    uint32_t site = site_number(copy->sites, copy->origins, statement, access);
    const char *is_made = emit_judging(copy, site, access, &span, bounds, length);
    if (skipped) {
        emit(copy, "@%s bra %s;", is_made, passed);
        emit_zeros(copy, statement);
        emit(copy, "bra %s;", skipped);
    }
    emit(copy, "%s:", passed);
}

void emit_tested(struct copy *copy, const struct ptx_statement *statement) {
    struct accesses accesses = accesses_of(statement);
    const char *skipped = NULL;
    for (size_t i = 0; i < accesses.count; i++) {
        if (!access_needs_test(copy->origins, &accesses.items[i]))
            continue;
        skipped = accesses.may_be_skipped ? new_label(copy) : NULL;
        emit_access_test(copy, statement, &accesses.items[i], skipped);
    }
    emit_statement(copy, statement);
    if (skipped)
        emit(copy, "%s:", skipped);
}
