#include "sanitize/rewrite.h"

#include "binary/gpu_image.h"
#include "sanitize/rewriting.h"

/* PTX versions */
enum {
    FIRST_WITH_DYNAMIC_SIZE = 41,
    FIRST_WITH_ACTIVE_MASK = 62
};

static void rewriting_deinit(struct rewriting *rewriting) {
    free(rewriting->summaries.items);
    plans_deinit(&rewriting->plans);
    sites_deinit(&rewriting->sites);
    runtime_deinit(&rewriting->runtime);
    ptx_sources_deinit(&rewriting->sources);
    json_decref(rewriting->registers);
    ptx_module_deinit(&rewriting->module);
}

void rewritten_deinit(struct rewritten *result) {
    free(result->kernels.items);
    text_deinit(&result->names);
    text_deinit(&result->sites);
    text_deinit(&result->head);
    text_deinit(&result->standard_calls);
    text_deinit(&result->detached);
    text_deinit(&result->ptx);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(struct ptx_function *const *)a)->name,
                  (*(struct ptx_function *const *)b)->name);
}

/* Which accesses get records is only known once they are written. */
static void add_needs(struct rewriting *rewriting, struct function_plan *plan,
                      struct rewritten_kernel *kernel) {
    struct reached_plans reached = reached_plans(rewriting->plans.items, plan);
    kernel->needs = plan->kernel_needs | (plan->waits_for_blocks ? WAITS_FOR_BLOCKS : 0);
    kernel->gap = rewriting->checks_threads ? plan->gap : GAP_REFUSED;
    each_item (other, &reached) {
        kernel->needs |= (*other)->needs & (READS_ANYWHERE | WRITES_ANYWHERE | READS_UNTRACED);
        each_item (origin, &(*other)->origins.list)
            if (origin->variable && origin->variable->space == SPACE_GLOBAL)
                kernel->variable_bytes += origin->variable->size;
    }
    free(reached.items);
}

static void list_kernels(struct rewriting *rewriting) {
    struct rewritten *result = rewriting->result;

    if (rewriting->module.functions.count)
        qsort(rewriting->module.functions.items, rewriting->module.functions.count,
              sizeof(struct ptx_function *), compare_names);
    each_item (function, &rewriting->module.functions) {
        struct function_plan *plan = &rewriting->plans.items[(*function)->number];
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
            .detached_at = plan->detached_at,

            .parameter_count = (uint32_t)(*function)->parameters.count,
            .checks_offset = (uint32_t)round_up(origins->parameter_bytes, sizeof(uint64_t)),
            .slot_count = (uint32_t)origins->slots.count};
        add_needs(rewriting, plan, kernel);
        for (size_t i = 0; i < origins->slots.count; i++)
            kernel->slots[i] = slot_at(origins, i);
        text_append(&result->names, (*function)->name, strlen((*function)->name) + 1);
    }
}

/* Most PTX uses nothing that is new in its version, so an older driver can still compile it. */
static int version_to_write(const struct rewrite_input *input) {
    struct target target = {0};
    ptx_target(input->ptx, &target);
    if (input->newest_ptx && target.ptx_version > input->newest_ptx)
        return input->newest_ptx;
    int least = input->checks_threads ? FIRST_WITH_ACTIVE_MASK : FIRST_WITH_DYNAMIC_SIZE;
    return target.ptx_version < least ? least : target.ptx_version;
}

static void note_registers(void *registers, const char *kernel, uint32_t count) {
    json_object_set_new_nocheck(registers, kernel, json_integer(count));
}

struct error *rewrite_ptx(const struct rewrite_input *input, struct rewritten *result) {
    SCOPED(rewriting_deinit)
    struct rewriting rewriting = {.registers = must(json_object()),
                                  .result = result,
                                  .version = version_to_write(input),
                                  .checks_threads = input->checks_threads,
                                  .may_detach = input->may_detach};
    TRY(ptx_parse(input->ptx, &rewriting.module));
    TRY(runtime_init(&rewriting.runtime, input->checks_threads, rewriting.module.architecture));
    TRY(plans_init(&rewriting.plans, &rewriting.module, input->filter));
    if (input->checks_threads)
        plans_add_threads(&rewriting.plans, &rewriting.module, kernel_filter_picks(input->filter));
    cubin_list_registers(input->cubin, note_registers, rewriting.registers);
    if (!rewriting.module.files.count)
        ptx_sources_init(&rewriting.sources, input->cubin);
    rewriting.sites = (struct sites){.module = &rewriting.module, .sources = &rewriting.sources};
    add_modules(&rewriting);
    list_kernels(&rewriting);
    result->sites = rewriting.sites.lines;
    rewriting.sites.lines = (struct text){0};
    return NULL;
}
