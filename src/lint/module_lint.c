/* Runs the checks on each kernel of a module, and on each function that none of them calls. */
#include "base/units.h"
#include "binary/demangle.h"
#include "lint/linting.h"

enum {
    /* How much of the called functions is copied, so that the time follows the module's size. */
    COPIES_OF_MODULE = 16,
    SPARE_STATEMENTS = 1 << 20,
    LARGEST_COPY = 1 << 21,
    MOST_WITHOUT_LINES = 3,
    MOST_WITH_LINES = 200,
    LARGEST_BESIDE_A_JOB_MIB = 32,
    LARGEST_MODULE_MIB = 256,
    WORTH_CHECKING = HAS_BARRIER | HAS_WARP_CALL | HAS_SHARED_MEMORY | HAS_LOCK
};

struct module_lint {
    const struct ptx_module *module;
    const struct function_summary *summaries;
    struct module_origin origin;
    const struct lint_options *options;
    struct facts *facts;
    size_t allowance;
    bool has_kernels;
    int64_t cut_short;
};

static int compare_hazards(const void *left, const void *right) {
    const struct hazard *a = left;
    const struct hazard *b = right;
    const int64_t order[][2] = {{know_hazard(a->kind)->cause, know_hazard(b->kind)->cause},
                                {a->group, b->group},
                                {know_hazard(a->kind)->ceiling, know_hazard(b->kind)->ceiling},
                                {a->basis == BASIS_UNKNOWN, b->basis == BASIS_UNKNOWN},
                                {a->kind, b->kind},
                                {a->site, b->site},
                                {a->other, b->other}};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (order[i][0] != order[i][1])
            return order[i][0] < order[i][1] ? -1 : 1;
    return 0;
}

/* Nothing is known of who calls a function, or what follows its return. Beside kernels it is most
 * likely also inlined into them, and judged there. */
static bool weigh_for_function(const struct module_lint *lint, struct hazard *hazard) {
    bool is_exit = hazard->kind == HAZARD_EXIT_BEFORE_BARRIER;
    if (lint->has_kernels && (is_exit || hazard->basis == BASIS_UNKNOWN))
        return false;
    hazard->kind = is_exit ? HAZARD_BARRIER_UNDER_BRANCH : hazard->kind;
    if (is_exit || (lint->has_kernels && hazard->kind != HAZARD_OLD_PRIMITIVE))
        hazard->basis = BASIS_UNKNOWN;
    return true;
}

/* Keeps the best hazard of each group. */
static void merge_groups(const struct module_lint *lint, struct subject *subject) {
    struct hazard *hazards = subject->hazards.items;
    size_t count = subject->hazards.count;
    if (count)
        qsort(hazards, count, sizeof *hazards, compare_hazards);
    subject->hazards.count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        struct hazard best = hazards[first];
        for (end = first + 1;
             end < count && hazards[end].group == best.group &&
             know_hazard(hazards[end].kind)->cause == know_hazard(best.kind)->cause;
             end++)
            best.alike +=
                hazards[end].site != hazards[end - 1].site && hazards[end].kind == best.kind;
        if (subject->flow.frames.items->function->is_kernel || weigh_for_function(lint, &best))
            hazards[subject->hazards.count++] = best;
    }
}

/* Without source lines, the copies of an unrolled loop cannot be told from separate faults. Only
 * the first few of a kind are then listed, numbered so that kernels can be compared. */
static void report_hazards(const struct module_lint *lint, struct subject *subject) {
    struct hazard *last[HAZARD_COUNT][2] = {{0}};
    bool has_lines = lint->module->files.count;
    uint32_t most = has_lines ? MOST_WITH_LINES : MOST_WITHOUT_LINES;
    each_item (hazard, &subject->hazards) {
        struct hazard **before = &last[hazard->kind][hazard->basis == BASIS_UNKNOWN];
        hazard->ordinal = *before ? (*before)->ordinal + 1 : 1;
        if (hazard->ordinal > most)
            (*before)->alike += 1 + hazard->alike;
        else
            *before = hazard;
    }
    each_item (hazard, &subject->hazards)
        if (hazard->ordinal <= most)
            add_hazard_facts(subject, hazard, lint->origin, lint->facts);
}

/* False if it is too tangled. */
static bool check_function(struct module_lint *lint, const struct ptx_function *function) {
    struct subject subject = {0};
    size_t granted = lint->allowance < LARGEST_COPY ? lint->allowance : LARGEST_COPY;
    size_t left = granted;
    flow_init(&subject.flow, lint->module, lint->summaries, function, &left);
    lint->allowance -= granted - left;
    lint->cut_short += subject.flow.is_cut_short || subject.flow.is_tangled;
    if (subject.flow.is_tangled) {
        flow_deinit(&subject.flow);
        return false;
    }
    subject.uniformity = find_uniformity(&subject.flow, NULL);
    subject.signs = read_shape_signs(&subject.flow, lint->options->block);
    check_barriers(&subject);
    check_warps(&subject);
    check_old_primitives(&subject);
    merge_groups(lint, &subject);
    report_hazards(lint, &subject);
    free(subject.hazards.items);
    flow_deinit(&subject.flow);
    return true;
}

static bool is_wanted(const struct module_lint *lint, const struct ptx_function *function,
                      const char *only_kernel) {
    AUTO_FREE char *name = only_kernel && function->is_kernel ? demangle(function->name) : NULL;
    if (only_kernel)
        return same_text(name, only_kernel);
    /* OpenCL has no pointers to functions, so one that no kernel calls was inlined. */
    return function->is_kernel || (!lint->summaries[function->number].is_called &&
                                   !(lint->has_kernels && lint->module->is_opencl));
}

struct error *lint_module(struct bytes text, struct module_origin origin,
                          const struct lint_options *options, struct facts *facts) {
    int limit = options->only_kernel ? LARGEST_BESIDE_A_JOB_MIB : LARGEST_MODULE_MIB;
    if (text.size > (size_t)limit << 20)
        return error_create("%s of PTX is over the limit of %d MiB for one module",
                            label_bytes(text.size).text, limit);
    AUTO_MODULE module;
    TRY(ptx_parse(text, &module));
    if (origin.llvm)
        set_required_blocks(&module, origin.llvm);
    AUTO_FREE struct function_summary *summaries = ptx_summarise(&module);
    struct module_lint lint = {&module, summaries, origin,
                               options, facts,     .allowance = SPARE_STATEMENTS};
    each_item (function, &module.functions) {
        lint.allowance += COPIES_OF_MODULE * (*function)->statements.count;
        lint.has_kernels |= (*function)->is_kernel;
    }
    int64_t checked[2] = {0};
    each_item (function, &module.functions) {
        if (!is_wanted(&lint, *function, options->only_kernel))
            continue;
        checked[(*function)->is_kernel] +=
            !(summaries[(*function)->number].traits & WORTH_CHECKING) ||
            check_function(&lint, *function);
    }
    struct fact *fact = facts_add(facts, FACT_LINTED);
    fact_set_text(fact, F_BINARY, origin.path);
    fact_set_integer(fact, F_KERNEL_COUNT, checked[true]);
    fact_set_integer(fact, F_FUNCTION_COUNT, checked[false]);
    fact_set_integer(fact, F_BYTES, (int64_t)text.size);
    if (lint.cut_short)
        fact_set_integer(fact, F_CUT_SHORT, lint.cut_short);
    return NULL;
}
