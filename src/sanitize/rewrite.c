#include "sanitize/rewrite.h"

#include <jansson.h>

#include "base/embed.h"
#include "binary/demangle.h"
#include "binary/gpu_image.h"
#include "binary/ptx_sources.h"
#include "sanitize/plans.h"

EMBED(runtime_ptx, "runtime.ptx");

enum {
    REGISTER_UNIT = 8,
    FULL_OCCUPANCY_REGISTERS = 32,
    MOST_REGISTERS = 255,
    FIRST_WITH_DYNAMIC_SIZE = 41 /* the PTX version that has %dynamic_smem_size */
};

struct rewriting {
    struct ptx_module module;
    struct plans plans;
    struct sites sites;
    struct ptx_sources sources;
    json_t *registers; /* of each kernel in the cubin */
    struct rewritten *result;
    int version; /* of the PTX to write */
};

static void rewriting_deinit(struct rewriting *rewriting) {
    plans_deinit(&rewriting->plans);
    sites_deinit(&rewriting->sites);
    ptx_sources_deinit(&rewriting->sources);
    json_decref(rewriting->registers);
    ptx_module_deinit(&rewriting->module);
}

void rewritten_deinit(struct rewritten *result) {
    free(result->kernels.items);
    text_deinit(&result->names);
    text_deinit(&result->sites);
    text_deinit(&result->ptx);
}

/* As many threads must fit on the GPU as before: a launch, or a barrier over the grid, may rely on
 * that. Registers are handed out in units, so the rest of the last one is free. */
static void add_register_limit(const struct rewriting *rewriting,
                               const struct ptx_function *function, struct text *out) {
    json_int_t used = json_integer_value(json_object_get(rewriting->registers, function->name));
    AUTO_FREE char *attributes =
        format_text("%.*s", (int)function->attributes.size, function->attributes.data);
    json_int_t limit = (json_int_t)round_up((uint64_t)used, REGISTER_UNIT);
    limit = limit < FULL_OCCUPANCY_REGISTERS ? FULL_OCCUPANCY_REGISTERS : limit;
    if (used > 0 && limit < MOST_REGISTERS && function->is_kernel &&
        !strstr(attributes, ".maxnreg"))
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
    add_register_limit(rewriting, function, out);
}

static bool starts_stretch(struct origins *origins, const struct ptx_statement *statement) {
    struct accesses accesses = accesses_of(statement);
    return accesses.may_be_skipped && accesses.count && access_needs_test(origins, accesses.items);
}

