#include "sanitize/watching.h"

enum {
    MOST_INLINED = 64 /* each adds some 40 ms to the compile */
};

static const struct ptx_statement *emit_next(struct copy *copy, const struct ptx_statement *at) {
    copy->depth += (uint32_t)ptx_brace_step(at);
    if (joins_stretch(copy, at))
        return emit_stretch(copy, at);
    if (copy->plan->marks)
        emit_watched(copy, at);
    else if (copied_callee(copy->plans, at))
        emit_call(copy, at);
    else
        emit_tested(copy, at);
    return at + 1;
}

static void emit_statements(struct copy *copy) {
    /* The first and last statements are its braces. */
    const struct ptx_statement *at = copy->statements + 1;
    const struct ptx_statement *end =
        copy->statements + copy->origins->function->statements.count - 1;
    while (at < end &&
           (at->kind == STATEMENT_LOCATION || (at->kind == STATEMENT_TEXT && !ptx_brace_step(at))))
        at = emit_next(copy, at);
    if (copy->plan->marks)
        emit_thread_start(copy, at);
    while (at < end)
        at = emit_next(copy, at);
    /* A function may run off its end. */
    if (copy->plan->marks)
        emit_thread_end(copy, false);
    if (copy->slow_paths.length)
        emit(copy, "bra $gw_end;\n%s$gw_end:", text_view(&copy->slow_paths));
}

/* Gives how many calls of the runtime it has that could be inlined. */
static uint32_t write_body(struct function_plan *plans, const struct ptx_function *function,
                           struct sites *sites, const struct runtime *runtime, bool inlines,
                           struct text *out) {
    AUTO_TEXT body = {0};
    struct copy copy = {.plans = plans,
                        .plan = &plans[function->number],
                        .origins = &plans[function->number].origins,
                        .statements = function->statements.items,
                        .sites = sites,
                        .runtime = runtime,
                        .out = &body,
                        .depth = 1,
                        .inlines = inlines};
    products_init(&copy);
    taints_init(&copy);
    emit_first_bounds(&copy);
    emit_statements(&copy);
    text_add(out, "\n{\n");
    emit_declarations(&copy, out);
    if (copy.plan->marks)
        emit_thread_declarations(&copy, out);
    text_add(out, "%s%s}\n", text_view(&copy.setup), text_view(&body));
    text_deinit(&copy.slow_paths);
    text_deinit(&copy.setup);
    number_map_deinit(&copy.products);
    number_map_deinit(&copy.taints);
    arena_deinit(&copy.names);
    return copy.runtime_calls;
}

void emit_body(struct function_plan *plans, const struct ptx_function *function,
               struct sites *sites, const struct runtime *runtime, struct text *out) {
    AUTO_TEXT with_calls = {0};
    uint32_t calls = write_body(plans, function, sites, runtime, false, &with_calls);
    if (calls && calls <= MOST_INLINED && function->is_kernel)
        write_body(plans, function, sites, runtime, true, out);
    else
        text_append(out, with_calls.bytes, with_calls.length);
}
