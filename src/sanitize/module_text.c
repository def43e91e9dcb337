/* The PTX of a module with its twins, and of the twins that stand alone. */

#include "binary/demangle.h"
#include "binary/gpu_image.h"
#include "sanitize/rewriting.h"

enum {
    REGISTER_UNIT = 8,
    FULL_OCCUPANCY_REGISTERS = 32,
    WATCHING_REGISTERS = 28,
    MOST_FOR_ANY_BLOCK = 64,
    MOST_REGISTERS = 255,

    /* Each twin that stands alone repeats the functions that it calls. */
    MOST_DETACHED_BYTES = 256 << 20
};

/* As many threads must fit on the GPU as before: a launch, or a barrier over the grid, may rely on
 * that. Registers are handed out in units, so the rest of the last one is free. The checks of
 * threads need more, and get them unless the kernel waits for other blocks. Gives 0 for no limit.
 */
static uint64_t register_limit(const struct rewriting *rewriting,
                               const struct ptx_function *function, bool is_twin) {
    const struct function_plan *plan = &rewriting->plans.items[function->number];
    uint64_t used =
        (uint64_t)json_integer_value(json_object_get(rewriting->registers, function->name));
    bool is_watched = is_twin && plan->is_watched;
    if (!used)
        return !is_watched || function->most_threads ? 0
               : plan->waits_for_blocks              ? FULL_OCCUPANCY_REGISTERS
                                                     : MOST_FOR_ANY_BLOCK;
    uint64_t limit =
        round_up(used < FULL_OCCUPANCY_REGISTERS ? FULL_OCCUPANCY_REGISTERS : used, REGISTER_UNIT);
    uint64_t wanted = round_up(used + WATCHING_REGISTERS, REGISTER_UNIT);
    wanted = wanted < MOST_FOR_ANY_BLOCK ? wanted : MOST_FOR_ANY_BLOCK;
    return is_watched && !plan->waits_for_blocks && wanted > limit ? wanted : limit;
}

static void add_register_limit(const struct rewriting *rewriting,
                               const struct ptx_function *function, bool is_twin,
                               struct text *out) {
    uint64_t limit = function->is_kernel ? register_limit(rewriting, function, is_twin) : 0;
    AUTO_FREE char *attributes =
        format_text("%.*s", (int)function->attributes.size, function->attributes.data);
    if (limit && limit < MOST_REGISTERS && !strstr(attributes, ".maxnreg"))
        text_add(out, " .maxnreg %d", (int)limit);
}

static void add_checked_head(const struct rewriting *rewriting, const struct ptx_function *function,
                             struct text *out) {
    const struct origins *origins = &rewriting->plans.items[function->number].origins;
    text_add(out, "%s ", function->is_kernel ? ".visible .entry" : ".func");
    ptx_print_parameters(&function->results, out);
    text_add(out, "%s" CHECKED_SUFFIX "(", function->name);
    each_item (parameter, &function->parameters)
        text_add(out, "%.*s, ", (int)(*parameter)->text.size, (*parameter)->text.data);
    text_add(out, ".param .align 8 .b8 " CHECKS_PARAMETER "[%zu]) %.*s",
             checks_parameter_size(origins->slots.count), (int)function->attributes.size,
             function->attributes.data);
    add_register_limit(rewriting, function, true, out);
}

/* The function and its copy must share its variables, as one kernel may call both. */
static void hoist_variables(struct ptx_function *function, struct text *out) {
    each_item (statement, &function->statements) {
        if (statement->kind != STATEMENT_TEXT || function->is_kernel ||
            !(bytes_start_with(statement->text, ".shared") ||
              bytes_start_with(statement->text, ".global")))
            continue;
        ptx_print_statement(statement, out);
        text_add(out, "\n");
        statement->text.size = 0;
    }
}

/* ptxas fuses nothing in a debug build, and must not start to. */
static void fix_rounding(struct ptx_module *module, struct ptx_function *function) {
    each_item (statement, &function->statements) {
        if (!may_be_fused(statement))
            continue;
        struct ptx_mnemonic *rounded =
            arena_copy(&module->arena, statement->mnemonic, sizeof *rounded);
        AUTO_FREE char *text = format_text("%.3s.rn%s", rounded->text, rounded->text + 3);
        rounded->text = arena_text(&module->arena, text, strlen(text));
        statement->mnemonic = rounded;
    }
}

static void add_original(struct rewriting *rewriting, const struct ptx_function *written,
                         struct text *out) {
    if (written->has_body)
        text_add(out, "%s", text_view(&rewriting->plans.items[written->number].hoisted));
    ptx_print_head(written, out);
    if (written->has_body)
        add_register_limit(rewriting, written, false, out);
    ptx_print_body(written, out);
    text_add(out, "\n");
}