static void add_checked_body(struct rewriting *rewriting, const struct ptx_function *function,
                             struct text *out) {
    AUTO_TEXT body = {0};
    struct copy copy = {.plans = rewriting->plans.items,
                        .origins = &rewriting->plans.items[function->number].origins,
                        .statements = function->statements.items,
                        .sites = &rewriting->sites,
                        .out = &body,
                        .depth = 1};
    products_init(&copy);
    emit_first_bounds(&copy);
    /* The first and last statements are its braces. */
    const struct ptx_statement *end = copy.statements + function->statements.count - 1;
    for (const struct ptx_statement *at = copy.statements + 1; at < end;) {
        copy.depth += (uint32_t)ptx_brace_step(at);
        if (starts_stretch(copy.origins, at))
            at = emit_stretch(&copy, at);
        else if (copied_callee(copy.plans, at))
            emit_call(&copy, at++);
        else
            emit_tested(&copy, at++);
    }
    text_add(out, "\n{\n");
    emit_declarations(&copy, out);
    text_append(out, body.bytes, body.length);
    /* A function may run off its end. */
    if (copy.slow_paths.length)
        text_add(out, "bra $gw_end;\n%s$gw_end:\n", text_view(&copy.slow_paths));
    text_add(out, "}\n");
    text_deinit(&copy.slow_paths);
    number_map_deinit(&copy.products);
    arena_deinit(&copy.names);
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

static void add_function(struct rewriting *rewriting, struct ptx_function *written,
                         struct text *out) {
    if (rewriting->module.is_debug)
        fix_rounding(&rewriting->module, written);
    if (written->has_body && rewriting->plans.items[written->number].is_copied)
        hoist_variables(written, out);
    ptx_print_head(written, out);
    if (written->has_body)
        add_register_limit(rewriting, written, out);
    ptx_print_body(written, out);
    text_add(out, "\n");
    const struct ptx_function *function = *written->definition;
    struct function_plan *plan = &rewriting->plans.items[function->number];
    if (!function->has_body || !plan->is_copied ||
        (!written->has_body && (plan->is_declared || function->is_kernel)))
        return;
    add_checked_head(rewriting, function, out);
    plan->is_declared = true;
    if (written->has_body)
        add_checked_body(rewriting, function, out);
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

static void add_module(struct rewriting *rewriting, struct text *out) {
    bool has_runtime = false;
    each_item (item, &rewriting->module.items) {
        if (item->function && !has_runtime)
            text_add(out, "%s", strstr(runtime_ptx, "\n.visible"));
        has_runtime |= item->function != NULL;
        if (item->function)
            add_function(rewriting, item->function, out);
        else
            add_directive(rewriting, item->text, out);
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(struct ptx_function *const *)a)->name,
                  (*(struct ptx_function *const *)b)->name);
}

/* Gives whether any has a twin. */
static bool list_kernels(struct rewriting *rewriting) {
    struct rewritten *result = rewriting->result;
    bool has_twins = false;
    if (rewriting->module.functions.count)
        qsort(rewriting->module.functions.items, rewriting->module.functions.count,
              sizeof(struct ptx_function *), compare_names);
    each_item (function, &rewriting->module.functions) {
        const struct function_plan *plan = &rewriting->plans.items[(*function)->number];
        const struct origins *origins = &plan->origins;
        if (!(*function)->is_kernel)
            continue;
        struct rewritten_kernel *kernel = array_push(&result->kernels);
        *kernel = (struct rewritten_kernel){
            .name = (uint32_t)result->names.length,
            .coverage = !plan->is_reached    ? COVERAGE_EXCLUDED
                        : plan->is_too_large ? COVERAGE_TOO_LARGE
                        : !plan->is_copied   ? COVERAGE_NO_ROOM
                        : plan->has_untraced ? COVERAGE_UNTRACED
                                             : COVERAGE_EXACT,
            .looks_up = plan->looks_up,
            .parameter_count = (uint32_t)(*function)->parameters.count,
            .checks_offset = (uint32_t)round_up(origins->parameter_bytes, sizeof(uint64_t)),
            .slot_count = (uint32_t)origins->slots.count};
        for (size_t i = 0; i < origins->slots.count; i++)
            kernel->slots[i] = slot_at(origins, i);
        text_append(&result->names, (*function)->name, strlen((*function)->name) + 1);
        has_twins |= plan->is_copied;
    }
    return has_twins;
}

/* Most PTX uses nothing that is new in its version, so an older driver can still compile it. */
static int version_to_write(const struct rewrite_input *input) {
    struct target target = {0};
    ptx_target(input->ptx, &target);
    if (input->newest_ptx && target.ptx_version > input->newest_ptx)
        return input->newest_ptx;
    return target.ptx_version < FIRST_WITH_DYNAMIC_SIZE ? FIRST_WITH_DYNAMIC_SIZE
                                                        : target.ptx_version;
}

static void note_registers(void *registers, const char *kernel, uint32_t count) {
    json_object_set_new_nocheck(registers, kernel, json_integer(count));
}

struct error *rewrite_ptx(const struct rewrite_input *input, struct rewritten *result) {
    SCOPED(rewriting_deinit)
    struct rewriting rewriting = {
        .registers = must(json_object()), .result = result, .version = version_to_write(input)};
    TRY(ptx_parse(input->ptx, &rewriting.module));
    TRY(plans_init(&rewriting.plans, &rewriting.module, input->filter));
    if (!list_kernels(&rewriting))
        return NULL;
    cubin_list_registers(input->cubin, note_registers, rewriting.registers);
    if (!rewriting.module.files.count)
        ptx_sources_init(&rewriting.sources, input->cubin);
    rewriting.sites = (struct sites){.module = &rewriting.module, .sources = &rewriting.sources};
    add_module(&rewriting, &result->ptx);
    result->sites = rewriting.sites.lines;
    rewriting.sites.lines = (struct text){0};
    return NULL;
}