static void add_copy(struct rewriting *rewriting, const struct ptx_function *written,
                     struct text *out) {
    const struct ptx_function *function = *written->definition;
    struct function_plan *plan = &rewriting->plans.items[function->number];
    if (!function->has_body || !plan->is_copied ||
        (!written->has_body &&
         (plan->declared_in == rewriting->module_count || function->is_kernel)))
        return;
    add_checked_head(rewriting, function, out);
    plan->declared_in = rewriting->module_count;
    if (written->has_body)
        emit_body(rewriting->plans.items, function, &rewriting->sites, &rewriting->runtime, out);
    else
        text_add(out, ";\n");
}

/* A debugger's tables name labels that the twins repeat. Without them a debug build is also
 * optimised, and keeps its lines. */
static void add_directive(const struct rewriting *rewriting, struct bytes text, struct text *out) {
    AUTO_FREE char *line = format_text("%.*s", (int)(text.size < 80 ? text.size : 80), text.data);
    char *debug = starts_with(line, ".target") ? strstr(line, "debug") : NULL;
    if (starts_with(line, ".section") && !strstr(line, ".debug_str"))
        return;
    if (debug) {
        while (debug > line && *debug != ',')
            debug--;
        text_add(out, "%.*s%s\n", (int)(debug - line), line,
                 strstr(debug, "debug") + strlen("debug"));
    } else if (starts_with(line, ".version")) {
        text_add(out, ".version %s\n", label_tenths(rewriting->version).text);
    } else {
        text_append(out, (const char *)text.data, text.size);
        text_add(out, "\n");
    }
}

static const struct item_summary *summary_of(const struct rewriting *rewriting,
                                             const struct ptx_item *item) {
    return &rewriting->summaries.items[item - rewriting->module.items.items];
}

static void add_if_detachable(struct rewriting *rewriting, struct function_plan *plan) {
    struct text *out = &rewriting->result->detached;
    SCOPED(dependencies_deinit) struct dependencies needed = {0};
    if (out->length > MOST_DETACHED_BYTES || !dependencies_init(&needed, plan->origins.function))
        return;
    ARRAY(const struct ptx_item *) items = {0};
    bool needs_more = false;
    each_item (item, &rewriting->module.items) {
        if (!dependencies_hold(&needed, item, summary_of(rewriting, item)))
            continue;
        *array_push(&items) = item;
        needs_more |= summary_of(rewriting, item)->names_symbol;
    }
    plan->detached_at = needs_more ? 0 : (uint32_t)out->length;
    rewriting->module_count++;
    for (size_t i = 0; !needs_more && i < items.count; i++) {
        const struct ptx_function *function = items.items[i]->function;
        if (!function)
            add_directive(rewriting, items.items[i]->text, out);
        if (function && !function->is_kernel)
            add_original(rewriting, function, out);
        if (function)
            add_copy(rewriting, function, out);
    }
    text_append(out, "", 1);
    free(items.items);
}

static void add_whole_module(struct rewriting *rewriting, struct text *out) {
    rewriting->module_count++;
    each_item (item, &rewriting->module.items) {
        const struct ptx_function *function = item->function;
        if (summary_of(rewriting, item)->role == ITEM_HEAD)
            continue;
        if (!function)
            add_directive(rewriting, item->text, out);
        if (function)
            add_original(rewriting, function, out);
        if (function &&
            !(function->has_body && rewriting->plans.items[function->number].detached_at))
            add_copy(rewriting, function, out);
    }
}

void add_modules(struct rewriting *rewriting) {
    struct rewritten *result = rewriting->result;
    bool may_detach = rewriting->may_detach;
    each_item (item, &rewriting->module.items) {
        struct ptx_function *function = item->function;
        *array_push(&rewriting->summaries) = item_summary(item, &rewriting->module.arena);
        may_detach &= summary_of(rewriting, item)->role != ITEM_ALIAS;
        if (summary_of(rewriting, item)->role == ITEM_HEAD)
            add_directive(rewriting, item->text, &result->head);
        if (function && rewriting->module.is_debug)
            fix_rounding(&rewriting->module, function);
        if (function && function->has_body && rewriting->plans.items[function->number].is_copied)
            hoist_variables(function, &rewriting->plans.items[function->number].hoisted);
    }
    add_runtime(&rewriting->runtime, &result->head);
    add_standard_calls(&rewriting->runtime, &result->standard_calls);
    /* No twin starts at 0. */
    text_append(&result->detached, "", 1);
    bool needs_whole = false;
    each_item (plan, &rewriting->plans) {
        if (!plan->is_copied || !plan->origins.function->is_kernel)
            continue;
        if (may_detach)
            add_if_detachable(rewriting, plan);
        needs_whole |= !plan->detached_at;
    }
    if (needs_whole)
        add_whole_module(rewriting, &result->ptx);
}
